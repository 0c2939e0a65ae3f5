/* Asks a process who it is, with the newest command that it knows. */
#ifndef SERVER_LIVE_INQUIRY_H
#define SERVER_LIVE_INQUIRY_H

#include "server/live/call.h"

/* After a success the target has its identity. The handler may free the inquiry. */
typedef void (*live_inquiry_handler)(void *user, int status, const bp_error *error);

typedef struct {
    live_target *target;
    live_inquiry_handler on_done;
    void *user;
    live_call *call; /* cancelling it cancels the inquiry */
    size_t attempt;
} live_inquiry;

void live_inquiry_start(live_inquiry *inquiry, live_target *target, live_inquiry_handler on_done,
                        void *user);

#endif
