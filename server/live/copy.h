/* Writes the events of running feeds as a new trace. It can be ended at any moment and begun again,
 * so that every sample and count is in exactly one of several traces that are each whole. */
#ifndef SERVER_LIVE_COPY_H
#define SERVER_LIVE_COPY_H

#include "server/live/feed.h"
#include "server/live/target.h"

typedef struct live_copy live_copy;

/* Only a joint one takes more than one feed. It starts no later than `start_ns`, which is by
 * uv_hrtime(). */
live_copy *live_copy_create(bool is_joint, uint64_t start_ns);
void live_copy_destroy(live_copy *copy); /* accepts NULL */

/* Add a feed when its header has arrived, and remove it before it is freed. */
void live_copy_add(live_copy *copy, live_feed *feed, const live_identity *process);
void live_copy_put(live_copy *copy, const live_feed *feed, const bp_event *event,
                   const bp_writer_type *type);
void live_copy_remove(live_copy *copy, const live_feed *feed);

/* What is ready for the current trace. The caller empties it. */
bp_buffer *live_copy_output(live_copy *copy);

/* Empty the output between these two. To begin again, the feeds must keep their descriptions. */
void live_copy_end(live_copy *copy);
void live_copy_begin_again(live_copy *copy);

#endif
