/* The name that the module threading has for a thread, read without the GIL. */
#ifndef HOSTS_PYTHON_THREAD_NAME_H
#define HOSTS_PYTHON_THREAD_NAME_H

#include "base/buffer.h"
#include "hosts/python/src/frames.h"

/* Replaces the content of `name`. False if it had to make one up. */
bool thread_name_read(bp_buffer *name, const frame_view *outermost, unsigned long native_id);

#endif
