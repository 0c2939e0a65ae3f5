#include "provider/pump.h"

#include <errno.h>

#include "provider/blocked.h"
#include "provider/gaps.h"
#include "provider/output.h"
#include "provider/server.h"
#include "provider/session.h"
#include "provider/timeline.h"

enum { WORK_PER_FREE = 400 };

/* Between slices the VMs get the lock, and under the host driver the processor. */
#define BREATH_NS (100 * UINT64_C(1000))

/* How often sample points look for commands. */
#define POLL_PERIOD_NS (20 * BP_MILLISECOND)

static uint64_t settled_epoch(const bp_provider *provider)
{
    uint64_t epoch = provider->registry.epoch;
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));)
        epoch = bp_earlier(epoch, bp_session_settled_epoch(session));
    return epoch;
}

int64_t bp_pump_free_unused(bp_provider *provider, int64_t work_left)
{
    bool is_idle = provider->session_count == 0;
    if (is_idle)
        bp_queue_fini(&provider->queue);
    if (bp_queue_first(&provider->queue))
        return work_left;
    bp_timeline_free_ended_tracks(provider);
    if (__atomic_load_n(&provider->walkers, __ATOMIC_ACQUIRE) > 0)
        return work_left;
    uint64_t epoch = settled_epoch(provider);
    while (work_left > 0 && bp_registry_free_oldest(&provider->registry, epoch))
        work_left -= WORK_PER_FREE;
    if (is_idle && work_left > 0)
        bp_registry_shrink(&provider->registry);
    return work_left;
}

static uint64_t step_sessions(bp_provider *provider, uint64_t now_ns)
{
    uint64_t due_ns = BP_NEVER;
    bp_lock_acquire(provider->lock);
    provider->work_left = BP_SLICE_WORK / 2;
    if (provider->probes.samples && now_ns >= provider->cover_at_ns) {
        bp_timeline_cover_outsiders(provider);
        bp_blocked_cover(provider);
        provider->cover_at_ns = now_ns + 10 * BP_MILLISECOND;
    }
    bool has_more = !bp_timeline_drain(provider);
    provider->work_left = bp_pump_free_unused(provider, provider->work_left);
    has_more |= provider->work_left <= 0;
    provider->work_left += BP_SLICE_WORK / 2;
    if (provider->work_left < BP_SLICE_WORK / 2)
        provider->work_left = BP_SLICE_WORK / 2;
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));)
        due_ns = bp_earlier(due_ns, bp_session_step(session, now_ns));
    /* So that each gets its turn at a whole slice. */
    if (provider->work_left <= 0 && provider->session_count > 1)
        bp_list_append(&provider->sessions, bp_list_take(&provider->sessions));
    bp_lock_release(provider->lock);
    return has_more ? now_ns : due_ns;
}

static void set_can_wake(bp_provider *provider, bool can_wake)
{
    bp_lock_acquire(provider->lock);
    provider->can_wake = can_wake;
    bp_lock_release(provider->lock);
}

bool bp_pump_check_loop(bp_provider *provider)
{
    if (!provider->can_wake || bp_loop_is_intact(provider->loop))
        return provider->can_wake;
    set_can_wake(provider, false);
    bp_loop_abandon(provider->loop);
    bp_server_close(provider);
    bp_output_close_all(provider, -EBADF);
    if (__atomic_load_n(&provider->is_finished, __ATOMIC_RELAXED) ||
        bp_loop_renew(provider->loop) < 0)
        return false;
    set_can_wake(provider, true);
    bp_server_open(provider, BP_OPENING_QUIET);
    return true;
}

/* The loop runs first, since nothing that a handler does may go unseen by the steps after it. */
uint64_t bp_pump_turn(bp_provider *provider)
{
    if (!bp_pump_check_loop(provider))
        return BP_NEVER;
    bp_loop_run(provider->loop);
    uint64_t now_ns = bp_platform_now_ns();
    bp_gaps_look_for_stop(provider, now_ns);
    uint64_t due_ns = step_sessions(provider, now_ns);
    size_t session_count = provider->session_count;
    if (bp_output_send_all(provider))
        due_ns = bp_earlier(due_ns, now_ns + 10 * BP_MILLISECOND);
    if (provider->session_count < session_count)
        due_ns = now_ns;
    due_ns = bp_earlier(due_ns, bp_server_step(provider, now_ns));
    uint64_t wait_ns = due_ns == BP_NEVER ? BP_NEVER : bp_later(due_ns, now_ns) - now_ns;
    return bp_later(bp_earlier(wait_ns, bp_loop_patience(provider->loop)), BREATH_NS);
}

uint64_t bp_pump_try_turn(bp_provider *provider)
{
    if (!bp_lock_try_acquire(provider->pump_lock))
        return BP_MILLISECOND;
    uint64_t wait_ns = BP_NEVER;
    /* A wake-up during the turn clears this again, and so stays in force. */
    uint64_t unchanged = BP_NEVER;
    __atomic_store_n(&provider->pump_due_ns, unchanged, __ATOMIC_RELAXED);
    if (!__atomic_load_n(&provider->is_finished, __ATOMIC_RELAXED))
        wait_ns = bp_pump_turn(provider);
    uint64_t due_ns = bp_now_ns(provider) + bp_earlier(wait_ns, POLL_PERIOD_NS);
    if (!__atomic_compare_exchange_n(&provider->pump_due_ns, &unchanged, due_ns, false,
                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        wait_ns = BREATH_NS;
    bp_lock_release(provider->pump_lock);
    return wait_ns;
}
