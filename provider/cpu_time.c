#include "provider/cpu_time.h"

/* Bytecode does not block, so a thread that gave the processor up for this long was stopped, or in
 * a call that its host did not report. */
#define LONG_PAUSE_NS (250 * BP_MILLISECOND)

/* A host's own clock need not keep step with the processor. */
static bp_thread_usage read_usage(const bp_track *track)
{
    const bp_vm *vm = track->vm;
    if (vm->provider->options.clock_ns || !vm->probes.samples)
        return (bp_thread_usage){0};
    return bp_platform_thread_usage(track->has_own_id ? track->options.thread_id : 0);
}

void bp_cpu_time_reset(bp_track *track)
{
    track->usage = read_usage(track);
}

bp_busy_time bp_cpu_time_given(const bp_stack *stack)
{
    return stack->is_waiting ? (bp_busy_time){0} : (bp_busy_time){BP_NEVER, stack->cpu_ns};
}

bp_busy_time bp_cpu_time_measure(bp_track *track)
{
    const bp_stack *stack = &track->stack;
    bp_thread_usage before = track->usage;
    bp_thread_usage now = track->usage = read_usage(track);
    bool is_outside =
        stack->frames.items[0].function == track->vm->provider->stand_ins[BP_STAND_IN_HOST];
    /* A thread that is seen from another may have blocked a moment ago, after running until then.
     */
    bool has_just_left = track->has_own_id && stack->is_waiting && !track->was_in_native;
    track->was_in_native = stack->is_waiting;
    if (!now.thread || now.thread != before.thread || is_outside || has_just_left)
        return bp_cpu_time_given(stack);
    uint64_t cpu_ns = now.cpu_ns - before.cpu_ns;
    uint64_t passed_ns = now.read_ns - before.read_ns;
    bool has_blocked = now.blockings != before.blockings || now.blockings == BP_NEVER;
    if (cpu_ns >= passed_ns - passed_ns / 10)
        return (bp_busy_time){BP_NEVER, BP_NEVER};
    bool was_held_up = now.blockings != before.blockings && passed_ns - cpu_ns >= LONG_PAUSE_NS;
    if (!was_held_up && (!stack->is_waiting || !has_blocked))
        return (bp_busy_time){BP_NEVER, cpu_ns};
    /* The first of it may have gone to the bytecode that came before the call. */
    cpu_ns -= bp_earlier(cpu_ns, 2 * track->vm->probes.interval_ns);
    return (bp_busy_time){cpu_ns, cpu_ns};
}
