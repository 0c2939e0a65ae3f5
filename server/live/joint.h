/* Turns what a bp_writer wrote into NetTrace version 6, the first to hold several processes. The
 * two differ only in framing, in metadata, and in that an event's thread is a row of a table. */
#ifndef SERVER_LIVE_JOINT_H
#define SERVER_LIVE_JOINT_H

#include "base/buffer.h"

typedef struct live_joint live_joint;

/* Appends to `output`, which must outlive it. */
live_joint *live_joint_create(bp_buffer *output);
void live_joint_destroy(live_joint *joint); /* accepts NULL */

/* Takes the writer's next bytes. They must have no activity ids. */
void live_joint_put(live_joint *joint, const bp_buffer *written);

/* After the header: gives the number that the writer must use as this thread's id. */
uint64_t live_joint_add_thread(live_joint *joint, uint64_t pid, uint64_t thread);

/* After the thread's last event was put. */
void live_joint_remove_thread(live_joint *joint, uint64_t row);

#endif
