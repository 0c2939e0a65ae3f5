/* Snapshots that the program asks for: at a label, so that counts can be told apart by what it did,
 * and before a fork, so that the child can build on them. */
#include <errno.h>

#include "provider/catalog.h"
#include "provider/demand.h"
#include "provider/endpoint.h"
#include "provider/output.h"
#include "provider/pump.h"
#include "provider/session.h"
#include "provider/snapshot.h"

/* These snapshots cannot be put off, so they pile up before a reader that has stopped. */
#define MOST_BACKLOG_BYTES (64U << 20)

static bool takes_labels(const bp_session *session)
{
    return session->state == BP_SESSION_RUNNING && session->request.records &&
           session->request.counts != BP_COUNTS_NONE && !session->cut_reason;
}

static void finish_snapshot(bp_session *session)
{
    session->provider->work_left = INT64_MAX;
    session->scan.is_urgent = true;
    bp_snapshot_continue(session);
    session->scan.is_urgent = false;
}

static void take_snapshot(bp_session *session)
{
    if (bp_scan_is_under_way(&session->scan))
        finish_snapshot(session);
    if (bp_session_backlog(session) > MOST_BACKLOG_BYTES)
        session->cut_reason = "the reader fell too far behind the program's labels";
    if (session->cut_reason)
        return;
    bp_snapshot_begin(session);
    finish_snapshot(session);
}

static bool has_session(bp_provider *provider, bool (*is_wanted)(const bp_session *session))
{
    bool found = false;
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));)
        found |= is_wanted(session);
    return found;
}

static void refresh_counters(bp_vm *vm)
{
    vm->is_polling = true;
    if (vm->options.refresh_counters)
        vm->options.refresh_counters(vm->options.user, false);
    vm->is_polling = false;
}

/* ---- Labels ---- */

/* Under the lock. Takes the label. */
static void replace_label(bp_provider *provider, char *label)
{
    bp_free(provider->allocator, provider->count_label);
    provider->count_label = label;
}

/* Under pump_lock, so that no other snapshot comes between the frames and that of the label. */
static void put_off_frames(bp_vm *vm)
{
    if (!vm->options.tell_frames)
        return;
    vm->frames_at_label.allocator = vm->provider->allocator;
    vm->is_changing_label = true;
    vm->options.tell_frames(vm->options.user, false);
    vm->is_changing_label = false;
}

static void resume_frames(bp_vm *vm)
{
    for (size_t index = 0; index < vm->frames_at_label.count; index++)
        bp_function_resumed(vm->frames_at_label.items[index].function,
                            vm->frames_at_label.items[index].offset);
    bp_array_fini(&vm->frames_at_label);
}

static void snapshot_and_replace(bp_vm *vm, char *label)
{
    bp_provider *provider = vm->provider;
    refresh_counters(vm);
    bp_lock_acquire(provider->pump_lock);
    put_off_frames(vm);
    bp_lock_acquire(provider->lock);
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if (takes_labels(session))
            take_snapshot(session);
    replace_label(provider, label);
    if (provider->probes.covering)
        bp_demand_ask(provider, BP_WANT_COVER);
    bp_lock_release(provider->lock);
    resume_frames(vm);
    bp_lock_release(provider->pump_lock);
    bp_vm_poll(vm);
}

int bp_vm_set_label(bp_vm *vm, const char *label)
{
    if (!vm)
        return -EINVAL;
    if (vm->is_polling)
        return -EDEADLK;
    bp_provider *provider = vm->provider;
    int saved_errno = errno;
    bp_endpoint_follow_fork(provider);
    bool is_empty = !label || !label[0];
    char *copy = is_empty ? NULL : bp_copy_label(provider->allocator, label, BP_MAX_PATH_BYTES);
    if (!copy && !is_empty)
        return -ENOMEM;
    bp_lock_acquire(provider->lock);
    bool is_watched = has_session(provider, takes_labels);
    if (!is_watched)
        replace_label(provider, copy);
    bp_lock_release(provider->lock);
    if (is_watched)
        snapshot_and_replace(vm, copy);
    errno = saved_errno;
    return 0;
}

/* ---- Forks ---- */

static bool asks_for_heirs(const bp_session *session)
{
    return session->request.inherits;
}

/* A child may leave out only what has left the process, since the parent may yet be killed. */
static void send_legacy(bp_provider *provider)
{
    bp_lock_acquire(provider->lock);
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));) {
        session->last_sent_id = 0;
        if (!asks_for_heirs(session) || !takes_labels(session) ||
            bp_session_backlog(session) > BP_QUIET_BACKLOG_BYTES)
            continue;
        take_snapshot(session);
        bp_session_flush(session);
        session->last_sent_id = provider->registry.last_function_id;
    }
    bp_lock_release(provider->lock);
    bp_output_send_all(provider);
    bp_lock_acquire(provider->lock);
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if (session->cut_reason || bp_session_backlog(session) > 0)
            session->last_sent_id = 0;
    bp_wake_pump(provider);
    bp_lock_release(provider->lock);
}

void bp_vm_before_fork(bp_vm *vm)
{
    if (!vm || vm->is_polling)
        return;
    bp_provider *provider = vm->provider;
    bp_lock_acquire(provider->lock);
    bool is_asked = has_session(provider, asks_for_heirs);
    bp_lock_release(provider->lock);
    if (!is_asked)
        return;
    int saved_errno = errno;
    refresh_counters(vm);
    bp_lock_acquire(provider->pump_lock);
    if (bp_pump_check_loop(provider))
        send_legacy(provider);
    bp_lock_release(provider->pump_lock);
    errno = saved_errno;
}
