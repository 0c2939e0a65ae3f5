/* The public calls on a VM, and its side of the conversation with the pump. */
#include <blockpipe/observer.h>
#include <errno.h>

#include "provider/blocked.h"
#include "provider/demand.h"
#include "provider/endpoint.h"
#include "provider/memory_watch.h"
#include "provider/pump.h"
#include "provider/session.h"
#include "provider/snapshot.h"
#include "provider/timeline.h"
#include "provider/track.h"

enum { DEFAULT_ANSWER_TIMEOUT_MS = 100 };

int bp_vm_create(bp_provider *provider, const bp_vm_options *options, bp_vm **vm)
{
    bp_vm_options given;
    if (!provider || !vm || !bp_read_options(&given, sizeof given, options) || !given.interrupt ||
        !given.switch_probes || given.sampling > BP_SAMPLE_NEVER)
        return -EINVAL;
    bp_vm *created = bp_allocate(provider->allocator, sizeof *created);
    given.name =
        bp_copy_label(provider->allocator, given.name ? given.name : provider->options.runtime_name,
                      BP_MAX_NAME_BYTES);
    if (!created || !given.name) {
        bp_free(provider->allocator, created);
        bp_free(provider->allocator, (void *)given.name);
        return -ENOMEM;
    }
    if (given.answer_timeout_ms == 0)
        given.answer_timeout_ms = DEFAULT_ANSWER_TIMEOUT_MS;
    *created = (bp_vm){.provider = provider,
                       .options = given,
                       .wants = BP_WANT_PROBES | BP_WANT_HEAP,
                       .wanted_since_ns = bp_platform_now_ns()};
    bp_list_init(&created->modules);
    bp_list_init(&created->tracks);
    bp_lock_acquire(provider->lock);
    created->id = ++provider->last_vm_id;
    created->asked = created->answered = provider->last_question; /* none of them was for it */
    bp_list_append(&provider->vms, &created->link);
    if (given.refresh_counters) /* a thread that is held could not give them */
        bp_platform_hold_at_termination(provider->loop, false);
    if (provider->probes.samples)
        bp_wake_pump(provider); /* it may have to start ticking */
    bp_lock_release(provider->lock);
    *vm = created;
    return 0;
}

void bp_vm_destroy(bp_vm *vm)
{
    if (!vm)
        return;
    bp_provider *provider = vm->provider;
    for (bp_track *track = NULL; (track = bp_next_track(vm, track));) {
        bp_frame_end(&track->sampler);
        bp_call_leave(&track->sampler, 0);
    }
    bp_memory_watch_fini(vm);
    bp_lock_acquire(provider->lock);
    for (bp_track *track; (track = bp_next_track(vm, NULL));) {
        bp_blocked_fini(track);
        bp_track_end(track);
    }
    for (bp_module *module; (module = bp_list_first(&vm->modules));)
        bp_registry_drop_module(&provider->registry, module);
    bp_list_remove(&vm->link);
    if (provider->session_count == 0)
        bp_pump_free_unused(provider, INT64_MAX);
    else if (vm->answered < vm->asked ||
             provider->registry.released_bytes > BP_HURRIED_RETAINED_BYTES)
        bp_wake_pump(provider);
    bp_lock_release(provider->lock);
    bp_free(provider->allocator, (void *)vm->options.name);
    bp_free(provider->allocator, vm);
}

static void sample_all(bp_vm *vm, bp_sighting sighting)
{
    for (bp_track *track = NULL; (track = bp_next_track(vm, track));)
        bp_track_acknowledge(track);
    uint64_t now_ns = bp_now_ns(vm->provider);
    for (bp_track *track = NULL; (track = bp_next_track(vm, track));)
        bp_track_sample(track, sighting, now_ns);
}

/* A session that began without this VM's answer found it blocked, in a call that it cannot name. */
static void cover_time_before_answer(bp_vm *vm)
{
    if (vm->options.sampling == BP_SAMPLE_ON_INTERRUPT)
        sample_all(vm, BP_SEEN_AFTER_BLOCK);
    if (vm->options.sampling != BP_SAMPLE_AT_POINTS)
        return;
    bp_provider *provider = vm->provider;
    bp_lock_acquire(provider->lock);
    for (bp_track *track = NULL; (track = bp_next_track(vm, track));)
        if (!__atomic_load_n(&track->is_outside, __ATOMIC_RELAXED))
            bp_timeline_cover(provider, track, BP_STAND_IN_NATIVE, bp_now_ns(provider));
    bp_lock_release(provider->lock);
}

static void follow_call_watch(bp_vm *vm)
{
    bp_lock_acquire(vm->provider->lock);
    bp_call_watch watch = vm->provider->call_watch;
    bp_lock_release(vm->provider->lock);
    if (watch.revision == vm->call_watch.revision)
        return;
    for (bp_track *track = NULL; (track = bp_next_track(vm, track));) {
        bp_call_leave(&track->sampler, 0);
        track->next_instant_ns = 0;
    }
    vm->call_watch = watch;
}

