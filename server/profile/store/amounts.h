/* The decoders of every measure but time: each turns a kind of event into values by stack. */
#ifndef SERVER_PROFILE_STORE_AMOUNTS_H
#define SERVER_PROFILE_STORE_AMOUNTS_H

#include "server/profile/store/timeline.h"

/* Set the first member, and leave the rest zero. */
typedef struct {
    sample_timeline *timeline;
    bool recorded[MEASURE_COUNT];
    bool has_ticks;     /* allocations came as .NET's older event */
    double part_object; /* what rounding has left over */
    uint64_t last_payload;
    uint32_t pointer_size; /* of the trace */
    bp_buffer text;
} amount_decoders;

void amounts_fini(amount_decoders *self);

/* The name becomes the tag of what the task awaits. */
void amounts_name_task(amount_decoders *self, traced_process *process, const Bp__Task *task);

/* Takes an event of any kind. */
void amounts_on_event(amount_decoders *self, traced_process *process, const bp_event *event);

/* A sampled object, as `live_objects` of its process holds it. */
typedef struct {
    uint32_t bytes_row;
    uint32_t objects_row;
    uint64_t bytes;
    uint64_t objects;
    bool is_unproven; /* .NET's count as alive only once they have survived a collection */
} live_object;

/* Adds the live objects of the processes that go on to the live measures. */
void amounts_inherit(amount_decoders *self, const amount_decoders *earlier);

#endif
