/* The public calls on a sampler. They come between a program's instructions, so they keep errno. */
#include <blockpipe/observer.h>
#include <errno.h>

#include "base/text.h"
#include "provider/blocked.h"
#include "provider/demand.h"
#include "provider/pump.h"
#include "provider/timeline.h"
#include "provider/track.h"

enum {
    THREAD_IDS_PER_PROCESS = 256,       /* so that they seldom meet in a trace of several */
    FIRST_CHOSEN_THREAD_ID = 0x40000000 /* above any of the system's */
};

int bp_sampler_create(bp_vm *vm, const bp_sampler_options *options, bp_sampler **sampler)
{
    bp_sampler_options given;
    if (!vm || !sampler || !bp_read_options(&given, sizeof given, options) || !given.walk_stack ||
        given.thread_id == BP_WRITER_OWN_THREAD)
        return -EINVAL;
    bp_provider *provider = vm->provider;
    bp_stack stack = {.frames.allocator = provider->allocator};
    bp_track *track = bp_allocate(provider->allocator, sizeof *track);
    given.name = bp_copy_label(provider->allocator, given.name ? given.name : vm->options.name,
                               BP_MAX_NAME_BYTES);
    if (!track || !given.name || !bp_array_reserve(&stack.frames, BP_FIRST_STACK_FRAMES)) {
        bp_free(provider->allocator, track);
        bp_free(provider->allocator, (void *)given.name);
        return -ENOMEM;
    }
    *track = (bp_track){.vm = vm,
                        .vm_id = vm->id,
                        .options = given,
                        .has_own_id = given.thread_id != 0,
                        .stack = stack,
                        .calls.allocator = provider->allocator};
    bp_track_reset(track);
    bp_lock_acquire(provider->lock);
    if (given.thread_id == 0)
        track->options.thread_id =
            FIRST_CHOSEN_THREAD_ID +
            (provider->facts.pid * THREAD_IDS_PER_PROCESS + ++provider->last_thread_id) %
                (FIRST_CHOSEN_THREAD_ID - 1);
    track->covered_ns = bp_now_ns(provider);
    bp_list_append(&vm->tracks, &track->link);
    if (provider->probes.samples)
        bp_wake_pump(provider); /* its timer rests while there is nothing to sample */
    bp_lock_release(provider->lock);
    *sampler = &track->sampler;
    return 0;
}

void bp_sampler_destroy(bp_sampler *sampler)
{
    if (!sampler)
        return;
    bp_frame_end(sampler);
    bp_call_leave(sampler, 0);
    bp_provider *provider = bp_track_of(sampler)->vm->provider;
    bp_lock_acquire(provider->lock);
    bp_blocked_fini(bp_track_of(sampler));
    bp_track_end(bp_track_of(sampler));
    if (provider->session_count == 0)
        bp_pump_free_unused(provider, BP_SLICE_WORK);
    bp_lock_release(provider->lock);
}

/* ---- Sample points ---- */

/* Samples if that is due, and under the host driver takes the pump's turn. Gives the time. */
static uint64_t look_at_clock(bp_track *track, bp_sighting sighting)
{
    int saved_errno = errno;
    bp_provider *provider = track->vm->provider;
    bp_track_acknowledge(track);
    uint64_t now_ns = bp_now_ns(provider);
    bp_track_sample(track, sighting, now_ns);
    uint64_t deadline_ns = track->vm->probes.samples ? track->due_ns : BP_NEVER;
    if (provider->options.driver == BP_DRIVER_HOST) {
        if (now_ns >= __atomic_load_n(&provider->pump_due_ns, __ATOMIC_RELAXED)) {
            bp_pump_try_turn(provider);
            now_ns = bp_now_ns(provider);
        }
        deadline_ns =
            bp_earlier(deadline_ns, __atomic_load_n(&provider->pump_due_ns, __ATOMIC_RELAXED));
    }
    /* A host's clock need not keep step with the processor, and a tick is never early. */
    if (!provider->options.clock_ns &&
        (track->resting_threshold || provider->options.driver == BP_DRIVER_HOST))
        bp_pacer_set_deadline(&track->pacer, now_ns, deadline_ns);
    errno = saved_errno;
    return now_ns;
}

void bp_sampler_poll(bp_sampler *sampler)
{
    bp_track *track = bp_track_of(sampler);
    bp_vm *vm = track->vm;
    bool counts_down = vm->provider->options.driver == BP_DRIVER_HOST;
    if (!bp_pacer_is_early(&track->pacer)) {
        uint64_t now_ns = look_at_clock(track, BP_SEEN_RUNNING);
        if (counts_down)
            bp_pacer_adapt(&track->pacer, now_ns,
                           vm->probes.samples ? vm->probes.interval_ns : 8 * BP_MILLISECOND);
    }
    sampler->countdown =
        counts_down ? bp_pacer_wind(&track->pacer) + track->resting_threshold : INT32_MAX;
    if (__atomic_load_n(&vm->wants, __ATOMIC_RELAXED) != 0)
        bp_vm_poll(vm);
}

bool bp_sampler_is_due(bp_sampler *sampler)
{
    const bp_track *track = bp_track_of(sampler);
    return track->vm->probes.samples && !bp_pacer_is_early(&track->pacer) &&
           bp_now_ns(track->vm->provider) >= track->due_ns;
}

void bp_sampler_poll_native(bp_sampler *sampler)
{
    bp_track *track = bp_track_of(sampler);
    if (!bp_pacer_is_early(&track->pacer))
        look_at_clock(track, BP_SEEN_IN_NATIVE);
}

