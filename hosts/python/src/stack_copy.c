/* A running thread changes its stack while it is copied. So each piece of memory is copied twice in
 * a row, and a frame is believed only if its callers were the same both times. */
#include "hosts/python/src/stack_copy.h"

#include "base/array.h"
#include "hosts/python/src/peek.h"

enum { PAGE = 4096, MOST_ATTEMPTS = 3 };

typedef struct {
    const uint8_t *start;
    size_t size;
    _Alignas(max_align_t) uint8_t before[2 * PAGE];
    _Alignas(max_align_t) uint8_t after[2 * PAGE];
} window;

/* Copies a frame and what precedes it in its page, where its callers usually are. `innermost` is
 * read from `slot` between the two copies. */
static bool fill_window(window *copy, const void *frame, const void *const *slot,
                        const void **innermost)
{
    size_t lead = (uintptr_t)frame % PAGE;
    copy->start = (const uint8_t *)frame - lead;
    copy->size = Py_MAX(lead + frame_size(), (size_t)PAGE);
    struct iovec memory = {(void *)copy->start, copy->size};
    struct iovec from[] = {memory, {(void *)slot, sizeof *slot}, memory};
    struct iovec to[] = {
        {copy->before, copy->size}, {(void *)innermost, sizeof *slot}, {copy->after, copy->size}};
    return peek_pieces(to, from, BP_COUNT_OF(from));
}

static bool covers(const window *copy, const void *frame)
{
    return (uintptr_t)frame - (uintptr_t)copy->start <= copy->size - frame_size();
}

/* `stack` holds the frames inside the one that was copied as `before` and `after`. */
static void drop_doubtful_callees(peeked_stack *stack, const frame_view *before,
                                  const frame_view *after)
{
    if (before->code != after->code || before->caller != after->caller) {
        stack->depth = 0;
    } else if (after->code && before->instruction != after->instruction && stack->depth > 1) {
        /* It has moved on. The next frame is still one that it called, but maybe a later one. */
        stack->frames[0] = stack->frames[stack->depth - 1];
        stack->depth = 1;
    }
}

static bool walk(const void *const *slot, peeked_stack *stack)
{
    static window copy;
    const void *frame = NULL;
    const void *unused = NULL;
    stack->depth = 0;
    if (!peek((void *)&frame, (const void *)slot, sizeof frame) ||
        (frame && !fill_window(&copy, frame, slot, &frame)))
        return false;
    bool outermost_is_entry = true;
    for (int steps = 0; frame && stack->depth < PEEK_MOST_FRAMES; steps++) {
        if (steps > 3 * PEEK_MOST_FRAMES || (uintptr_t)frame % sizeof(void *) != 0 ||
            (!covers(&copy, frame) && !fill_window(&copy, frame, slot, &unused)))
            return false;
        size_t place = (size_t)((const uint8_t *)frame - copy.start);
        frame_view before = frame_read(copy.before + place);
        frame_view after = frame_read(copy.after + place);
        /* From 3.14 a frame is wiped as it returns. */
        frame_view view = after.code || !before.code ? after : before;
        view.address = frame;
        drop_doubtful_callees(stack, &before, &after);
        if (view.code)
            stack->frames[stack->depth++] = view;
        outermost_is_entry = !view.code;
        frame = view.caller;
    }
    return frame || outermost_is_entry;
}

const PyThreadState *peek_thread(const PyThreadState *address, peeked_stack *stack)
{
    PyThreadState state;
    stack->depth = 0;
    stack->unreadable = false;
    if (!peek(&state, address, sizeof state) || state.interp != PyInterpreterState_Main())
        return NULL;
    stack->thread = (thread_identity){state.id, state.thread_id, state.native_thread_id};
    stack->holds_gil = state._status.active;
    const void *const *slot = frame_slot(&state, address);
    for (int attempt = 0; slot && attempt < MOST_ATTEMPTS; attempt++)
        if (walk(slot, stack))
            return state.next;
    stack->depth = 0;
    stack->unreadable = slot != NULL;
    return state.next;
}
