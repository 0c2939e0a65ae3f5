/* `require "jit_native"`: what only C can do to LuaJIT's frames. */
#include <stdbool.h>
#include <unwind.h>

#include <lauxlib.h>

static lua_State *main_thread;
static lua_Alloc standard, original;
static void *standard_user, *original_user;
static lua_Integer allocations_left;

static struct {
    const void *function;
    lua_Integer steps_left;
    bool yields;
} hooked;

static void *allocate(void *user, void *block, size_t old_size, size_t size)
{
    if (!block && size > 0 && allocations_left > 0 && --allocations_left == 0)
        return NULL;
    return original(user, block, old_size, size);
}

/* fail_allocation(n): the nth from now fails. 0 puts the earlier allocator back. */
static int fail_allocation(lua_State *L)
{
    allocations_left = luaL_checkinteger(L, 1);
    if (lua_getallocf(L, NULL) != allocate)
        original = lua_getallocf(L, &original_user);
    lua_setallocf(L, allocations_left ? allocate : original, original_user);
    return 0;
}

/* restore_allocator(): puts back the one that there was when this module loaded. */
static int restore_allocator(lua_State *L)
{
    lua_setallocf(L, standard, standard_user);
    return 0;
}

static int do_nothing(lua_State *L)
{
    (void)L;
    return 0;
}

static int fail_after_coroutine(lua_State *L)
{
    lua_State *coroutine = lua_newthread(L);
    lua_pushcfunction(coroutine, do_nothing);
    lua_resume(coroutine, 0);
    lua_pop(L, 1);
    lua_gc(L, LUA_GCCOLLECT, 0);
    return luaL_error(L, "after a coroutine");
}

static int fail_after_main(lua_State *L)
{
    lua_cpcall(main_thread, do_nothing, NULL);
    return luaL_error(L, "after the main thread");
}

/* throw(): as C++ does. */
static int throw_exception(lua_State *L)
{
    static struct _Unwind_Exception thrown = {.exception_class = 1};
    _Unwind_RaiseException(&thrown);
    return luaL_error(L, "nobody caught it");
}

static void step(lua_State *L, lua_Debug *event)
{
    lua_getinfo(L, "f", event);
    bool is_wanted = lua_topointer(L, -1) == hooked.function;
    lua_pop(L, 1);
    if (!is_wanted || --hooked.steps_left != 0)
        return;
    if (hooked.yields)
        lua_yield(L, 0);
    else
        luaL_error(L, "hooked");
}

/* hook_after(n, yields, function): yields or fails before the function's nth instruction. */
static int hook_after(lua_State *L)
{
    hooked.steps_left = luaL_checkinteger(L, 1);
    hooked.yields = lua_toboolean(L, 2);
    hooked.function = lua_topointer(L, 3);
    lua_sethook(L, step, hooked.steps_left ? LUA_MASKCOUNT : 0, 1);
    return 0;
}

__attribute__((visibility("default"))) int luaopen_jit_native(lua_State *L)
{
    static const luaL_Reg functions[] = {{"fail_allocation", fail_allocation},
                                         {"restore_allocator", restore_allocator},
                                         {"fail_after_coroutine", fail_after_coroutine},
                                         {"fail_after_main", fail_after_main},
                                         {"throw", throw_exception},
                                         {"hook_after", hook_after},
                                         {NULL, NULL}};
    main_thread = L;
    standard = lua_getallocf(L, &standard_user);
    lua_newtable(L);
    luaL_register(L, NULL, functions);
    return 1;
}
