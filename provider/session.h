/* A session's course, from its baseline to its last encoded byte. Under both locks. */
#ifndef PROVIDER_SESSION_H
#define PROVIDER_SESSION_H

#include "provider/state.h"

/* Released code that a stalled reader has yet to hear of may take this much memory. */
#define BP_MAX_RETAINED_BYTES (64U << 20)

/* Above this, snapshots do not wait for their time. */
#define BP_HURRIED_RETAINED_BYTES (2U << 20)

/* Takes the request. Ending is possible at any point. */
void bp_session_init(bp_session *session, bp_provider *provider, const bp_request *request);
void bp_session_fini(bp_session *session);

/* Asks for an orderly end. Without `ask_vms` it waits for none of them. Needs only pump_lock. */
void bp_session_stop(bp_session *session, bool ask_vms);

/* It needs nothing more of the code that was released up to this epoch. Needs only the lock. */
uint64_t bp_session_settled_epoch(const bp_session *session);

/* Encodes what it has gathered, ready to be sent. */
void bp_session_flush(bp_session *session);

/* Does what is due while the slice lasts. Gives when it next has work, by the system's clock. */
uint64_t bp_session_step(bp_session *session, uint64_t now_ns);

#endif
