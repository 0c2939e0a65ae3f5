/* How a host family adds events of its own to sessions. Each member is called by the pump, with
 * the provider's lock held, and may be NULL. */
#ifndef PROVIDER_EXTENSION_H
#define PROVIDER_EXTENSION_H

#include "provider/state.h"

typedef struct bp_extension {
    /* Before each snapshot of a session with records, when every counted function is described. */
    void (*write_records)(bp_session *session);
    /* At the end of a session that asked for .NET's PGO keyword, for each function that it counts.
     * `totals` holds the session's calls and block counts. */
    void (*write_totals)(bp_session *session, const bp_function *function, const uint64_t *totals);
    void (*free_session_state)(bp_session *session);
    void (*free_state)(bp_provider *provider);
} bp_extension;

#endif
