/* What a running trace has said about its code and threads, and that still holds: all that a trace
 * which starts from here must repeat. Only what is listed in descriptions.c is kept, so that no
 * measurement is ever repeated. A zeroed list is empty. */
#ifndef SERVER_LIVE_DESCRIPTIONS_H
#define SERVER_LIVE_DESCRIPTIONS_H

#include "schema/event_stream.h"
#include "schema/event_writer.h"

#define LIVE_MAX_DESCRIPTION_BYTES (256U << 20)

typedef struct {
    bp_buffer items; /* in the order of their arrival */
    size_t count;
    bp_map gone;          /* for each subject, the size of `items` when it went */
    uint64_t info_thread; /* of the ProcessInfo event: it tells .NET from our providers */
} live_descriptions;

void live_descriptions_fini(live_descriptions *list);

/* Takes any event. `type` must outlive the list. */
void live_descriptions_add(live_descriptions *list, const bp_event *event,
                           const bp_writer_type *type);

/* Writes them on the writer's own thread, but for the ProcessInfo event. */
void live_descriptions_write(live_descriptions *list, bp_writer *writer, uint64_t info_thread,
                             uint64_t ticks);

#endif
