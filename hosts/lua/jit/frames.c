#include "jit/frames.h"

#include <stddef.h>

const bplj_closure *bplj_frame_closure(const bplj_frame *frame)
{
    return bplj_pointer_in(frame->link[-1] & BPLJ_ADDRESS_BITS);
}

const bplj_prototype *bplj_frame_prototype(const bplj_frame *frame)
{
    const bplj_closure *closure = bplj_frame_closure(frame);
    return closure->type == BPLJ_TYPE_FUNCTION ? bplj_prototype_of(closure) : NULL;
}

uint64_t bplj_frame_offset(const bplj_frame *frame, const bplj_prototype *prototype)
{
    return ((uintptr_t)frame->next_instruction - (uintptr_t)prototype->code) / sizeof(uint32_t) - 1;
}

static bool is_on_stack(const bplj_frame *frame)
{
    return frame->link > frame->thread->stack + 1;
}

/* The parser and the compiler catch their errors without a frame of their own. */
static bool is_under_catcher(const bplj_frame *frame)
{
    ptrdiff_t depth_bytes = (const char *)frame->link - (const char *)frame->thread->stack;
    return frame->c_frame && depth_bytes < -(ptrdiff_t)frame->c_frame->result_count;
}

static void leave_c_frame(bplj_frame *frame)
{
    frame->c_frame = frame->c_frame ? bplj_c_frame_at(frame->c_frame->outer) : NULL;
    frame->next_instruction = frame->c_frame ? frame->c_frame->next_instruction : NULL;
}

/* False if the frame was called under protection. */
static bool step_out(bplj_frame *frame)
{
    const uint64_t *link = bplj_own_link(frame->link);
    unsigned kind = *link % BPLJ_LINK_KINDS;
    frame->link = bplj_caller_link(link);
    if (bplj_return_address(link))
        frame->next_instruction = bplj_return_address(link);
    else if (kind == BPLJ_LINK_METAMETHOD && link[-3] != BPLJ_CONTINUES_CALLBACK)
        frame->next_instruction = bplj_pointer_in(link[-2]);
    else if (kind <= BPLJ_LINK_PROTECTED)
        leave_c_frame(frame);
    return kind < BPLJ_LINK_PROTECTED;
}

/* A hook that yields leaves a frame without a function, which leads back to the instruction before
 * which it was called. That counts as begun, as it does while the hook runs. */
bplj_frame bplj_top_frame(const bplj_thread *thread)
{
    const bplj_c_frame *c_frame = bplj_c_frame_at(thread->c_frame);
    bplj_frame top = {thread, thread->base - 1, c_frame ? c_frame->next_instruction : NULL,
                      c_frame};
    if (thread->status == LUA_YIELD && is_on_stack(&top) &&
        bplj_frame_closure(&top)->type == BPLJ_TYPE_THREAD) {
        step_out(&top);
        top.next_instruction++;
    }
    return top;
}

void bplj_visit_frames(const bplj_thread *thread, bplj_frame_visitor *visit, void *user)
{
    if (thread->status != LUA_YIELD && !thread->c_frame)
        return;
    for (bplj_frame frame = bplj_top_frame(thread); is_on_stack(&frame); step_out(&frame)) {
        while (is_under_catcher(&frame)) {
            const uint32_t *next = frame.next_instruction;
            bool is_saved_in_c = next == frame.c_frame->next_instruction;
            leave_c_frame(&frame);
            frame.next_instruction = is_saved_in_c ? frame.next_instruction : next;
        }
        visit(user, &frame);
    }
}

void bplj_visit_ended_frames(bplj_frame frame, bplj_frame_visitor *visit, void *user)
{
    for (bool goes_on = true;
         goes_on && frame.c_frame && is_on_stack(&frame) && !is_under_catcher(&frame);
         goes_on = step_out(&frame))
        visit(user, &frame);
}
