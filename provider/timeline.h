/* Turns threads' spans into each session's samples and frame marks. All under the lock. */
#ifndef PROVIDER_TIMELINE_H
#define PROVIDER_TIMELINE_H

#include "provider/state.h"

/* Queues a span for the pump, or counts its loss. */
void bp_timeline_add(bp_provider *provider, const bp_span *span, const void *data);
void bp_timeline_lose(bp_provider *provider, const bp_span *span, bool is_torn);

/* Only queues it, as bp_queue_add() does. */
bool bp_timeline_enqueue(bp_provider *provider, const bp_span *span, const void *data,
                         size_t most_bytes);

/* Gives the track's time since its last span to a stand-in. */
void bp_timeline_cover(bp_provider *provider, bp_track *track, bp_stand_in stand_in,
                       uint64_t now_ns);

/* The span that would give it to a stack in which the thread waits. */
bp_span bp_timeline_blocked_span(const bp_track *track, uint64_t end_ns);

/* Gives [host] the time of the threads that are outside their VMs. */
void bp_timeline_cover_outsiders(bp_provider *provider);

/* Encodes queued spans while the slice lasts. True if none is left. */
bool bp_timeline_drain(bp_provider *provider);

/* Frees the tracks that have ended. The queue must be empty. */
void bp_timeline_free_ended_tracks(bp_provider *provider);

/* Accounts for what blocked threads have not reported, and ends each thread's last sample. False
 * if the slice was used up first. */
bool bp_timeline_close(bp_session *session);

#endif
