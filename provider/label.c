/* Labels: snapshots that the program asks for, so that counts can be told apart by what it did. */
#include <errno.h>

#include "provider/catalog.h"
#include "provider/demand.h"
#include "provider/endpoint.h"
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

static bool is_any_session_labelled(bp_provider *provider)
{
    bool found = false;
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));)
        found |= takes_labels(session);
    return found;
}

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
    vm->is_polling = true;
    if (vm->options.refresh_counters)
        vm->options.refresh_counters(vm->options.user, false);
    vm->is_polling = false;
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
    bool is_watched = is_any_session_labelled(provider);
    if (!is_watched)
        replace_label(provider, copy);
    bp_lock_release(provider->lock);
    if (is_watched)
        snapshot_and_replace(vm, copy);
    errno = saved_errno;
    return 0;
}
