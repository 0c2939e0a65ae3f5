/* Puts the names from .NET's rundowns into a running trace, as the events that the runtime sends
 * when it loads code, and the records of a companion that counts beside it. Bytes in and bytes out:
 * only whole blocks pass. */
#ifndef SERVER_LIVE_SPLICE_H
#define SERVER_LIVE_SPLICE_H

#include "base/buffer.h"
#include "base/error.h"

typedef struct live_splice live_splice;

/* `pid` is the process's if it is on this machine, and otherwise 0. */
live_splice *live_splice_create(uint64_t pid);
void live_splice_destroy(live_splice *splice); /* accepts NULL */

/* Takes the next bytes of the trace. */
int live_splice_feed(live_splice *splice, const void *bytes, size_t size, bp_error *error);

/* The bytes of a second trace, which holds a rundown. What is named already is left out, and a
 * rundown that is cut or damaged gives what it can. */
void live_splice_begin_rundown(live_splice *splice);
void live_splice_feed_rundown(live_splice *splice, const void *bytes, size_t size);
void live_splice_end_rundown(live_splice *splice);

/* The same for the trace of the companion, which may start before the runtime's and end after it.
 * From the first call, which may bring no bytes, the end marker waits for the second, and is left
 * out if the counts were cut. */
void live_splice_feed_counts(live_splice *splice, const void *bytes, size_t size);
void live_splice_end_counts(live_splice *splice);

/* What is ready to be passed on. The caller empties it. */
bp_buffer *live_splice_output(live_splice *splice);

/* Whether names can be put in now: after the header, before the end, and in version 4. */
bool live_splice_is_open(const live_splice *splice);

/* Whether an address that first appeared since the last call has no name. */
bool live_splice_lacks_names(live_splice *splice);

#endif
