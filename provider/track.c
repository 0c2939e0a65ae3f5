#include "provider/track.h"

#include <blockpipe/observer.h>

#include "provider/cpu_time.h"
#include "provider/demand.h"
#include "provider/timeline.h"

bool bp_stack_push(bp_stack *stack, bp_function *function, uint32_t offset)
{
    size_t count = stack->frames.count;
    if (!function)
        return true;
    /* Two places are kept for stand-ins. */
    if (count == BP_MAX_STACK_FRAMES || !bp_array_reserve(&stack->frames, count + 3)) {
        stack->is_truncated = true;
        return false;
    }
    stack->frames.items[stack->frames.count++] = (bp_stack_frame){function, offset};
    return true;
}

void bp_stack_set_coroutine(bp_stack *stack, uint64_t coroutine)
{
    stack->coroutine = coroutine;
}

void bp_stack_set_waiting(bp_stack *stack)
{
    stack->is_waiting = true;
}

void bp_stack_set_execution(bp_stack *stack, bp_execution execution)
{
    stack->execution = execution <= BP_EXECUTION_INTERPRETED ? execution : BP_EXECUTION_UNKNOWN;
}

void bp_stack_set_cpu_time(bp_stack *stack, uint64_t cpu_ns)
{
    stack->cpu_ns = cpu_ns;
}

void bp_stack_set_thread(bp_stack *stack, uint64_t thread_id)
{
    stack->thread_id = thread_id;
}

void bp_stack_add_stand_ins(bp_stack *stack, bp_function *const *stand_ins, bp_sighting sighting)
{
    bp_stack_frame *frames = stack->frames.items;
    if (stack->is_truncated)
        frames[stack->frames.count++] = (bp_stack_frame){stand_ins[BP_STAND_IN_TRUNCATED], 0};
    if (stack->frames.count == 0) {
        frames[stack->frames.count++] = (bp_stack_frame){stand_ins[BP_STAND_IN_HOST], 0};
        stack->is_waiting = true;
    } else if (sighting == BP_SEEN_AFTER_BLOCK && !stack->is_waiting) {
        memmove(frames + 1, frames, stack->frames.count++ * sizeof *frames);
        frames[0] = (bp_stack_frame){stand_ins[BP_STAND_IN_NATIVE], 0};
    }
    stack->is_waiting |= sighting != BP_SEEN_RUNNING;
}

/* Under the lock. Where a thread both waited and ran, the order is not known. */
static void add_stretch(bp_track *track, bp_stretch stretch, bp_busy_time busy)
{
    const bp_stack *stack = &track->stack;
    uint64_t length_ns = stretch.end_ns - stretch.start_ns;
    bp_span span = {.track = track,
                    .start_ns = stretch.start_ns,
                    .end_ns = stretch.end_ns - bp_earlier(busy.running_ns, length_ns),
                    .coroutine = stack->coroutine,
                    .on_cpu_ns = stretch.end_ns - bp_earlier(busy.cpu_ns, length_ns),
                    .execution = (uint16_t)stack->execution,
                    .kind = BP_SPAN_WAITING,
                    .data_size = (uint32_t)(stack->frames.count * sizeof(bp_stack_frame))};
    if (span.start_ns < span.end_ns)
        bp_timeline_add(track->vm->provider, &span, stack->frames.items);
    span.start_ns = span.end_ns;
    span.end_ns = stretch.end_ns;
    span.kind = BP_SPAN_RUNNING;
    if (span.start_ns < span.end_ns)
        bp_timeline_add(track->vm->provider, &span, stack->frames.items);
}

/* Without a start, the stretch begins where the last one ended. */
static void walk_and_add(bp_track *track, bp_sighting sighting, const uint64_t *start_ns,
                         uint64_t end_ns)
{
    bp_provider *provider = track->vm->provider;
    bp_stack *stack = &track->stack;
    stack->frames.count = stack->coroutine = 0;
    stack->is_waiting = stack->is_truncated = false;
    stack->execution = BP_EXECUTION_UNKNOWN;
    stack->cpu_ns = BP_NEVER;
    __atomic_fetch_add(&provider->walkers, 1, __ATOMIC_RELAXED);
    track->options.walk_stack(track->options.user, stack);
    bp_stack_add_stand_ins(stack, provider->stand_ins, sighting);
    bp_busy_time busy = start_ns ? bp_cpu_time_given(stack) : bp_cpu_time_measure(track);

    bp_lock_acquire(provider->lock);
    bp_stretch stretch = {start_ns ? *start_ns : track->covered_ns, end_ns};
    if (stretch.start_ns < end_ns)
        add_stretch(track, stretch, busy);
    track->covered_ns = start_ns ? end_ns : bp_later(track->covered_ns, end_ns);
    track->due_ns = bp_demand_next_instant(provider, end_ns);
    __atomic_fetch_sub(&provider->walkers, 1, __ATOMIC_RELAXED);
    bp_lock_release(provider->lock);
}

void bp_track_sample(bp_track *track, bp_sighting sighting, uint64_t now_ns)
{
    if (!track->vm->probes.samples || now_ns < track->due_ns ||
        __atomic_load_n(&track->is_outside, __ATOMIC_RELAXED))
        return;
    walk_and_add(track, sighting, NULL, now_ns);
}

void bp_track_sample_stretch(bp_track *track, uint64_t start_ns, uint64_t end_ns)
{
    walk_and_add(track, BP_SEEN_RUNNING, &start_ns, end_ns);
}

void bp_track_acknowledge(bp_track *track)
{
    bp_provider *provider = track->vm->provider;
    __atomic_store_n(&track->sampler.threshold, track->resting_threshold, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&provider->is_ticker_resting, __ATOMIC_SEQ_CST) &&
        __atomic_exchange_n(&provider->is_ticker_resting, false, __ATOMIC_RELAXED)) {
        bp_lock_acquire(provider->lock);
        bp_wake_pump(provider);
        bp_lock_release(provider->lock);
    }
}

void bp_track_reset(bp_track *track)
{
    const bp_vm *vm = track->vm;
    bool has_ticks = vm->provider->options.driver == BP_DRIVER_THREAD &&
                     vm->options.sampling < BP_SAMPLE_ON_OWN_TIMER;
    track->resting_threshold = vm->probes.samples && !has_ticks;
    track->due_ns = track->pacer.deadline_cycles = 0;
    track->sampler.countdown = 1;
    bp_cpu_time_reset(track);
    track->is_in_mark &= vm->marks_frames;
    bp_track_acknowledge(track);
}

void bp_track_end(bp_track *track)
{
    bp_provider *provider = track->vm->provider;
    if (provider->probes.samples && __atomic_load_n(&track->is_outside, __ATOMIC_RELAXED))
        bp_timeline_cover(provider, track, BP_STAND_IN_HOST, bp_now_ns(provider));
    bp_list_remove(&track->link);
    bp_list_append(&provider->ended_tracks, &track->link);
    track->vm = NULL;
}
