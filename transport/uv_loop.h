/* Streams on a libuv loop, for the collector. */
#ifndef TRANSPORT_UV_LOOP_H
#define TRANSPORT_UV_LOOP_H

#include "transport/loop.h"

struct uv_loop_s;

/* With the C library's allocator. */
bp_transport bp_uv_transport(struct uv_loop_s *loop);

#endif