void bp_sampler_add(bp_sampler *sampler, uint64_t start_ns, uint64_t end_ns)
{
    if (start_ns < end_ns)
        bp_track_sample_stretch(bp_track_of(sampler), start_ns, end_ns);
}

static void lose_stretch(bp_sampler *sampler, uint64_t start_ns, uint64_t end_ns, bool is_torn)
{
    bp_track *track = bp_track_of(sampler);
    bp_provider *provider = track->vm->provider;
    bp_lock_acquire(provider->lock);
    bp_timeline_lose(provider, &(bp_span){track, start_ns, end_ns, .kind = BP_SPAN_WAITING},
                     is_torn);
    track->covered_ns = bp_later(track->covered_ns, end_ns);
    bp_lock_release(provider->lock);
}

void bp_sampler_add_lost(bp_sampler *sampler, uint64_t start_ns, uint64_t end_ns)
{
    lose_stretch(sampler, start_ns, end_ns, false);
}

void bp_sampler_add_torn(bp_sampler *sampler, uint64_t start_ns, uint64_t end_ns)
{
    lose_stretch(sampler, start_ns, end_ns, true);
}

/* ---- Time outside the VM ---- */

static bool may_be_due(const bp_track *track)
{
    return (__atomic_load_n(&track->sampler.threshold, __ATOMIC_RELAXED) != 0 &&
            !bp_pacer_is_early(&track->pacer)) ||
           (__atomic_load_n(&track->vm->wants, __ATOMIC_RELAXED) & BP_WANT_PROBES);
}

void bp_sampler_leave_vm(bp_sampler *sampler)
{
    bp_track *track = bp_track_of(sampler);
    if (may_be_due(track))
        look_at_clock(track, BP_SEEN_RUNNING);
    /* A session's last snapshot does not wait for a VM that is outside, and must see its counts. */
    __atomic_store_n(&track->is_outside, true, __ATOMIC_RELEASE);
}

void bp_sampler_enter_vm(bp_sampler *sampler)
{
    bp_track *track = bp_track_of(sampler);
    bp_provider *provider = track->vm->provider;
    if (__atomic_load_n(&track->is_outside, __ATOMIC_RELAXED) && may_be_due(track)) {
        uint64_t now_ns = look_at_clock(track, BP_SEEN_RUNNING);
        if (now_ns >= track->due_ns) {
            bp_lock_acquire(provider->lock);
            if (provider->probes.samples) {
                bp_timeline_cover(provider, track, BP_STAND_IN_HOST, now_ns);
                track->due_ns = bp_demand_next_instant(provider, now_ns);
            }
            bp_lock_release(provider->lock);
        }
    }
    __atomic_store_n(&track->is_outside, false, __ATOMIC_RELAXED);
}

/* ---- Frame marks ---- */

static void add_mark(bp_track *track, const char *name, uint64_t coroutine, bp_stretch stretch)
{
    bp_provider *provider = track->vm->provider;
    bp_span span = {track,     stretch.start_ns,     stretch.end_ns,
                    coroutine, .kind = BP_SPAN_MARK, .data_size = (uint32_t)strlen(name) + 1};
    bp_lock_acquire(provider->lock);
    bp_timeline_add(provider, &span, name);
    bp_lock_release(provider->lock);
}

static void end_mark(bp_track *track, uint64_t now_ns)
{
    track->is_in_mark = false;
    add_mark(track, track->mark_name, 0, (bp_stretch){track->mark_start_ns, now_ns});
}

/* Keeps the whole characters that fit, and makes them valid without allocating. */
static void copy_mark_name(char *copy, const char *name)
{
    bp_cursor text = bp_cursor_over(name, strnlen(name, BP_MAX_MARK_BYTES + 4));
    for (size_t size = 0;;) {
        copy[size] = 0;
        const uint8_t *character = text.next;
        bool is_valid = text.left > 0 && bp_utf8_next(&text) != BP_REPLACEMENT_CHARACTER;
        size_t length = (size_t)(text.next - character);
        if (length == 0 || size + length > BP_MAX_MARK_BYTES)
            return;
        memcpy(copy + size, is_valid ? (const char *)character : "?", is_valid ? length : 1);
        size += is_valid ? length : 1;
    }
}

void bp_frame_begin(bp_sampler *sampler, const char *name)
{
    bp_track *track = bp_track_of(sampler);
    if (!track->vm->marks_frames)
        return;
    uint64_t now_ns = bp_now_ns(track->vm->provider);
    if (track->is_in_mark)
        end_mark(track, now_ns);
    copy_mark_name(track->mark_name, name ? name : "frame");
    track->mark_start_ns = now_ns;
    track->is_in_mark = true;
}

void bp_frame_end(bp_sampler *sampler)
{
    bp_track *track = bp_track_of(sampler);
    if (track->is_in_mark)
        end_mark(track, bp_now_ns(track->vm->provider));
}

void bp_frame_add(bp_sampler *sampler, const char *name, uint64_t coroutine, uint64_t start_ns,
                  uint64_t end_ns)
{
    bp_track *track = bp_track_of(sampler);
    char copy[BP_MAX_MARK_BYTES + 1];
    if (!track->vm->marks_frames || end_ns < start_ns)
        return;
    copy_mark_name(copy, name ? name : "frame");
    add_mark(track, copy, coroutine, (bp_stretch){start_ns, end_ns});
}
