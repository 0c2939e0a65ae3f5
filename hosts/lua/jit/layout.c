#include "jit/layout.h"

#include <stddef.h>

enum {
    FIRST_CORE_OFFSET = 96,
    LAST_CORE_OFFSET = 256,
    MAX_WORDS_TO_RUNNING_THREAD = 32,
    TELLTALE_HOOKS = LUA_MASKRET | LUA_MASKLINE
};

static void do_nothing(lua_State *L, lua_Debug *event)
{
    (void)L;
    (void)event;
}

static bool shows_hooks(lua_State *L, const bplj_core *core)
{
    lua_Hook hook = lua_gethook(L);
    int mask = lua_gethookmask(L);
    int count = lua_gethookcount(L);
    if (mask != 0) /* setting it again would restart its count */
        return (core->hooks & 0xF) == mask;
    lua_sethook(L, do_nothing, TELLTALE_HOOKS, 0);
    bool matches = (core->hooks & 0xF) == TELLTALE_HOOKS;
    lua_sethook(L, hook, mask, count);
    return matches;
}

bplj_core *bplj_find_core(lua_State *L)
{
    const bplj_thread *thread = (const bplj_thread *)L;
    if (sizeof(void *) != 8 || !luaJIT_profile_start || !thread->base ||
        thread->top - thread->base != lua_gettop(L))
        return NULL;
    bool is_main = lua_pushthread(L);
    bool has_moved = thread->top - thread->base == lua_gettop(L);
    lua_pop(L, 1);
    for (size_t offset = FIRST_CORE_OFFSET; has_moved && offset <= LAST_CORE_OFFSET; offset += 8) {
        bplj_core *core = (bplj_core *)(thread->global + offset);
        if (core->doing == BPLJ_IN_C && (core->main_thread == L) == is_main && core->main_thread &&
            shows_hooks(L, core))
            return core;
    }
    return NULL;
}

/* A buffer that lies before it may name the thread too. */
const bplj_running *bplj_find_running(const bplj_core *core, const lua_State *L)
{
    lua_State *const *words = (lua_State *const *)(core + 1);
    for (int index = MAX_WORDS_TO_RUNNING_THREAD; index >= 0; index--) {
        if (words[index] == L)
            return (const bplj_running *)&words[index];
    }
    return NULL;
}
