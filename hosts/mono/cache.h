/* Keeps probed copies between launches. An entry is named after everything that it was made from,
 * appears by renaming and ends in a checksum, so none is ever stale or half written. */
#ifndef HOSTS_MONO_CACHE_H
#define HOSTS_MONO_CACHE_H

#include "base/buffer.h"
#include "base/error.h"

#define CACHE_UNUSED_DAYS 30

/* Gives the rewriter's output for the assembly at `path`, and bp_hash() of that assembly. A cache
 * that cannot be used only costs time. */
int cache_fetch(const char *path, bp_buffer *copy, uint64_t *assembly_hash, bp_error *error);

#endif
