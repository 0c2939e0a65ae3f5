#include "provider/endpoint.h"

#include <errno.h>

#include "provider/catalog.h"
#include "provider/demand.h"
#include "provider/output.h"
#include "provider/pump.h"
#include "provider/server.h"
#include "provider/session.h"

/* A child that inherited `suspend` from a traced parent may be ignored by the tool. */
#define SUSPEND_LIMIT_NS (5 * BP_SECOND)
#define SUSPEND_LIMIT_WITH_TOOL_NS (60 * BP_SECOND)

/* At the end, a reader that takes nothing for this long is given up. */
#define STALL_LIMIT_NS (2 * BP_SECOND)
#define FINISH_LIMIT_NS (30 * BP_SECOND)

static bp_link providers = {&providers, &providers};
static bool is_watching_process;

static void take_turn_and_wait(bp_provider *provider)
{
    uint64_t wait_ns = bp_pump_turn(provider);
    if (!bp_platform_is_event_driven &&
        (provider->session_count || bp_server_is_suspended(provider)))
        bp_loop_wait(provider->loop, bp_earlier(wait_ns, 10 * BP_MILLISECOND));
}

/* ---- Opening ---- */

static int create_loop(bp_provider *provider)
{
    return bp_loop_create(provider->allocator, provider->options.driver == BP_DRIVER_THREAD,
                          &provider->loop);
}

static uint64_t time_from_variable(const bp_provider *provider, const char *name, uint64_t unit_ns,
                                   uint64_t default_ns)
{
    const char *text = bp_platform_variable(name);
    uint64_t time_ns = default_ns;
    if (text && !bp_parse_time(text, unit_ns, &time_ns)) {
        bp_error error;
        bp_fail(&error, 0, "%s is ignored: write a time such as 500us, 10ms or 2s", name);
        bp_warn(provider, &error);
    }
    return time_ns;
}

/* A file that is in use belongs to the ancestor from which this process has the variable. */
static void start_recording(bp_provider *provider)
{
    bp_request request;
    bp_session *session = NULL;
    bp_error error;
    int status = bp_request_for_file(
        &request, provider->allocator, &provider->options, bp_platform_variable("BLOCKPIPE_COUNTS"),
        time_from_variable(provider, "BLOCKPIPE_INTERVAL", BP_MILLISECOND, 0),
        bp_platform_variable("BLOCKPIPE_FILTER"));
    if (status == 0)
        status = bp_output_open_file(provider, &request, provider->options.output, &session);
    else
        bp_request_fini(&request);
    if (status == 0 || status == -EBUSY)
        return;
    bp_fail(&error, status, "cannot record to %s: %s", provider->options.output,
            status == -EINVAL
                ? "check BLOCKPIPE_COUNTS (none, calls or blocks) and BLOCKPIPE_FILTER"
                : strerror(-status));
    bp_warn(provider, &error);
}

static bool is_suspended(const bp_provider *provider)
{
    uint64_t limit_ns = bp_later(provider->suspend_limit_ns,
                                 provider->has_had_command ? SUSPEND_LIMIT_WITH_TOOL_NS : 0);
    return bp_server_is_suspended(provider) &&
           bp_platform_now_ns() - provider->opened_at_ns < limit_ns;
}

bool bp_provider_is_suspended(bp_provider *provider)
{
    bp_lock_acquire(provider->pump_lock);
    bool must_wait = is_suspended(provider);
    if (!must_wait)
        bp_server_resume(provider);
    bp_lock_release(provider->pump_lock);
    return must_wait;
}

/* Under pump_lock. The first turn lets a recording ask for its probes before the program goes on.
 */
static int start_serving(bp_provider *provider, bool is_child)
{
    const char *output = provider->options.output;
    bp_buffer_clear(&provider->command_line);
    bp_platform_describe_process(&provider->facts, &provider->command_line);
    bp_lock_acquire(provider->lock);
    provider->can_wake = true;
    bp_demand_update(provider, 0);
    bp_lock_release(provider->lock);
    if (output && *output && (!is_child || strstr(output, "{pid}")))
        start_recording(provider);
    bp_server_open(provider, !is_child);
    provider->opened_at_ns = bp_platform_now_ns();
    provider->suspend_limit_ns =
        time_from_variable(provider, "BLOCKPIPE_SUSPEND_LIMIT", BP_SECOND, SUSPEND_LIMIT_NS);
    while (!bp_platform_is_event_driven && is_suspended(provider))
        take_turn_and_wait(provider);
    if (!bp_platform_is_event_driven)
        bp_server_resume(provider);
    const bp_session *first = NULL;
    do
        bp_pump_turn(provider);
    while ((first = bp_next_session(provider, NULL)) && first->state == BP_SESSION_PREPARING);
    return provider->options.driver == BP_DRIVER_THREAD ? bp_pump_start_thread(provider) : 0;
}

/* ---- fork() ---- */

static bp_provider *next_provider(const bp_provider *provider)
{
    return bp_list_next(&providers, provider ? &provider->link : &providers);
}

/* A crash handler may fork while its thread is inside the provider. Such a child can only exec or
 * _exit, so it needs nothing from here, and taking the locks would hang. */
