#include "stock/frames.h"

#include "jit/jit.h"
#include "stock/api/functions.h"

#define MAX_THREADS (2 * BPLUA_MAX_RESUMES)

/* LuaJIT's wrapped coroutines have no C function in common. */
static const char wrap_name[] = "coroutine.wrap";

/* Moves to the frame's caller. lua_getstack() would count its way there from the top, each time.
 * Lua 5.1 has a level for every call that a tail call replaced, but not an index. */
#if LUA_VERSION_NUM == 501
static bool step_out(const bplua_state *state, lua_State *thread, int level, lua_Debug *frame)
{
    return state->jit ? bplua_jit_step_out(state, thread, level, frame) : --frame->i_ci > 0;
}

bool bplua_frames_are_readable(lua_State *L)
{
    (void)L;
    return true;
}
#else
typedef struct call_head {
    const void *bounds[2];
    struct call_head *caller; /* NULL in the one that stands for no call */
} call_head;

static bool step_out(const bplua_state *state, lua_State *thread, int level, lua_Debug *frame)
{
    (void)state;
    (void)thread;
    (void)level;
    call_head *caller = ((const call_head *)frame->i_ci)->caller;
    frame->i_ci = (void *)caller;
    return caller->caller != NULL;
}

bool bplua_frames_are_readable(lua_State *L)
{
    lua_Debug own;
    lua_Debug caller;
    return !lua_getstack(L, 0, &own) || !lua_getstack(L, 1, &caller) ||
           ((const call_head *)own.i_ci)->caller == (void *)caller.i_ci;
}
#endif

/* LuaJIT has a few built-in functions in Lua, such as table.remove. */
static bool is_native(const lua_Debug *frame)
{
    return frame->what[0] == 'C' || frame->linedefined < 0;
}

/* Moves the frame's function to the search thread, whose room is known. */
static void fetch_function(const bplua_state *state, lua_State *thread, lua_Debug *frame)
{
    if (LUA_VERSION_NUM > 501) {
        lua_getinfo(state->search, "f", frame);
        return;
    }
    lua_getinfo(thread, "f", frame);
    lua_xmove(thread, state->search, 1);
}

static bool is_wrapper(lua_State *search)
{
    bool has_upvalue = lua_getupvalue(search, -1, 1);
    bool wraps = has_upvalue && lua_isthread(search, -1);
    lua_pop(search, has_upvalue);
    return wraps;
}

static const bplua_native *native_of(bplua_state *state, lua_State *thread, lua_Debug *frame)
{
    fetch_function(state, thread, frame);
    bool wraps = is_wrapper(state->search);
    uintptr_t address = wraps ? (uintptr_t)wrap_name : bplua_native_address(state->search, -1);
    if (!address)
        address = (uintptr_t)lua_topointer(state->search, -1);
    lua_pop(state->search, 1);
    const bplua_native *known = bplua_natives_find(&state->natives, address);
    if (known || wraps)
        return known ? known : bplua_natives_add(&state->natives, state->vm, address, wrap_name);
    bplua_native_name name = bplua_search_native(state->search, address);
    bool has_name = lua_getinfo(thread, "n", frame) && frame->name && frame->name[0] != '?';
    return bplua_natives_add(&state->natives, state->vm, address,
                             name.text[0] || !has_name ? name.text : frame->name);
}

bp_function *bplua_frames_function(bplua_state *state, lua_State *thread, lua_Debug *frame)
{
    lua_getinfo(thread, "S", frame);
    if (is_native(frame))
        return NULL;
    bp_function *function = bplua_function_of(state, thread, frame);
    if (!function)
        bplua_known_mark_approximate(&state->known);
    return function;
}

static bool push_lua_frame(bplua_state *state, lua_State *thread, lua_Debug *frame, bp_stack *stack)
{
    uint32_t offset = 0;
    bp_function *function = NULL;
    if (bplua_jit_has_probes(state)) {
        fetch_function(state, thread, frame);
        function = bplua_jit_probed_function(state, state->search, frame->currentline, &offset);
        lua_pop(state->search, 1);
    }
    if (function)
        return bp_stack_push(stack, function, offset);
    return bp_stack_push(stack, bplua_function_of(state, thread, frame), bplua_offset_of(frame));
}

/* Returns false when the stack is full. */
static bool push_frames(bplua_state *state, lua_State *thread, int first_level, bool is_innermost,
                        bp_stack *stack)
{
    lua_Debug frame;
    int level = 0;
    bool has_frame = lua_getstack(thread, level, &frame);
    while (has_frame && level < first_level)
        has_frame = step_out(state, thread, level++, &frame);
    for (; has_frame; is_innermost = false) {
        lua_getinfo(thread, "Sl", &frame);
        bool is_lua = !is_native(&frame);
        if (is_lua && !push_lua_frame(state, thread, &frame, stack))
            return false;
        const bplua_native *native = is_lua ? NULL : native_of(state, thread, &frame);
        if (!is_lua && is_innermost)
            bp_stack_set_waiting(stack);
        has_frame = step_out(state, thread, level++, &frame);
        /* The nameless function through which a program enters Lua would head every stack. */
        if (native && (native->name[0] || is_innermost || has_frame) &&
            !bp_stack_push(stack, native->function, 0))
            return false;
    }
    return true;
}

/* Lists the threads that wait for `running`, outermost first. */
static int list_waiting(bplua_state *state, lua_State *running, lua_State **threads)
{
    int count = 0;
    const bplua_resumes *resumes = &state->resumes;
    for (int depth = 0; depth <= resumes->depth; depth++) {
        lua_State *next_link = depth < resumes->depth ? resumes->links[depth + 1].thread : NULL;
        for (lua_State *thread = resumes->links[depth].thread;
             thread && thread != next_link && count < MAX_THREADS;
             thread = bplua_jit_resumed_by(state, thread)) {
            if (thread == running)
                return count;
            threads[count++] = thread;
        }
    }
    return count;
}

void bplua_frames_walk(bplua_state *state, lua_State *thread, int level, bp_stack *stack)
{
    lua_State *waiting[MAX_THREADS];
    int count = list_waiting(state, thread, waiting);
    bool has_room = push_frames(state, thread, level, true, stack);
    while (has_room && count > 0)
        has_room = push_frames(state, waiting[--count], 0, false, stack);
}
