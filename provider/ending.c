#include "provider/ending.h"

#include <errno.h>

#include "provider/catalog.h"
#include "provider/demand.h"
#include "provider/output.h"
#include "provider/pump.h"
#include "provider/server.h"
#include "provider/session.h"

/* A reader that takes nothing for this long is given up. */
#define STALL_LIMIT_NS (2 * BP_SECOND)
#define FINISH_LIMIT_NS (30 * BP_SECOND)

/* Whoever sent SIGTERM is waiting. */
#define ANSWER_LIMIT_AT_SIGNAL_NS BP_SECOND
#define FINISH_LIMIT_AT_SIGNAL_NS (3 * BP_SECOND)

/* SIZE_MAX while some are not even encoded. */
static size_t unsent_bytes(const bp_provider *provider)
{
    size_t unsent = 0;
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));) {
        if (bp_session_can_write(session))
            return SIZE_MAX;
        unsent += bp_session_backlog(session);
    }
    return unsent;
}

static void stop_sessions(const bp_provider *provider, bool ask_vms)
{
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));)
        bp_session_stop(session, ask_vms);
}

static void take_turn_and_wait(bp_provider *provider)
{
    uint64_t wait_ns = bp_pump_turn(provider);
    if (!bp_platform_is_event_driven && provider->session_count > 0)
        bp_loop_wait(provider->loop, bp_earlier(wait_ns, 10 * BP_MILLISECOND));
}

/* Stops the sessions, and gives whether a VM's answer is worth waiting for. */
static bool ask_for_last_counts(bp_provider *provider)
{
    bp_lock_acquire(provider->lock);
    bool must_ask = bp_demand_has_refreshing_vm(provider);
    bp_lock_release(provider->lock);
    stop_sessions(provider, must_ask);
    return must_ask && unsent_bytes(provider) == SIZE_MAX;
}

void bp_ending_await_last_counts(bp_provider *provider)
{
    uint64_t deadline_ns = bp_platform_now_ns() + ANSWER_LIMIT_AT_SIGNAL_NS;
    while (ask_for_last_counts(provider) && bp_platform_now_ns() < deadline_ns) {
        uint64_t wait_ns = bp_pump_turn(provider);
        if (provider->session_count == 0)
            return;
        bp_lock_release(provider->pump_lock);
        bp_loop_wait(provider->loop, bp_earlier(wait_ns, 10 * BP_MILLISECOND));
        bp_lock_acquire(provider->pump_lock);
    }
}

static void end_sessions(bp_provider *provider, uint64_t limit_ns)
{
    stop_sessions(provider, false);
    uint64_t start_ns = bp_platform_now_ns();
    uint64_t progress_ns = start_ns;
    uint64_t stall_limit_ns = bp_platform_is_event_driven ? 0 : STALL_LIMIT_NS;
    for (size_t before = SIZE_MAX; provider->session_count > 0;) {
        take_turn_and_wait(provider);
        uint64_t now_ns = bp_platform_now_ns();
        size_t unsent = unsent_bytes(provider);
        if (unsent == SIZE_MAX || unsent != before)
            progress_ns = now_ns;
        else if (now_ns - progress_ns >= stall_limit_ns)
            break;
        if (now_ns - start_ns >= limit_ns)
            break;
        before = unsent;
    }
    bp_output_close_all(provider, -ETIMEDOUT);
}

void bp_ending_close_all(bp_provider *provider)
{
    if (bp_pump_check_loop(provider)) {
        bool is_terminating = bp_platform_is_terminating(provider->loop);
        bp_server_stop_listening(provider);
        end_sessions(provider, is_terminating ? FINISH_LIMIT_AT_SIGNAL_NS : FINISH_LIMIT_NS);
        bp_server_close(provider);
    }
    if (provider->options.finish_on_sigterm)
        bp_platform_release_termination(provider->loop);
}