static _Thread_local bool is_forking_from_inside;

static void lock_all(void)
{
    is_forking_from_inside = bp_lock_any_held();
    if (is_forking_from_inside)
        return;
    bp_lock_acquire(bp_lock_of_process());
    for (bp_provider *provider = NULL; (provider = next_provider(provider));) {
        bp_lock_acquire(provider->pump_lock);
        bp_lock_acquire(provider->lock);
        provider->has_forked = true;
    }
}

static void unlock_all(void)
{
    if (is_forking_from_inside)
        return;
    for (bp_provider *provider = NULL; (provider = next_provider(provider));) {
        bp_lock_release(provider->lock);
        bp_lock_release(provider->pump_lock);
    }
    bp_lock_release(bp_lock_of_process());
}

/* Most children call exec at once, so all else waits until a VM runs. But a reader sees the end of
 * its stream only when every copy of the descriptor is closed. */
static void disown_all(void)
{
    if (is_forking_from_inside)
        return;
    for (bp_provider *provider = NULL; (provider = next_provider(provider));) {
        if (provider->is_forked)
            continue;
        if (provider->loop)
            bp_loop_abandon(provider->loop);
        provider->is_forked = true;
        provider->can_wake = false;
        provider->walkers = 0;
        for (bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));)
            vm->is_answering = false;
        bp_demand_ask(provider, BP_WANT_PROBES);
    }
    unlock_all();
}

/* Under pump_lock. */
static void drop_inheritance(bp_provider *provider)
{
    bp_thread_forget(provider->allocator, provider->thread);
    provider->thread = NULL;
    provider->has_forked = false;
    bp_server_close(provider);
    bp_output_close_all(provider, 0);
    bp_loop_destroy(provider->loop);
    provider->loop = NULL;
}

void bp_endpoint_reopen_in_child(bp_provider *provider)
{
    bp_lock_acquire(provider->pump_lock);
    if (__atomic_exchange_n(&provider->is_forked, false, __ATOMIC_RELAXED)) {
        drop_inheritance(provider);
        if (!__atomic_load_n(&provider->is_finished, __ATOMIC_RELAXED) &&
            create_loop(provider) == 0)
            start_serving(provider, true);
    }
    bp_lock_release(provider->pump_lock);
}

/* ---- Closing ---- */

/* SIZE_MAX while some are not even encoded. */
static size_t unsent_bytes(const bp_provider *provider)
{
    size_t unsent = 0;
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));) {
        if (session->state < BP_SESSION_CLOSING)
            return SIZE_MAX;
        unsent += bp_session_backlog(session);
    }
    return unsent;
}

static void end_sessions(bp_provider *provider)
{
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));)
        bp_session_stop(session, false);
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
        if (now_ns - start_ns >= FINISH_LIMIT_NS)
            break;
        before = unsent;
    }
    bp_output_close_all(provider, -ETIMEDOUT);
}

void bp_provider_finish(bp_provider *provider)
{
    if (!provider)
        return;
    /* A second caller, such as exit() on another thread, waits here until the streams are whole. */
    bp_lock_acquire(provider->pump_lock);
    bool is_open = !__atomic_exchange_n(&provider->is_finished, true, __ATOMIC_SEQ_CST) &&
                   bp_pump_check_loop(provider);
    bp_thread *thread =
        __atomic_load_n(&provider->is_forked, __ATOMIC_RELAXED) ? NULL : provider->thread;
    if (thread)
        provider->thread = NULL;
    if (is_open) {
        bp_server_stop_listening(provider);
        end_sessions(provider);
        bp_server_close(provider);
    }
    bp_lock_release(provider->pump_lock);
    if (thread)
        bp_loop_wake(provider->loop);
    bp_thread_join(provider->allocator, thread);
}

static void finish_all(void)
{
    if (bp_lock_any_held())
        return;
    bp_lock_acquire(bp_lock_of_process());
    for (bp_provider *provider = NULL; (provider = next_provider(provider));)
        bp_provider_finish(provider);
    bp_lock_release(bp_lock_of_process());
}

void bp_endpoint_close(bp_provider *provider)
{
    bp_provider_finish(provider);
    bp_endpoint_follow_fork(provider);
    bp_lock_acquire(bp_lock_of_process());
    bp_list_remove(&provider->link);
    bp_lock_release(bp_lock_of_process());
    provider->can_wake = false;
    bp_loop_destroy(provider->loop);
}

int bp_endpoint_open(bp_provider *provider)
{
    static const bp_process_hooks hooks = {lock_all, unlock_all, disown_all, finish_all};
    int status = create_loop(provider);
    if (status < 0)
        return status;
    bp_lock_acquire(bp_lock_of_process());
    if (!is_watching_process)
        status = bp_platform_watch_process(&hooks);
    is_watching_process = status == 0;
    bp_list_append(&providers, &provider->link);
    bp_lock_release(bp_lock_of_process());
    if (status < 0)
        return status;
    bp_lock_acquire(provider->pump_lock);
    status = start_serving(provider, false);
    bp_lock_release(provider->pump_lock);
    return status;
}
