/* Where a recorder's traces go. */
#ifndef SERVER_LIVE_SINK_H
#define SERVER_LIVE_SINK_H

#include "server/live/target.h"

/* One whole trace. A series is those that follow each other for the same processes. */
typedef struct {
    const live_identity *process; /* its first */
    uint64_t series;              /* from 1 */
    uint64_t repeat; /* counts the series with this pid, as after an exec or in containers */
    uint64_t part;   /* its place in the series, from 1; 0 if the sink has no period */
    bool is_last;    /* known when it is closed */
    void *state;     /* the sink's own */
} live_trace;

/* A failure ends the recorder. Whatever was opened is closed. */
typedef struct {
    int (*open)(void *user, live_trace *trace, bp_error *error); /* may be NULL */
    int (*write)(void *user, live_trace *trace, const void *bytes, size_t size, bp_error *error);
    int (*close)(void *user, live_trace *trace, bp_error *error); /* may be NULL */
    void *user;
    /* How often a trace ends and the next begins; 0 is never. Any other may change at any time. */
    uint64_t period_ns;
    uint64_t most_gone; /* a trace also ends once so many of its functions are gone; 0 is never */
    bool awaits_names;  /* a trace ends only once it names all that it shows */
} live_sink;

#endif
