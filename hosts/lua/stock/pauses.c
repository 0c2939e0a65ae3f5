#include "stock/pauses.h"

#include "common/clock.h"
#include "jit/jit.h"

#define LONGEST_INTERVAL_NS 1000000 /* a longer one would make every pause look long */

#if LUA_VERSION_NUM == 504
#include "memory/layout.h"

/* Incremental steps and finalizers raise a flag. A generational collection never rests outside its
 * first phase, and a major one begins by making all objects new, and ends with a sweep of its own.
 */
static bool is_collecting(const bplua_state *state)
{
    const bplua_global *global = bplua_global_of(state->main_thread);
    const bplua_collector *collector = &global->collector;
    if (!state->has_collector_flags)
        return false;
    if (collector->is_stepping || collector->stops & BPLUA_STOPPED_FOR_FINALIZER ||
        collector->phase == BPLUA_PHASE_ATOMIC)
        return true;
    if (!collector->is_generational)
        return collector->phase == BPLUA_PHASE_SWEEP && !global->sweep_position;
    return collector->phase != BPLUA_PHASE_MARK ||
           (global->first_survivor && (global->first_survivor->color & BPLUA_AGE_BITS) == 0);
}
#else
static bool is_collecting(const bplua_state *state)
{
    (void)state;
    return bplua_jit_is_collecting(state);
}
#endif

static void end_pause(bplua_state *state)
{
    uint64_t begun_ns = atomic_exchange(&state->pause_begun_ns, 0);
    if (!begun_ns)
        return;
    uint64_t length_ns = bplua_now_ns() - begun_ns;
    state->paused_ns +=
        length_ns > state->probes.interval_ns ? length_ns : state->probes.interval_ns;
}

void bplua_pauses_look(bplua_state *state)
{
    if (!state->probes.samples || state->probes.interval_ns > LONGEST_INTERVAL_NS ||
        !is_collecting(state))
        end_pause(state);
    else if (!state->pause_begun_ns)
        state->pause_begun_ns = bplua_now_ns();
}

/* An incremental collector can rest at the end of a sweep, where it looks like a major collection.
 * One that still seems at work while the program runs was not. */
void bplua_pauses_report(bplua_state *state)
{
    if (state->pause_begun_ns && is_collecting(state))
        state->pause_begun_ns = 0;
    end_pause(state);
    uint64_t length_ns = atomic_exchange(&state->paused_ns, 0);
    uint64_t end_ns = length_ns ? bp_pause_begin(state->vm) : 0;
    if (end_ns > length_ns)
        bp_pause_end(state->vm, state->sampler, end_ns - length_ns);
}
