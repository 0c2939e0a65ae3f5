/* Sorts the connections that processes open to us into peers. */
#ifndef SERVER_LIVE_HUB_H
#define SERVER_LIVE_HUB_H

#include "server/live/target.h"

#define LIVE_MAX_PEERS 4096
#define LIVE_MAX_NEWCOMERS 1024 /* connections that have yet to say who they are */

typedef struct {
    uint64_t id;         /* from 1, never reused */
    const char *label;   /* given with its first connection, or NULL */
    live_target *target; /* identified; retain it to keep it */
} live_peer;

/* Either may be NULL. They must not destroy the hub. */
typedef struct {
    /* The peer may be suspended: start a session on it, or call live_resume(). */
    void (*on_arrival)(void *user, const live_peer *peer);
    /* It has had no connection for a few seconds. The peer is freed afterwards. */
    void (*on_departure)(void *user, const live_peer *peer);
    void *user;
} live_hub_handlers;

typedef struct live_hub live_hub;

live_hub *live_hub_create(uv_loop_t *loop, const live_hub_handlers *handlers);

/* Running sessions stream on, but can no longer be stopped cleanly. Accepts NULL. */
void live_hub_destroy(live_hub *hub);

/* Takes a stream that was just accepted. `label` is copied, and may be NULL. */
void live_hub_adopt(live_hub *hub, bp_stream *stream, const char *label);

/* Visits the peers that have arrived: start `position` at 0; NULL ends it. */
const live_peer *live_hub_next(const live_hub *hub, size_t *position);
const live_peer *live_hub_find(const live_hub *hub, uint64_t id);

#endif
