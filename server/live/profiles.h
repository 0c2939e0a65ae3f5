/* A sink that makes a profile of each trace. With a period, memory follows one interval. */
#ifndef SERVER_LIVE_PROFILES_H
#define SERVER_LIVE_PROFILES_H

#include "base/map.h"
#include "server/live/sink.h"
#include "server/profile/store.h"

typedef struct {
    profile_selection selection;
    /* Takes the profile. A failure ends the recorder. */
    int (*on_profile)(void *user, const live_trace *trace, profile *result, bp_error *error);
    void *user;
    bp_map earlier; /* by series: the store of a trace whose live objects the next takes over */
} live_profiles;

live_sink live_profiles_sink(live_profiles *profiles, uint64_t period_ns);

#endif
