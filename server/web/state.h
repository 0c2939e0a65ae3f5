/* What the routes of this folder share. */
#ifndef SERVER_WEB_STATE_H
#define SERVER_WEB_STATE_H

#include "server/live/hub.h"
#include "server/web/options.h"

struct web_server {
    uv_loop_t *loop;
    web_options options;
    bp_http_server *http;
    live_hub *hub;
    BP_ARRAY(struct web_call *) calls;           /* requests that wait for their answer */
    BP_ARRAY(struct web_recording *) recordings; /* those that the page lists, the oldest first */
    int folder; /* where recordings are kept; negative if nowhere */
    uint64_t reads;
    uint64_t last_recording_id;
    uint64_t stored_bytes; /* of all recordings, listed or not */
};

#endif
