#include "provider/endpoint.h"

#include <errno.h>

#include "provider/demand.h"
#include "provider/driver.h"
#include "provider/ending.h"
#include "provider/gaps.h"
#include "provider/output.h"
#include "provider/process.h"
#include "provider/pump.h"
#include "provider/recording.h"
#include "provider/server.h"

/* A child that inherited `suspend` from a traced parent may be ignored by the tool. */
#define SUSPEND_LIMIT_NS (5 * BP_SECOND)
#define SUSPEND_LIMIT_WITH_TOOL_NS (60 * BP_SECOND)

/* ---- Waiting for a tool. Under pump_lock. ---- */

static bool is_suspended(bp_provider *provider)
{
    if (!bp_server_is_suspended(provider))
        return false;
    uint64_t limit_ns = bp_later(provider->suspend_limit_ns,
                                 provider->has_had_command ? SUSPEND_LIMIT_WITH_TOOL_NS : 0);
    if (bp_platform_now_ns() - provider->opened_at_ns < limit_ns &&
        !bp_platform_is_terminating(provider->loop))
        return true;
    bp_server_resume(provider);
    bp_lock_acquire(provider->lock);
    bp_gaps_miss_start(provider);
    bp_lock_release(provider->lock);
    return false;
}

bool bp_provider_is_suspended(bp_provider *provider)
{
    bp_lock_acquire(provider->pump_lock);
    bool must_wait = is_suspended(provider);
    bp_lock_release(provider->pump_lock);
    return must_wait;
}

static void wait_for_tool(bp_provider *provider)
{
    while (!bp_platform_is_event_driven && is_suspended(provider)) {
        uint64_t wait_ns = bp_pump_turn(provider);
        if (bp_server_is_suspended(provider))
            bp_loop_wait(provider->loop, bp_earlier(wait_ns, 10 * BP_MILLISECOND));
    }
}

/* ---- Opening. Under pump_lock. ---- */

static int create_loop(bp_provider *provider)
{
    return bp_loop_create(provider->allocator, provider->options.driver == BP_DRIVER_THREAD,
                          &provider->loop);
}

/* Gives whether all who wanted this process from its start can have it. */
static bool open_outlets(bp_provider *provider, bp_opening opening)
{
    bool may_catch =
        provider->options.finish_on_sigterm && provider->options.driver == BP_DRIVER_THREAD;
    bool is_whole = true;
    if (bp_recording_is_wanted(provider)) {
        if (may_catch)
            bp_platform_catch_termination(provider->loop);
        is_whole = bp_recording_start(provider, opening == BP_OPENING_FIRST);
        provider->has_recorded |= is_whole;
    }
    bp_server_open(provider, opening);
    if (!bp_server_is_suspended(provider))
        provider->last_legacy_id = 0;
    if (may_catch && bp_server_is_suspended(provider))
        bp_platform_catch_termination(provider->loop);
    else if (may_catch && provider->session_count == 0)
        bp_platform_release_termination(provider->loop);
    return is_whole && (opening != BP_OPENING_AWAITED || bp_server_is_suspended(provider));
}

/* The first turns let a recording ask for its probes before the program goes on. */
static bool start_serving(bp_provider *provider, bp_opening opening)
{
    bp_buffer_clear(&provider->command_line);
    bp_platform_describe_process(&provider->facts, &provider->command_line);
    bp_lock_acquire(provider->lock);
    provider->can_wake = true;
    bp_demand_update(provider, 0);
    bp_lock_release(provider->lock);
    bool is_whole = open_outlets(provider, opening);
    provider->has_had_command = false;
    provider->opened_at_ns = bp_platform_now_ns();
    provider->suspend_limit_ns =
        bp_time_from_variable(provider, "BLOCKPIPE_SUSPEND_LIMIT", BP_SECOND, SUSPEND_LIMIT_NS);
    if (opening == BP_OPENING_FIRST)
        wait_for_tool(provider);
    const bp_session *first = NULL;
    do
        bp_pump_turn(provider);
    while ((first = bp_next_session(provider, NULL)) && first->state == BP_SESSION_PREPARING);
    return is_whole;
}

/* Its VMs exist, and a session needs their answers, so the waiting is left to bp_vm_poll(). */
static bool start_serving_again(bp_provider *provider)
{
    bool is_whole =
        start_serving(provider, provider->is_awaited ? BP_OPENING_AWAITED : BP_OPENING_QUIET);
    __atomic_store_n(&provider->is_starting,
                     provider->session_count > 0 || bp_server_is_suspended(provider),
                     __ATOMIC_RELAXED);
    return is_whole;
}

