#include "provider/driver.h"

#include "provider/blocked.h"
#include "provider/demand.h"
#include "provider/ending.h"
#include "provider/gaps.h"
#include "provider/pump.h"

enum { TICKS_BEFORE_REST = 4 };

#define LONGEST_SLEEP_NS (3600 * BP_SECOND)

typedef struct {
    uint64_t checked_ns;
    unsigned unheeded_ticks;
} ticker;

/* Tells the VMs if an instant has passed, and gives the time until the next. While they are all
 * blocked it rests, and the first to take its sample wakes it. */
static uint64_t tick(bp_provider *provider, ticker *state)
{
    uint64_t wait_ns = BP_NEVER;
    bp_lock_acquire(provider->lock);
    if (provider->probes.samples && bp_demand_needs_ticks(provider)) {
        uint64_t now_ns = bp_now_ns(provider);
        bool would_rest = state->unheeded_ticks >= TICKS_BEFORE_REST;
        __atomic_store_n(&provider->is_ticker_resting, would_rest, __ATOMIC_SEQ_CST);
        if (would_rest || bp_demand_next_instant(provider, state->checked_ns) <= now_ns)
            state->unheeded_ticks =
                bp_demand_tick(provider) ? 0 : state->unheeded_ticks + !would_rest;
        state->checked_ns = now_ns;
        if (!would_rest || state->unheeded_ticks == 0)
            wait_ns = bp_demand_next_instant(provider, now_ns) - now_ns;
    }
    bp_lock_release(provider->lock);
    return wait_ns;
}

/* At SIGTERM the program should do nothing more, unless its counters need it. */
static void choose_hold(bp_provider *provider)
{
    bp_lock_acquire(provider->lock);
    bool holds = provider->session_count > 0 && !bp_demand_has_refreshing_vm(provider);
    bp_platform_hold_at_termination(provider->loop, holds);
    bp_lock_release(provider->lock);
}

/* Gives how long the next may wait, or 0 if the endpoint is gone for good. */
static uint64_t take_turn(bp_provider *provider)
{
    bp_lock_acquire(provider->pump_lock);
    if (bp_platform_is_terminating(provider->loop)) {
        bp_ending_await_last_counts(provider);
        bp_ending_close_all(provider);
    }
    bp_blocked_look(provider);
    uint64_t wait_ns = bp_pump_turn(provider);
    wait_ns = bp_earlier(wait_ns, bp_gaps_need_pulse(provider) ? BP_PULSE_NS : LONGEST_SLEEP_NS);
    choose_hold(provider);
    bool is_open = provider->can_wake;
    if (!is_open)
        bp_platform_release_termination(provider->loop);
    bp_lock_release(provider->pump_lock);
    return is_open ? wait_ns : 0;
}

static void run_thread(void *user)
{
    bp_provider *provider = user;
    uint64_t turn_at_ns = 0;
    ticker ticks = {0};
    while (!__atomic_load_n(&provider->is_finished, __ATOMIC_RELAXED)) {
        uint64_t now_ns = bp_platform_now_ns();
        if (now_ns >= turn_at_ns) {
            uint64_t pause_ns = take_turn(provider);
            if (pause_ns == 0)
                return;
            now_ns = bp_platform_now_ns();
            turn_at_ns = now_ns + pause_ns;
        }
        uint64_t wait_ns = bp_earlier(tick(provider, &ticks), turn_at_ns - now_ns);
        /* The turn may have swallowed the wake-up that came with finishing. */
        if (!__atomic_load_n(&provider->is_finished, __ATOMIC_RELAXED) &&
            bp_loop_wait(provider->loop, wait_ns))
            turn_at_ns = 0;
    }
}

int bp_driver_start(bp_provider *provider)
{
    if (provider->options.driver != BP_DRIVER_THREAD)
        return 0;
    return bp_thread_start(provider->allocator, run_thread, provider, &provider->thread);
}
