/* Timed calls. A call is reported if one of the sampling instants lies within it. That limits the
 * rate, and what holds for a call holds for its callers. */
#include <errno.h>

#include "provider/demand.h"
#include "provider/track.h"

#define MAX_OPEN_CALLS 600 /* deeper ones are not reported */

int bp_provider_set_shadow_stack(bp_provider *provider, const bp_shadow_stack_options *options)
{
    bp_call_watch watch = {0};
    if (!provider || (options && (!bp_read_options(&watch.options, sizeof watch.options, options) ||
                                  !watch.options.report)))
        return -EINVAL;
    size_t filter_size = watch.options.filter ? strlen(watch.options.filter) : 0;
    if (filter_size >= sizeof watch.filter)
        return -ENAMETOOLONG;
    if (filter_size > 0)
        memcpy(watch.filter, watch.options.filter, filter_size);
    if (watch.options.interval_ns == 0)
        watch.options.interval_ns = BP_DEFAULT_INTERVAL_NS;
    bp_lock_acquire(provider->lock);
    watch.revision = provider->call_watch.revision + 1;
    provider->call_watch = watch;
    bp_demand_update(provider, 0);
    bp_lock_release(provider->lock);
    return 0;
}

static uint64_t read_clock(bp_track *track)
{
    uint64_t now_ns = bp_now_ns(track->vm->provider);
    if (now_ns >= track->next_instant_ns) {
        track->last_instant_ns = now_ns;
        track->next_instant_ns =
            bp_first_instant_after(now_ns, track->vm->call_watch.options.interval_ns);
    }
    return now_ns;
}

static void end_calls(bp_track *track, uint64_t depth, uint64_t now_ns)
{
    const bp_call_watch *watch = &track->vm->call_watch;
    while (track->calls.count > 0 && track->calls.items[track->calls.count - 1].depth >= depth) {
        const bp_open_call *call = &track->calls.items[--track->calls.count];
        const bp_function *function = call->function;
        if (call->start_ns < track->last_instant_ns &&
            (!watch->filter[0] ||
             bp_filter_matches(watch->filter, function->module, function->name)))
            watch->options.report(watch->options.user, function->name, call->start_ns, now_ns);
        if (--call->function->open_calls == 0 && call->function->is_release_put_off) {
            call->function->is_release_put_off = false;
            bp_function_release(call->function);
        }
    }
}

void bp_call_enter(bp_sampler *sampler, bp_function *function, uint64_t depth)
{
    bp_track *track = bp_track_of(sampler);
    if (!track->vm->call_watch.options.report)
        return;
    uint64_t now_ns = read_clock(track);
    end_calls(track, depth, now_ns);
    bp_open_call *call =
        function && track->calls.count < MAX_OPEN_CALLS ? bp_array_push(&track->calls) : NULL;
    if (!call)
        return;
    *call = (bp_open_call){function, depth, now_ns};
    function->open_calls++;
}

void bp_call_leave(bp_sampler *sampler, uint64_t depth)
{
    bp_track *track = bp_track_of(sampler);
    if (track->calls.count > 0 && track->calls.items[track->calls.count - 1].depth >= depth)
        end_calls(track, depth, read_clock(track));
}
