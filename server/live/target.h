/* A process that commands can be sent to: one that listens, or one that connects to a hub. Targets
 * are counted references. Like all of this folder they live on one libuv loop, whose thread alone
 * may use them, and their memory is freed when that loop next runs. */
#ifndef SERVER_LIVE_TARGET_H
#define SERVER_LIVE_TARGET_H

#include <uv.h>

#include "server/live/processes.h"
#include "transport/stream.h"

typedef struct live_target live_target;

/* What the process says about itself. */
typedef struct {
    uint64_t pid;
    char *runtime;
    char *command;
    bool is_dotnet; /* anything but a Blockpipe provider */
    bool is_in_page;
    bool has_companion; /* known once a session has started: see live_target_companion() */
} live_identity;

/* Neither connects yet. */
live_target *live_target_at(uv_loop_t *loop, const char *address);
live_target *live_target_of_process(uv_loop_t *loop, const live_process *process);

live_target *live_target_retain(live_target *target);
void live_target_release(live_target *target); /* accepts NULL */

/* NULL until a hub has announced the target or a session on it has started. */
const live_identity *live_target_identity(const live_target *target);

/* ---- For the other files of this folder ---- */

uv_loop_t *live_target_loop(const live_target *target);

/* "process 12", or the address. */
const char *live_target_name(const live_target *target);

/* The provider that counts beside an identified .NET runtime, under blockpipe-dotnet, or NULL. If
 * the runtime connected to us, its pid is trusted only if we launched it. */
live_target *live_target_companion(live_target *target, bool was_launched);

/* Takes the identity's texts. */
void live_target_set_identity(live_target *target, live_identity identity);

/* Gets a stream that it then owns, or NULL and the reason. */
typedef void (*live_stream_handler)(void *user, bp_stream *stream, const bp_error *error);

/* Asks for one connection; the handler may be called at once. Whatever comes of it, `user` must
 * in the end be passed to live_target_return(). */
void live_target_borrow(live_target *target, live_stream_handler handler, void *user);
void live_target_return(live_target *target, void *user);

/* A target that connects to us: it is given its streams, and told when no more will come. */
live_target *live_target_reversed(uv_loop_t *loop, uint64_t pid);
void live_target_offer(live_target *target, bp_stream *stream);
bool live_target_is_connected(const live_target *target);
void live_target_disconnect(live_target *target);

#endif
