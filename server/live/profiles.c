#include "server/live/profiles.h"

#define MOST_GONE_FUNCTIONS 4000

static int open_trace(void *user, live_trace *trace, bp_error *error)
{
    (void)error;
    live_profiles *profiles = user;
    profile_store *earlier = bp_map_find_pointer(&profiles->earlier, trace->series);
    trace->state = profile_store_create(profile_selection_needs_history(&profiles->selection));
    if (earlier)
        profile_store_inherit(trace->state, earlier);
    profile_store_destroy(earlier);
    bp_map_remove(&profiles->earlier, trace->series);
    if (profiles->earlier.count == 0)
        bp_map_fini(&profiles->earlier);
    return 0;
}

int live_write_to_store(void *user, live_trace *trace, const void *bytes, size_t size,
                        bp_error *error)
{
    (void)user;
    return profile_store_feed(trace->state, bytes, size, error);
}

static profile *query_and_hand_on(live_profiles *profiles, const live_trace *trace)
{
    profile *result = profile_store_query(trace->state, &profiles->selection);
    if (result->measures[MEASURE_LIVE_BYTES].recorded)
        bp_map_put_pointer(&profiles->earlier, trace->series, trace->state);
    else
        profile_store_destroy(trace->state);
    return result;
}

static int close_trace(void *user, live_trace *trace, bp_error *error)
{
    live_profiles *profiles = user;
    profile *result = trace->is_last ? profile_store_finish(trace->state, &profiles->selection)
                                     : query_and_hand_on(profiles, trace);
    if (!profiles->on_profile) {
        profiles->kept = result;
        return 0;
    }
    int status = profiles->on_profile(profiles->user, trace, result, error);
    profile_destroy(result);
    return status;
}

live_sink live_profiles_sink(live_profiles *profiles, uint64_t period_ns)
{
    return (live_sink){open_trace,  live_write_to_store,
                       close_trace, profiles,
                       period_ns,   .most_gone = period_ns ? MOST_GONE_FUNCTIONS : 0};
}
