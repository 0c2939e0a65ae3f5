/* A running thread changes its stack while it is copied. So each piece of memory is copied twice in
 * a row, and a frame is believed only if its callers were the same both times. */
#include "hosts/python/src/stack_copy.h"

#include "base/array.h"
#include "hosts/python/src/peek.h"

enum { PAGE = 4096, MOST_ATTEMPTS = 4, WINDOWS = 8 };

/* Holds `size` bytes from `start`, then the address of the innermost frame, then the bytes again.
 */
typedef struct {
    const uint8_t *start;
    size_t size;
    _Alignas(max_align_t) uint8_t bytes[4 * PAGE];
} window;

/* A walk goes to and fro between the data stack, the C stack and generators, so it has several. */
typedef struct {
    const void *const *slot;
    size_t filled;
    window windows[WINDOWS];
} window_set;

/* Copies a frame and the rest of its page, where its callers usually are. NULL if it is gone. */
static const window *fill_window(window_set *set, const void *frame)
{
    window *copy = &set->windows[set->filled++ % WINDOWS];
    size_t lead = (uintptr_t)frame % PAGE;
    copy->start = (const uint8_t *)frame - lead;
    copy->size = Py_MAX(lead + frame_size(), (size_t)PAGE);
    struct iovec memory = {(void *)copy->start, copy->size};
    struct iovec from[] = {memory, {(void *)set->slot, sizeof *set->slot}, memory};
    return peek_pieces(copy->bytes, from, BP_COUNT_OF(from)) ? copy : NULL;
}

static const window *window_for(window_set *set, const void *frame)
{
    if ((uintptr_t)frame % sizeof(void *) != 0)
        return NULL;
    for (size_t i = 0; i < Py_MIN(set->filled, WINDOWS); i++) {
        const window *copy = &set->windows[i];
        if ((uintptr_t)frame - (uintptr_t)copy->start <= copy->size - frame_size())
            return copy;
    }
    return fill_window(set, frame);
}

/* Gives the frame that was the innermost while the first window was filled. */
static bool find_innermost(window_set *set, const void **frame)
{
    if (!peek((void *)frame, (const void *)set->slot, sizeof *frame))
        return false;
    const window *copy = *frame ? window_for(set, *frame) : NULL;
    if (copy)
        memcpy((void *)frame, copy->bytes + copy->size, sizeof *frame);
    return copy || !*frame;
}

/* `stack` holds the frames inside the one that was copied as `before` and `after`. */
static void drop_doubtful_callees(copied_stack *stack, const frame_view *before,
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

/* Walks outwards from `frame`, or from the innermost one if that is NULL. Only a frame that marks
 * an entry from C can end a stack: a generator that has just yielded has no caller either. */
static bool walk(copied_stack *stack, const void *const *slot, const void *frame, const void **root)
{
    static window_set set;
    set.slot = slot;
    set.filled = 0;
    stack->depth = 0;
    *root = NULL;
    if (!frame && !find_innermost(&set, &frame))
        return false;
    for (int steps = 0; frame && stack->depth < MOST_COPIED_FRAMES; steps++) {
        const window *copy = steps <= 3 * MOST_COPIED_FRAMES ? window_for(&set, frame) : NULL;
        if (!copy)
            return false;
        const uint8_t *place = copy->bytes + ((const uint8_t *)frame - copy->start);
        frame_view before = frame_read(place);
        frame_view after = frame_read(place + copy->size + sizeof *slot);
        /* From 3.14 a frame is wiped as it returns. */
        frame_view view = after.code || !before.code ? after : before;
        view.address = frame;
        drop_doubtful_callees(stack, &before, &after);
        if (view.code)
            stack->frames[stack->depth++] = view;
        if (!view.caller && !(before.is_entry && after.is_entry))
            return false;
        if (!view.caller)
            *root = frame;
        frame = view.caller;
    }
    return true;
}

/* The frames that are not generators' lie one after the other in the thread's data stack. So the
 * last of them can be found while generators come and go above it. NULL if that fails too. */
static const void *innermost_plain_frame(const PyThreadState *state)
{
    _PyStackChunk chunk;
    if (!peek(&chunk, state->datastack_chunk, sizeof chunk))
        return NULL;
    PyObject *const *next = state->datastack_chunk->data + (chunk.previous ? 0 : 1);
    const void *last = NULL;
    for (int depth = 0; next < state->datastack_top && depth < MOST_COPIED_FRAMES; depth++) {
        frame_view view;
        int size = 0;
        if (!frame_peek(&view, (const void *)next) || !view.code || !view.caller ||
            !peek(&size, &view.code->co_framesize, sizeof size) || size <= 0)
            break;
        last = (const void *)next;
        next += size;
    }
    return last;
}

/* Stale memory can look like an entry from C, so a new root is believed when it is seen twice. */
static bool walk_to_root(copied_stack *stack, const void *const *slot, const void *frame,
                         const void **known_root, const void **seen_root)
{
    const void *root = NULL;
    if (!walk(stack, slot, frame, &root))
        return false;
    if (root && root != *known_root && root != *seen_root) {
        *seen_root = root;
        return false;
    }
    *known_root = root ? root : *known_root;
    return true;
}

bool stack_copy(copied_stack *stack, const PyThreadState *state, const PyThreadState *address,
                const void **root)
{
    const void *const *slot = frame_slot(state, address);
    const void *seen_root = NULL;
    PyThreadState fresh = *state;
    for (int attempt = 0; slot && attempt < 2 * MOST_ATTEMPTS; attempt++) {
        const void *frame = attempt < MOST_ATTEMPTS ? NULL : innermost_plain_frame(&fresh);
        if (walk_to_root(stack, slot, frame, root, &seen_root))
            return true;
        slot = peek(&fresh, address, sizeof fresh) ? frame_slot(&fresh, address) : slot;
    }
    stack->depth = 0;
    return slot == NULL;
}

const void *stack_task_root(const copied_stack *stack)
{
    int flags = 0;
    for (uint32_t i = stack->depth; i-- > 0;) {
        const frame_view *frame = &stack->frames[i];
        if (frame->in_generator && peek(&flags, &frame->code->co_flags, sizeof flags) &&
            (flags & CO_COROUTINE))
            return frame->address;
    }
    return NULL;
}
