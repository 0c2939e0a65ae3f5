/* One process's trace as it arrives. The feed checks it, sums it up and hands its events on, in
 * memory that follows what is alive in the process. */
#ifndef SERVER_LIVE_FEED_H
#define SERVER_LIVE_FEED_H

#include "base/array.h"
#include "server/live/cpu_clock.h"
#include "server/live/descriptions.h"
#include "server/support/losses.h"

typedef struct {
    bool started; /* the header has arrived */
    bool ended;   /* the end marker has arrived */
    uint64_t bytes;
    uint64_t samples;
    uint64_t events;
    uint64_t frame_marks;
    uint64_t lost_events;
    trace_losses losses;
    uint64_t counted_ns; /* when, since its start, the latest snapshot was taken; 0 if none */
    bool counts_a_function;
    Bp__Session *session; /* its latest records of these kinds, or NULL */
    Bp__End *end;
} live_summary;

/* The event types of several feeds, each once. A zeroed table is empty. */
typedef struct {
    bp_intern definitions;
    BP_ARRAY(bp_writer_type *) types;
} live_types;

void live_types_fini(live_types *table);

/* Fill the first group of members and zero the rest. */
typedef struct {
    live_types *types; /* NULL if its events are not wanted, only its bytes */
    bool keeps_descriptions;
    live_cpu_clock *cpu_clock; /* converts its events, or NULL */
    void (*on_header)(void *user);
    void (*on_event)(void *user, const bp_event *event, const bp_writer_type *type);
    void *user;

    bp_event_stream *stream;
    live_summary summary;
    live_descriptions descriptions;
    size_t record_bytes;
    bp_allocator record_allocator;
} live_feed;

/* Takes the next bytes, split anywhere. The feed must not move afterwards. */
int live_feed_put(live_feed *feed, const void *bytes, size_t size, bp_error *error);
void live_feed_fini(live_feed *feed);

#endif