static void switch_probes(bp_vm *vm, bp_probes probes, bool marks_frames, bool is_late)
{
    follow_call_watch(vm);
    bool starts_sampling = probes.samples && !vm->probes.samples;
    probes.sample_points |= probes.samples && vm->options.sampling == BP_SAMPLE_AT_POINTS;
    vm->probes = probes;
    vm->marks_frames = marks_frames;
    for (bp_track *track = NULL; (track = bp_next_track(vm, track));)
        bp_track_reset(track);
    vm->options.switch_probes(vm->options.user, &probes);
    bp_memory_watch_switch(vm);
    if (starts_sampling && is_late)
        cover_time_before_answer(vm);
}

/* Left to the pump, a baseline could come after the VM's next refresh, and hide those counts. */
static void take_baselines(bp_provider *provider)
{
    if (bp_demand_has_owing_vm(provider))
        return;
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));) {
        if (!bp_session_needs_probes(session) || session->scan.has_baseline ||
            bp_demand_session_deadline(session) > bp_platform_now_ns())
            continue;
        provider->work_left = INT64_MAX;
        bp_snapshot_take_baseline(session);
    }
}

static void answer(bp_vm *vm)
{
    bp_provider *provider = vm->provider;
    const bp_vm_options *host = &vm->options;
    bp_lock_acquire(provider->lock);
    uint32_t wants = __atomic_exchange_n(&vm->wants, 0, __ATOMIC_RELAXED);
    uint64_t question = vm->answering = vm->asked;
    bool is_asked = vm->is_answering = vm->answered < question;
    bool is_late = is_asked && bp_platform_now_ns() - vm->wanted_since_ns >=
                                   host->answer_timeout_ms * BP_MILLISECOND;
    bp_probes probes = provider->probes;
    bool marks_frames = provider->wants_marks;
    bp_lock_release(provider->lock);

    if ((wants & BP_WANT_SAMPLES) && host->sampling == BP_SAMPLE_ON_INTERRUPT)
        sample_all(vm, BP_SEEN_RUNNING);
    if ((wants & (BP_WANT_STOP | BP_WANT_COUNTERS)) && host->refresh_counters)
        host->refresh_counters(host->user, (wants & BP_WANT_STOP) != 0);
    if ((wants & BP_WANT_PROBES) || ((wants & BP_WANT_COVER) && !host->cover_again))
        switch_probes(vm, probes, marks_frames, is_late);
    else if (wants & BP_WANT_COVER)
        host->cover_again(host->user);
    if ((wants & BP_WANT_START) && host->refresh_counters)
        host->refresh_counters(host->user, true);
    if (wants & BP_WANT_HEAP_WALK)
        bp_vm_list_heap(vm);
    bool has_heap = (wants & BP_WANT_HEAP) && host->heap_bytes;
    uint64_t heap_bytes = has_heap ? host->heap_bytes(host->user) : 0;
    if (!is_asked && !has_heap)
        return;

    bp_lock_acquire(provider->lock);
    vm->heap_bytes = has_heap ? heap_bytes : vm->heap_bytes;
    vm->answered = question;
    vm->is_answering = false;
    if ((wants & BP_WANT_START) && (host->refresh_counters || bp_vm_counts_as_it_switches(vm)))
        take_baselines(provider);
    if (is_asked && provider->session_count > 0)
        bp_wake_pump(provider);
    bp_lock_release(provider->lock);
}

/* A host has just cleared the flag that `interrupt` sets, perhaps with no ordering. A plain load
 * could miss wants whose interrupt that wiped out. Of two exchanges one comes first: so they are
 * seen here, or the flag is set again afterwards. */
void bp_vm_poll(bp_vm *vm)
{
    if (__atomic_fetch_or(&vm->wants, 0, __ATOMIC_ACQ_REL) == 0 || vm->is_polling)
        return;
    int saved_errno = errno;
    vm->is_polling = true;
    bp_endpoint_follow_fork(vm->provider);
    answer(vm);
    while (__atomic_load_n(&vm->provider->is_starting, __ATOMIC_RELAXED) &&
           bp_endpoint_continue_start(vm->provider))
        if (__atomic_load_n(&vm->wants, __ATOMIC_RELAXED) != 0)
            answer(vm);
    vm->is_polling = false;
    errno = saved_errno;
}

bool bp_vm_excuse(bp_vm *vm, bool has_counters)
{
    bp_lock_acquire(vm->provider->lock);
    bool is_excused = !vm->is_answering;
    if (is_excused)
        vm->excused = vm->asked;
    if (is_excused && has_counters)
        vm->vouched = vm->asked;
    bp_wake_pump(vm->provider);
    bp_lock_release(vm->provider->lock);
    return is_excused;
}
