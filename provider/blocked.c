#include "provider/blocked.h"

#include "provider/demand.h"
#include "provider/heap_snapshot.h"
#include "provider/memory_watch.h"
#include "provider/snapshot.h"
#include "provider/timeline.h"
#include "provider/track.h"

/* A thread computes if it gets this part of a processor, which leaves room for a busy machine. */
#define RUNNING_DIVISOR 10
#define SHORTEST_READING_NS (40 * BP_MILLISECOND)

static uint64_t timeout_ns(const bp_vm *vm)
{
    return vm->options.answer_timeout_ms * BP_MILLISECOND;
}

/* A thread that is outside its VM has no stack. */
static bool is_silent(const bp_track *track)
{
    return __atomic_load_n(&track->vm->wants, __ATOMIC_RELAXED) != 0 && !track->vm->is_answering &&
           !__atomic_load_n(&track->is_outside, __ATOMIC_RELAXED);
}

static bool is_current(const bp_track *track)
{
    return track->blocked.is_held && is_silent(track) &&
           track->blocked.silent_since_ns == track->vm->wanted_since_ns;
}

/* The host may release the functions before the pump has seen that the VM woke. */
static void hold(bp_blocked *blocked)
{
    for (size_t index = 0; index < blocked->stack.frames.count; index++)
        blocked->stack.frames.items[index].function->registrations++;
    blocked->is_held = true;
}

static void let_go(bp_provider *provider, bp_blocked *blocked)
{
    for (size_t index = 0; blocked->is_held && index < blocked->stack.frames.count; index++)
        bp_registry_release_function(&provider->registry,
                                     blocked->stack.frames.items[index].function);
    blocked->is_held = false;
}

static bool are_registered(const bp_stack *stack)
{
    for (size_t index = 0; index < stack->frames.count; index++)
        if (stack->frames.items[index].function->registrations == 0)
            return false;
    return true;
}

/* A session that stops waits for one try. */
static bool owes_garbage(const bp_track *track)
{
    const bp_session *session = bp_memory_watch_garbage_owed_by(track->vm);
    return session && track->options.walk_blocked_stack && is_silent(track) &&
           track->blocked.asked_question < session->stop.question &&
           track->vm->wanted_since_ns + timeout_ns(track->vm) <= bp_platform_now_ns();
}

bool bp_blocked_owe_garbage(const bp_provider *provider)
{
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));)
        for (const bp_track *track = NULL; (track = bp_next_track(vm, track));)
            if (owes_garbage(track))
                return provider->options.driver == BP_DRIVER_THREAD;
    return false;
}

static bp_track *next_to_ask(bp_provider *provider, uint64_t now_ns)
{
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));) {
        for (bp_track *track = NULL; (track = bp_next_track(vm, track));) {
            bp_blocked *blocked = &track->blocked;
            bool owes_heap = bp_heap_snapshot_owed_by(vm) != NULL;
            if (!provider->probes.samples || !is_current(track))
                let_go(provider, blocked);
            if (owes_garbage(track))
                return track;
            if (((provider->probes.samples && !blocked->is_held) || owes_heap) &&
                track->options.walk_blocked_stack && is_silent(track) &&
                bp_later(vm->wanted_since_ns, blocked->asked_ns) + timeout_ns(vm) <= now_ns)
                return track;
        }
    }
    return NULL;
}

static bp_thread_usage read_usage(const bp_blocked *blocked)
{
    uint64_t thread_id = blocked->stack.thread_id;
    return thread_id ? bp_platform_thread_usage(thread_id) : (bp_thread_usage){0};
}

/* False while it is too early to say what the thread did since the last time. */
static bool judge(bp_blocked *blocked)
{
    bp_thread_usage now = read_usage(blocked);
    uint64_t passed_ns = now.read_ns - blocked->usage.read_ns;
    if (!now.thread || !blocked->usage.thread)
        return true;
    if (passed_ns < SHORTEST_READING_NS)
        return false;
    blocked->is_running = now.cpu_ns - blocked->usage.cpu_ns >= passed_ns / RUNNING_DIVISOR;
    blocked->usage = now;
    return true;
}

static long walk(void *argument)
{
    bp_track *track = argument;
    return track->options.walk_blocked_stack(track->options.user, &track->blocked.stack);
}

