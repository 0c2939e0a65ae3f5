/* Cuts one trace into several that are each whole. The session goes on, so every sample and count
 * is in exactly one of them; each later one opens with the names and schemas so far. */
#ifndef SERVER_LIVE_ROTATION_H
#define SERVER_LIVE_ROTATION_H

#include "base/buffer.h"
#include "base/error.h"

#define LIVE_MAX_CARRIED_BYTES (256U << 20) /* of what each file repeats */

typedef struct live_rotation live_rotation;

live_rotation *live_rotation_create(void);
void live_rotation_destroy(live_rotation *rotation); /* accepts NULL */

/* Give it only bytes that a profile builder has accepted, since that bounds what they cost. */
int live_rotation_feed(live_rotation *rotation, const void *bytes, size_t size, bp_error *error);

/* What is ready for the current file. The caller empties it. */
bp_buffer *live_rotation_output(live_rotation *rotation);

/* Ends the current file. False before the header, after the end and inside a record of several
 * pieces; otherwise empty the output, then begin the next file. */
bool live_rotation_end_file(live_rotation *rotation);
void live_rotation_begin_file(live_rotation *rotation);

#endif
