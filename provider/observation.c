#include "provider/observation.h"

#include <blockpipe/memory.h>
#include <errno.h>

#include "base/text.h"
#include "provider/observation_writer.h"
#include "provider/timeline.h"
#include "provider/track.h"

/* Freeings are no more than the allocations that were let in, and a heap walk has its own limit. */
static bool enqueue(bp_provider *provider, bp_memory_event event, const bp_span *span,
                    const bp_buffer *data)
{
    bool may_drop = event != BP_EVENT_FREED && event != BP_EVENT_HEAP_NODES;
    if (provider->session_count == 0)
        return false;
    if (!data->failed &&
        bp_timeline_enqueue(provider, span, data->bytes, may_drop ? BP_MAX_QUEUE_BYTES : SIZE_MAX))
        return true;
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if (bp_observation_is_for(session, event, span) || event == BP_EVENT_FREED)
            bp_observation_lose(session);
    return false;
}

void bp_observation_walk(bp_provider *provider, bp_stack *stack,
                         void (*walk_stack)(void *user, bp_stack *stack), void *user)
{
    int saved_errno = errno;
    __atomic_fetch_add(&provider->walkers, 1, __ATOMIC_RELAXED);
    stack->frames.allocator = provider->allocator;
    stack->frames.count = stack->coroutine = 0;
    stack->is_truncated = false;
    if (bp_array_reserve(&stack->frames, BP_FIRST_STACK_FRAMES)) {
        walk_stack(user, stack);
        bp_stack_add_stand_ins(stack, provider->stand_ins, BP_SEEN_RUNNING);
    }
    errno = saved_errno;
}

void bp_observation_end_walk(bp_provider *provider)
{
    __atomic_fetch_sub(&provider->walkers, 1, __ATOMIC_RELEASE);
}

static void put_data(bp_buffer *data, const bp_observation *observation)
{
    const bp_stack *stack = observation->stack;
    const bp_buffer *payload = observation->payload;
    bp_observation_head head = {observation->subject, observation->thread_id, observation->event,
                                stack ? (uint32_t)stack->frames.count : 0};
    bp_buffer_put(data, &head, sizeof head);
    if (stack)
        bp_buffer_put(data, stack->frames.items, head.frame_count * sizeof(bp_stack_frame));
    if (payload)
        bp_buffer_put(data, payload->bytes, payload->size);
    data->failed |=
        data->size > INT32_MAX || (payload && payload->failed) || (stack && head.frame_count == 0);
}

bool bp_observation_add(bp_provider *provider, const bp_observation *observation)
{
    int saved_errno = errno;
    uint64_t now_ns = bp_now_ns(provider);
    bp_buffer data = {.allocator = provider->allocator};
    put_data(&data, observation);
    bp_span span = {.track = observation->sampler ? bp_track_of(observation->sampler) : NULL,
                    .start_ns =
                        bp_earlier(observation->start_ns ? observation->start_ns : now_ns, now_ns),
                    .end_ns = now_ns,
                    .coroutine = observation->stack ? observation->stack->coroutine : 0,
                    .kind = BP_SPAN_OBSERVATION,
                    .data_size = (uint32_t)data.size};
    bp_lock_acquire(provider->lock);
    bool is_added = enqueue(provider, observation->event, &span, &data);
    bp_lock_release(provider->lock);
    bp_buffer_fini(&data);
    errno = saved_errno;
    return is_added;
}

static void put_label(bp_buffer *payload, const char *text)
{
    if (text)
        bp_utf8_put_repaired(payload, text, strnlen(text, BP_MAX_NAME_BYTES));
    bp_buffer_put_u8(payload, 0);
}

static bool is_measure(bp_measure measure)
{
    return measure == BP_MEASURE_AWAIT || measure == BP_MEASURE_EXCEPTIONS ||
           measure == BP_MEASURE_CONTENTION;
}

int bp_vm_add_value(bp_vm *vm, const bp_value *value)
{
    bp_value given;
    if (!vm || !bp_read_options(&given, sizeof given, value) || !is_measure(given.measure) ||
        (!given.walk_stack && !given.sampler))
        return -EINVAL;
    if (!vm->marks_frames)
        return 0;
    if (!given.walk_stack) {
        given.walk_stack = bp_track_of(given.sampler)->options.walk_stack;
        given.user = bp_track_of(given.sampler)->options.user;
    }
    bp_buffer payload = {.allocator = vm->provider->allocator};
    bp_buffer_put_u64(&payload, given.amount);
    put_label(&payload, given.type);
    put_label(&payload, given.task_name);
    bp_stack stack = {0};
    bp_observation_walk(vm->provider, &stack, given.walk_stack, given.user);
    bp_observation_add(vm->provider, &(bp_observation){.subject = given.measure,
                                                       .start_ns = given.start_ns,
                                                       .sampler = given.sampler,
                                                       .stack = &stack,
                                                       .payload = &payload});
    bp_observation_end_walk(vm->provider);
    bp_array_fini(&stack.frames);
    bp_buffer_fini(&payload);
    return 0;
}