static void ask(bp_provider *provider, bp_track *track, uint64_t now_ns)
{
    bp_blocked *blocked = &track->blocked;
    bp_stack *stack = &blocked->stack;
    let_go(provider, blocked);
    blocked->asked_ns = now_ns;
    blocked->asked_question = track->vm->asked;
    blocked->silent_since_ns = track->vm->wanted_since_ns;
    *stack = (bp_stack){.frames = stack->frames};
    stack->frames.allocator = provider->allocator;
    stack->frames.count = 0;
    if (!bp_array_reserve(&stack->frames, BP_FIRST_STACK_FRAMES))
        return;
    blocked->is_being_asked = true;
    bp_lock_release(provider->lock);
    bool is_known = bp_loop_call(provider->loop, walk, track) > 0;
    bp_lock_acquire(provider->lock);
    blocked->is_being_asked = false;
    blocked->usage = read_usage(blocked);
    blocked->is_running = false;
    bp_stack_add_stand_ins(stack, provider->stand_ins,
                           stack->execution ? BP_SEEN_RUNNING : BP_SEEN_AFTER_BLOCK);
    if (is_known && are_registered(stack))
        hold(blocked);
}

void bp_blocked_look(bp_provider *provider)
{
    uint64_t now_ns = bp_platform_now_ns();
    bp_lock_acquire(provider->lock);
    for (bp_track *track; (track = next_to_ask(provider, now_ns));)
        ask(provider, track, now_ns);
    bp_lock_release(provider->lock);
}

void bp_blocked_cover(bp_provider *provider)
{
    uint64_t now_ns = bp_now_ns(provider);
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));) {
        for (bp_track *track = NULL; (track = bp_next_track(vm, track));) {
            const bp_stack *stack = &track->blocked.stack;
            if (!is_current(track) || now_ns <= track->covered_ns || !judge(&track->blocked))
                continue;
            bp_span span = bp_timeline_blocked_span(track, now_ns);
            bp_timeline_add(provider, &span, stack->frames.items);
            track->covered_ns = now_ns;
        }
    }
}

static void note_frames(bp_session *session, const bp_stack *stack, bool has_missed_start)
{
    for (size_t index = 0; index < stack->frames.count; index++) {
        const bp_stack_frame *frame = &stack->frames.items[index];
        if (frame->function->block_count == 0 ||
            bp_request_counts(&session->request, frame->function) != BP_COUNTS_BLOCKS)
            continue;
        if (has_missed_start)
            bp_snapshot_note_place(session, BP_PLACE_LATE_ENTRY, frame->function, frame->offset);
        if (has_missed_start || !session->request.covered)
            bp_snapshot_note_place(session, BP_PLACE_UNFINISHED, frame->function, frame->offset);
    }
}

static long tell_frames(void *argument)
{
    const bp_vm *vm = argument;
    return vm->options.tell_frames(vm->options.user, true);
}

/* False if the host could not tell of them. */
static bool ask_for_frames(bp_session *session, bp_vm *vm)
{
    bp_track *track = bp_next_track(vm, NULL);
    if (!track || session->request.counts == BP_COUNTS_NONE)
        return true;
    vm->asks_for_frames = session;
    track->blocked.is_being_asked = true;
    bp_lock_release(vm->provider->lock);
    /* The thread that exits may be the VM's own. */
    bool is_told = __atomic_load_n(&vm->provider->is_finished, __ATOMIC_RELAXED)
                       ? tell_frames(vm)
                       : bp_loop_call(vm->provider->loop, tell_frames, vm) > 0;
    bp_lock_acquire(vm->provider->lock);
    track->blocked.is_being_asked = false;
    vm->asks_for_frames = NULL;
    return is_told;
}

bool bp_blocked_raise_counters(bp_session *session)
{
    for (bp_vm *vm = NULL; (vm = bp_next_vm(session->provider, vm));) {
        if (!bp_vm_owes_counts(vm) || (!vm->is_answering && ask_for_frames(session, vm)))
            continue;
        if (vm->is_answering && !session->stop.is_hurried)
            return false;
        session->scan.lacks_first_counts |= bp_vm_owes_counts(vm);
    }
    return true;
}

static void note_stacks(bp_session *session, const bp_vm *vm, bool has_missed_start)
{
    for (const bp_track *track = NULL; (track = bp_next_track(vm, track));)
        if (is_current(track))
            note_frames(session, &track->blocked.stack, has_missed_start);
}

void bp_blocked_note_places(bp_session *session)
{
    for (bp_vm *vm = NULL; (vm = bp_next_vm(session->provider, vm));) {
        bool has_missed_start = vm->answered < session->start_question;
        if (!session->request.records || vm->answered >= session->stop.question)
            continue;
        if (!vm->options.tell_frames || has_missed_start)
            note_stacks(session, vm, has_missed_start);
        else if (!ask_for_frames(session, vm))
            session->stop.lacks_last_counts |= vm->answered < session->stop.question;
    }
}

void bp_blocked_fini(bp_track *track)
{
    bp_provider *provider = track->vm->provider;
    while (track->blocked.is_being_asked) {
        bp_lock_release(provider->lock);
        bp_lock_acquire(provider->pump_lock);
        bp_lock_acquire(provider->lock);
        bp_lock_release(provider->pump_lock);
    }
    let_go(provider, &track->blocked);
    bp_array_fini(&track->blocked.stack.frames);
}
