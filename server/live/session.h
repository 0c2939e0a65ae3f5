/* One recording of one process. It starts the trace, resumes a suspended process, splices .NET's
 * names in, and hands over the bytes of a trace file as they arrive. */
#ifndef SERVER_LIVE_SESSION_H
#define SERVER_LIVE_SESSION_H

#include "server/live/request.h"
#include "server/live/target.h"

/* Called only from the loop. Each may be NULL, and may stop or destroy the session. */
typedef struct {
    /* The process accepted the session. This comes before any bytes. */
    void (*on_started)(void *user, const live_identity *process);
    void (*on_bytes)(void *user, const uint8_t *bytes, size_t size);
    /* Once, after live_session_fetch_names(): the trace now names all that it has shown. */
    void (*on_named)(void *user);
    /* The last call. 0 means that the process closed the stream, perhaps by dying: only the trace
     * says whether it is whole. Otherwise `error` has the reason. */
    void (*on_ended)(void *user, int status, const bp_error *error);
    void *user;
} live_session_handlers;

typedef struct live_session live_session;

/* Retains the target, and copies the options but not their lists. Failures go to on_ended. */
live_session *live_session_start(live_target *target, const live_options *options,
                                 const live_session_handlers *handlers);

/* Asks the process to finish the trace. on_ended follows, with -ETIMEDOUT if it stays silent. */
void live_session_stop(live_session *session);

/* Brings the names up to date now, rather than when they are next due. */
void live_session_fetch_names(live_session *session);

/* Every session needs this, ended or not. No handler is called afterwards. Accepts NULL. */
void live_session_destroy(live_session *session);

/* Lets a process that waits at start-up run, without recording it. */
void live_resume(live_target *target);

#endif
