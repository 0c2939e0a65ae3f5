/* The traces that one sink gets of one process, or of several jointly. One trace of one process is
 * that process's own bytes; any other is a copy. */
#ifndef SERVER_LIVE_SERIES_H
#define SERVER_LIVE_SERIES_H

#include "server/live/copy.h"
#include "server/live/sink.h"

/* Fill the first group of members and zero the rest. */
typedef struct {
    const live_sink *sink;
    live_trace trace;
    live_target *first; /* retained */
    live_copy *copy;    /* taken; NULL passes bytes on */

    uint64_t since_ns; /* when the current period began */
    uint64_t gone;     /* how many functions of the current trace; the owner adds to it */
    bool is_open;
    bool is_broken; /* the sink has failed, and gets no more bytes */
} live_series;

/* Passes on what is ready: of the copy, or else these bytes. */
int live_series_write(live_series *series, const void *bytes, size_t size, bp_error *error);

bool live_series_is_due(const live_series *series, uint64_t now_ns);
int live_series_cut(live_series *series, uint64_t now_ns, bp_error *error);

/* Also frees it. */
int live_series_close(live_series *series, bp_error *error);

#endif
