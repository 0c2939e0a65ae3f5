#include "server/live/profiles.h"

#define MOST_GONE_FUNCTIONS 4000

static int open_trace(void *user, live_trace *trace, bp_error *error)
{
    (void)error;
    trace->state = profile_builder_create(&((live_profiles *)user)->selection);
    return 0;
}

static int write_trace(void *user, live_trace *trace, const void *bytes, size_t size,
                       bp_error *error)
{
    (void)user;
    return profile_builder_feed(trace->state, bytes, size, error);
}

static int close_trace(void *user, live_trace *trace, bp_error *error)
{
    const live_profiles *profiles = user;
    profile *result = profile_builder_build(trace->state);
    profile_builder_destroy(trace->state);
    return profiles->on_profile(profiles->user, trace, result, error);
}

live_sink live_profiles_sink(live_profiles *profiles, uint64_t period_ns)
{
    return (live_sink){open_trace, write_trace, close_trace,
                       profiles,   period_ns,   .most_gone = period_ns ? MOST_GONE_FUNCTIONS : 0};
}
