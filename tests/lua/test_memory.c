/* Lua runs out of memory at each of its allocations in turn, while it is counted and sampled. */
#include <limits.h>
#include <stdlib.h>

#include <blockpipe/lua.h>
#include <lauxlib.h>
#include <lualib.h>

#include "support/lua_test.h"

static const char WORK[] =
    "local function grow(n) return n > 0 and {grow(n - 1), ('x'):rep(n * 100)} end\n"
    "local _ <close> = setmetatable({}, {__close = function() grow(2) end})\n"
    "for text in coroutine.wrap(function() coroutine.yield('return 1') end) do load(text) end\n"
    "coroutine.wrap(function() pcall(grow, 20) end)()\n"
    "return grow(20)";

static long allocations_left;

static void *allocate(void *user, void *memory, size_t old_size, size_t size)
{
    (void)user;
    if (size == 0) {
        free(memory);
        return NULL;
    }
    bool grows = !memory || size > old_size;
    return grows && allocations_left-- <= 0 ? NULL : realloc(memory, size);
}

static lua_State *open_state_at_last(void)
{
    lua_State *L = NULL;
    for (long allowed = 0; !L; allowed++) {
        allocations_left = allowed;
        L = lua_newstate(allocate, NULL);
    }
    allocations_left = LONG_MAX;
    luaL_openlibs(L);
    /* Lua itself does not recover if it fails to make the metatable of its buffers. */
    ck_assert_int_eq(luaL_dostring(L, "string.rep('x', 1 << 16)"), LUA_OK);
    return L;
}

/* Returns how many allocations the work was allowed when it first had enough. */
static long work_at_last(lua_State *L)
{
    for (long allowed = 0;; allowed++) {
        allocations_left = allowed;
        int status = luaL_loadstring(L, WORK);
        status = status == LUA_OK ? lua_pcall(L, 0, 0, 0) : status;
        allocations_left = LONG_MAX;
        if (status == LUA_OK)
            return allowed;
        ck_assert_str_eq(lua_tostring(L, -1), "not enough memory");
        lua_pop(L, 1);
        ck_assert_int_eq(luaL_dostring(L, "recovered()"), LUA_OK);
    }
}

START_TEST(counting_goes_on_after_every_memory_error)
{
    use_driver(_i);
    lua_State *L = open_state_at_last();
    ck_assert_int_eq(luaL_dostring(L, "function recovered() end "
                                      "recording = require('blockpipe').record('" TRACE "', "
                                      "{interval = 50e-6})"),
                     LUA_OK);
    long failures = work_at_last(L);
    lua_close(L);
    ck_assert_int_gt(failures, 100);
    ck_assert_uint_eq(calls_of(test_report(TRACE), "recovered"), (uint64_t)failures);
    const cJSON *report = test_report(TRACE);
    ck_assert(cJSON_IsTrue(json_member(report_function(report, "grow"), "approximate")));
    ck_assert(cJSON_IsFalse(json_member(report_function(report, "recovered"), "approximate")));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.memory");
    tcase_add_loop_test(test_case(suite, "memory"), counting_goes_on_after_every_memory_error, 0,
                        DRIVER_COUNT);
    return suite;
}
