#include "provider/process.h"

#include "provider/demand.h"
#include "provider/ending.h"
#include "provider/gaps.h"
#include "provider/output.h"

static bp_link providers = {&providers, &providers};
static bool is_watching_process;

static bp_provider *next_provider(const bp_provider *provider)
{
    return bp_list_next(&providers, provider ? &provider->link : &providers);
}

/* A crash handler may fork while its thread is inside the provider. Such a child can only exec or
 * _exit, so it needs nothing from here, and taking the locks would hang. */
static _Thread_local bool is_forking_from_inside;

/* One that has not polled since its own fork passes on what it was told. */
static void expect_child(bp_provider *provider)
{
    provider->has_forked = true;
    if (!provider->is_forked)
        provider->is_awaited = bp_output_has_tool_for_children(provider);
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if (session->request.children && !provider->is_forked)
            bp_gaps_expect_child(provider);
}

static void lock_all(void)
{
    is_forking_from_inside = bp_lock_any_held();
    if (is_forking_from_inside)
        return;
    bp_lock_acquire(bp_lock_of_process());
    for (bp_provider *provider = NULL; (provider = next_provider(provider));) {
        bp_lock_acquire(provider->pump_lock);
        bp_lock_acquire(provider->lock);
        expect_child(provider);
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

/* The program's last thread has ended without a word to its host. */
static void await_all_counts(void)
{
    bp_lock_acquire(bp_lock_of_process());
    for (bp_provider *provider = NULL; (provider = next_provider(provider));) {
        bp_lock_acquire(provider->pump_lock);
        if (provider->can_wake && !provider->is_finished)
            bp_ending_await_last_counts(provider);
        bp_lock_release(provider->pump_lock);
    }
    bp_lock_release(bp_lock_of_process());
}

/* The child cannot tell whose reader connects, so it leaves out only what all of them have. */
static uint64_t find_legacy(const bp_provider *provider)
{
    uint64_t last_id = UINT64_MAX;
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if (session->request.inherits && session->last_sent_id < last_id)
            last_id = session->last_sent_id;
    return last_id == UINT64_MAX ? 0 : last_id;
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
        bp_gaps_become_child(provider);
        provider->last_legacy_id = find_legacy(provider);
        provider->is_forked = true;
        provider->can_wake = false;
        provider->walkers = 0;
        for (bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));)
            vm->is_answering = false;
        bp_demand_ask(provider, BP_WANT_PROBES);
    }
    if (next_provider(NULL))
        bp_platform_follow_program(await_all_counts);
    unlock_all();
}

static void finish_all(void)
{
    if (bp_lock_any_held())
        return;
    bp_lock_acquire(bp_lock_of_process());
    for (bp_provider *provider = NULL; (provider = next_provider(provider));)
        bp_provider_finish(provider);
    bp_platform_stop_following();
    bp_lock_release(bp_lock_of_process());
}

int bp_process_add(bp_provider *provider)
{
    static const bp_process_hooks hooks = {lock_all, unlock_all, disown_all, finish_all};
    bp_lock_acquire(bp_lock_of_process());
    int status = is_watching_process ? 0 : bp_platform_watch_process(&hooks);
    is_watching_process = status == 0;
    bp_list_append(&providers, &provider->link);
    bp_platform_follow_program(await_all_counts);
    bp_lock_release(bp_lock_of_process());
    return status;
}

void bp_process_remove(bp_provider *provider)
{
    bp_lock_acquire(bp_lock_of_process());
    bp_list_remove(&provider->link);
    if (!next_provider(NULL))
        bp_platform_stop_following();
    bp_lock_release(bp_lock_of_process());
}
