#include "stock/frames.h"

#include <string.h>

#include <lauxlib.h>

#include "common/bytecode.h"
#include "common/walk.h"
#include "memory/constructor.h"
#include "stock/structs/functions.h"

/* Tests the numbers in common/layout.h, on a known function, before it follows any pointer. */
bool bplua_frames_are_readable(lua_State *L)
{
    static const char known[] = "\nreturn function(a, b) return 'text' end";
    if (luaL_loadbufferx(L, known, sizeof known - 1, "=known", "t") != LUA_OK)
        lua_error(L);
    const bplua_closure *closure = lua_topointer(L, -1);
    const bplua_prototype *chunk = closure->upvalue_count == 1 ? closure->prototype : NULL;
    const bplua_prototype *child =
        chunk && chunk->child_count == 1 && chunk->upvalue_count == 1 ? chunk->children[0] : NULL;
    bool matches = child && child->parameter_count == 2 && child->local_count == 2 &&
                   child->constant_count == 1 && child->first_line == 2 && child->last_line == 2 &&
                   bplua_opcode_of(child->code[1]) == BPLUA_RETURN1 &&
                   child->constants->tag == BPLUA_TAG_SHORT_STRING &&
                   strcmp(child->source->text, "=known") == 0;
    lua_pop(L, 1);
    return matches;
}

bp_function *bplua_frames_function(bplua_state *state, lua_State *thread, lua_Debug *frame)
{
    (void)thread;
    const bplua_frame *call = (const bplua_frame *)frame->i_ci;
    if (!bplua_frame_prototype(call))
        return NULL;
    bp_function *function = bplua_function_of(state, call);
    if (!function)
        bplua_known_mark_approximate(&state->known);
    return function;
}

void bplua_frames_walk(bplua_state *state, lua_State *thread, int level, bp_stack *stack)
{
    lua_Debug top;
    if (!lua_getstack(thread, 0, &top))
        return;
    const bplua_frame *frame = (const bplua_frame *)top.i_ci;
    bplua_walker walker = {.vm = state->vm,
                           .main_thread = state->main_thread,
                           .natives = &state->natives,
                           .search = state->search,
                           .find_function = bplua_function_of,
                           .user = state};
    bool is_in_allocator = state->memory.is_walking && !state->place.thread;
    const uint32_t *next = is_in_allocator ? bplua_find_constructor(thread) : NULL;
    bplua_walk(&walker, &(bplua_position){thread, level > 0 ? frame->caller : frame, next},
               bplua_resumes_innermost(&state->resumes), stack);
}
