/* Shows where a thread waits, while it waits: a VM that stays silent is asked for its stacks on the
 * provider's thread, once, and they then get all the time until it answers. */
#ifndef PROVIDER_BLOCKED_H
#define PROVIDER_BLOCKED_H

#include "provider/state.h"

/* On the provider's thread, under pump_lock alone. */
void bp_blocked_look(bp_provider *provider);

/* The rest are called under the lock. */

/* Whether a session that samples allocations must wait for the next look before it ends. */
bool bp_blocked_owe_garbage(const bp_provider *provider);

/* Gives the blocked threads their time since the last call. */
void bp_blocked_cover(bp_provider *provider);

/* Before a session's baseline: a silent VM counts the passes that began earlier, which it would
 * otherwise do on waking. False while one is doing so itself. It may let go of the lock for a
 * while. */
bool bp_blocked_raise_counters(bp_session *session);

/* Before a session's last snapshot: the frames of a VM that never woke were under way throughout.
 * It may let go of the lock for a while. */
void bp_blocked_note_places(bp_session *session);

/* For a track that ends. It may let go of the lock for a while. */
void bp_blocked_fini(bp_track *track);

#endif