int bp_endpoint_open(bp_provider *provider)
{
    int status = bp_recording_pin_folder(provider) ? bp_process_add(provider) : -ENOMEM;
    bp_lock_acquire(provider->pump_lock);
    if (status == 0)
        status = create_loop(provider);
    if (status == 0) {
        start_serving(provider, BP_OPENING_FIRST);
        status = bp_driver_start(provider);
    }
    bp_lock_release(provider->pump_lock);
    return status;
}

bool bp_endpoint_continue_start(bp_provider *provider)
{
    bp_lock_acquire(provider->pump_lock);
    bp_pump_turn(provider);
    bool must_wait = is_suspended(provider);
    if (!must_wait)
        provider->last_legacy_id = 0;
    __atomic_store_n(&provider->is_starting, must_wait, __ATOMIC_RELAXED);
    bp_lock_release(provider->pump_lock);
    if (must_wait) {
        bp_loop_wait(provider->loop, BP_MILLISECOND / 4);
        return true;
    }
    bp_lock_acquire(provider->lock);
    bp_wake_pump(provider); /* these turns may have swallowed what its thread was waiting for */
    bp_lock_release(provider->lock);
    return false;
}

/* ---- fork() and exec ---- */

/* Under pump_lock. */
static void drop_inheritance(bp_provider *provider)
{
    bp_thread_forget(provider->allocator, provider->thread);
    provider->thread = NULL;
    provider->has_forked = provider->has_recorded = provider->is_closed_for_exec = false;
    bp_server_close(provider);
    bp_output_close_all(provider, 0);
    bp_loop_destroy(provider->loop);
    provider->loop = NULL;
}

static void open_in_child(bp_provider *provider)
{
    bool has_loop = create_loop(provider) == 0;
    if (!has_loop || !start_serving_again(provider))
        bp_gaps_miss_this_child(provider);
    if (has_loop && bp_driver_start(provider) < 0)
        bp_platform_release_termination(provider->loop);
}

void bp_endpoint_reopen_in_child(bp_provider *provider)
{
    bp_lock_acquire(provider->pump_lock);
    if (__atomic_exchange_n(&provider->is_forked, false, __ATOMIC_RELAXED)) {
        drop_inheritance(provider);
        if (!__atomic_load_n(&provider->is_finished, __ATOMIC_RELAXED))
            open_in_child(provider);
    }
    bp_lock_release(provider->pump_lock);
}

void bp_provider_before_exec(bp_provider *provider)
{
    int saved_errno = errno;
    bp_lock_acquire(provider->pump_lock);
    if (provider->can_wake) {
        provider->is_awaited = bp_output_has_tool_for_children(provider);
        provider->is_closed_for_exec = true;
        bp_ending_close_all(provider);
    }
    bp_lock_release(provider->pump_lock);
    errno = saved_errno;
}

void bp_provider_after_failed_exec(bp_provider *provider)
{
    static const bp_error ended = {"the recording ended at an exec that failed; put {pid} into the "
                                   "name of BLOCKPIPE_OUTPUT to record what follows too"};
    int saved_errno = errno;
    bp_lock_acquire(provider->pump_lock);
    if (provider->is_closed_for_exec && provider->can_wake &&
        !__atomic_load_n(&provider->is_finished, __ATOMIC_RELAXED)) {
        provider->is_closed_for_exec = false;
        start_serving_again(provider);
        if (provider->has_recorded && !strstr(provider->options.output, BP_PID_MARK))
            bp_warn(provider, &ended);
        provider->has_recorded = false;
    }
    bp_lock_release(provider->pump_lock);
    errno = saved_errno;
}

/* ---- Closing ---- */

void bp_provider_finish(bp_provider *provider)
{
    if (!provider)
        return;
    /* A second caller, such as exit() on another thread, waits here until the streams are whole. */
    bp_lock_acquire(provider->pump_lock);
    bool is_first = !__atomic_exchange_n(&provider->is_finished, true, __ATOMIC_SEQ_CST);
    bp_thread *thread =
        __atomic_load_n(&provider->is_forked, __ATOMIC_RELAXED) ? NULL : provider->thread;
    if (thread)
        provider->thread = NULL;
    if (is_first)
        bp_ending_close_all(provider);
    bp_lock_release(provider->pump_lock);
    if (thread)
        bp_loop_wake(provider->loop);
    bp_thread_join(provider->allocator, thread);
}

void bp_endpoint_close(bp_provider *provider)
{
    bp_provider_finish(provider);
    bp_endpoint_follow_fork(provider);
    bp_process_remove(provider);
    provider->can_wake = false;
    bp_loop_destroy(provider->loop);
    bp_gaps_fini(provider);
}
