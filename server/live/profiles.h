/* A sink that makes a profile of each trace. With a period, memory follows one interval. */
#ifndef SERVER_LIVE_PROFILES_H
#define SERVER_LIVE_PROFILES_H

#include "base/map.h"
#include "server/live/sink.h"
#include "server/profile/store.h"

/* Borrows the profile. A failure ends the recorder. */
typedef int live_profile_handler(void *user, const live_trace *trace, const profile *result,
                                 bp_error *error);

typedef struct {
    profile_selection selection;
    live_profile_handler *on_profile;
    void *user;
    profile *kept;  /* without a handler, the only trace's, for the caller to destroy; or NULL */
    bp_map earlier; /* by series: the store of a trace whose live objects the next takes over */
} live_profiles;

live_sink live_profiles_sink(live_profiles *profiles, uint64_t period_ns);

/* A sink's `write`, for a trace whose state is a store. */
int live_write_to_store(void *user, live_trace *trace, const void *bytes, size_t size,
                        bp_error *error);

#endif
