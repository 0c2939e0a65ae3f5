#include "common/walk.h"

#include "common/names.h"

/* What no library holds is called what its first caller calls it, but for those that every caller
 * calls something else. */
static const char *name_from_call(lua_State *L, const bplua_frame *frame)
{
    const bplua_c_closure *closure = frame->function->as.object;
    if (frame->function->tag == BPLUA_TAG_C_CLOSURE && closure->upvalue_count > 0 &&
        closure->upvalues[0].tag == BPLUA_TAG_THREAD)
        return "coroutine.wrap";
    const char *name = bplua_name_at_call(L, frame);
    return name ? name : "";
}

const bplua_native *bplua_native_of_frame(bplua_natives *natives, bp_vm *vm, lua_State *search,
                                          const bplua_frame *frame)
{
    uintptr_t address = (uintptr_t)bplua_frame_c_function(frame);
    const bplua_native *known = bplua_natives_find(natives, address);
    if (known)
        return known;
    bplua_native_name name = bplua_search_native(search, address);
    return bplua_natives_add(natives, vm, address,
                             name.text[0] ? name.text : name_from_call(search, frame));
}

static bool push_lua_frame(const bplua_walker *walker, const bplua_frame *frame,
                           const uint32_t *next_instruction, bp_stack *stack)
{
    bp_function *function = walker->find_function(walker->user, frame);
    ptrdiff_t next = next_instruction - bplua_frame_prototype(frame)->code;
    return bp_stack_push(stack, function, next > 0 ? (uint32_t)next - 1 : 0);
}

static bool push_c_frame(const bplua_walker *walker, const bplua_frame *frame, bool is_innermost,
                         bp_stack *stack)
{
    const bplua_native *native =
        bplua_native_of_frame(walker->natives, walker->vm, walker->search, frame);
    /* The nameless function through which a program enters Lua would head every stack. */
    if (!native || (!native->name[0] && !is_innermost && !frame->caller->caller))
        return true;
    return bp_stack_push(stack, native->function, 0);
}

/* Returns false when the stack is full. */
static bool push_frames(const bplua_walker *walker, const bplua_position *position, bp_stack *stack)
{
    for (const bplua_frame *frame = position->frame; frame->caller; frame = frame->caller) {
        bool is_innermost = frame == position->frame;
        const uint32_t *next = is_innermost && position->next_instruction
                                   ? position->next_instruction
                                   : frame->next_instruction;
        if (bplua_frame_prototype(frame) ? !push_lua_frame(walker, frame, next, stack)
                                         : !push_c_frame(walker, frame, is_innermost, stack))
            return false;
    }
    return true;
}

static bool push_thread(const bplua_walker *walker, lua_State *thread, bp_stack *stack)
{
    lua_Debug top;
    if (!lua_getstack(thread, 0, &top))
        return true;
    return push_frames(walker, &(bplua_position){thread, (const bplua_frame *)top.i_ci, NULL},
                       stack);
}

void bplua_walk(const bplua_walker *walker, const bplua_position *position,
                const bplua_resume *resumes, bp_stack *stack)
{
    if (!bplua_frame_prototype(position->frame))
        bp_stack_set_waiting(stack);
    if (!push_frames(walker, position, stack) || position->thread == walker->main_thread)
        return;
    for (const bplua_resume *resume = bplua_resumes_around(position->thread, resumes); resume;
         resume = resume->outer) {
        if (resume->thread != position->thread && resume->thread != walker->main_thread &&
            !push_thread(walker, resume->thread, stack))
            return;
    }
    push_thread(walker, walker->main_thread, stack);
}
