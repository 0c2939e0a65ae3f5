/* The module in the system's own Lua, both builds under dotnet-trace, and the long runs. */
#include <stdlib.h>

#include "support/lua_test.h"

#define CYCLES 200
#define WARM_UP_CYCLES 20
#define MAX_GROWTH_KILOBYTES 256
#define MAX_RETAINED_KILOBYTES (32 << 10) /* keeping a million chunks takes ten times that */

static test_process *start_steady(int build, const char *program)
{
    use_built_modules();
    test_process *lua = test_start(
        "%s '%s' '%s'", build == STOCK_BUILD ? "lua5.4 -l blockpipe" : "blockpipe-lua",
        lua_program("steady"), test_source_path(test_format("bench/lua/programs/%s.lua", program)));
    test_wait_for_out(lua, "ready");
    return lua;
}

static long measure(const test_process *process, const char *command)
{
    return strtol(test_run_ok("cd /proc/%d && %s", (int)process->pid, command), NULL, 10);
}

static void attach_and_detach(const test_process *lua, int cycles)
{
    test_run_ok("for cycle in $(seq %d); do blockpipe collect -p %d -o " TRACE
                " --counts calls --interval 200us --duration 3ms || exit; done </dev/null 2>errors",
                cycles, (int)lua->pid);
}

START_TEST(two_hundred_sessions_change_no_output_and_leak_nothing)
{
    static const char descriptors[] = "ls fd task | wc -l";
    static const char kilobytes[] = "sed -n 's/^RssAnon://p' status";
    /* Freed memory would fill malloc's caches for hundreds of sessions, and look like a leak. */
    setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1);
    test_process *lua = start_steady(_i, "coroutines");
    long descriptors_before = measure(lua, descriptors);
    attach_and_detach(lua, WARM_UP_CYCLES);
    long kilobytes_before = measure(lua, kilobytes);
    attach_and_detach(lua, CYCLES);
    wait_until(measure(lua, descriptors) <= descriptors_before);
    ck_assert_int_le(measure(lua, kilobytes), kilobytes_before + MAX_GROWTH_KILOBYTES);
    test_write_file("stop", "");
    ck_assert_str_eq(test_finish(lua).out, "ready\n97640\n");
}
END_TEST

START_TEST(a_million_chunks_come_and_go_in_bounded_memory)
{
    char *output =
        test_run_ok("BLOCKPIPE_OUTPUT=/dev/null blockpipe-lua '%s' 1000000", lua_program("chunks"));
    long early_kilobytes = strtol(output, &output, 10);
    ck_assert_int_le(strtol(output, NULL, 10), early_kilobytes + MAX_RETAINED_KILOBYTES);
}
END_TEST

START_TEST(dotnet_trace_attaches_and_shows_lua_names)
{
    test_process *lua = start_steady(_i, "calls");
    test_run_ok("dotnet-trace collect -p %d -o " TRACE " --duration 00:00:00:01 </dev/null",
                (int)lua->pid);
    assert_contains(test_run_ok("dotnet-trace report " TRACE " topN -n 3"), "fib");
}
END_TEST

START_TEST(the_rockspec_builds_a_module_that_loads)
{
    test_run_ok(
        "mkdir copy && cd '%s' && cp -r CMakeLists.txt cmake base schema transport provider "
        "hosts \"$OLDPWD/copy\"",
        test_source_path("."));
    test_run_ok("cd copy && luarocks --lua-version 5.4 --tree ../tree make hosts/lua/*.rockspec");
    test_run_ok("LUA_CPATH='tree/lib/lua/5.4/?.so' BLOCKPIPE_OUTPUT=" TRACE
                " BLOCKPIPE_COUNTS=calls "
                "lua5.4 -l blockpipe '%s'",
                lua_program("control"));
    ck_assert_uint_eq(calls_of(test_report(TRACE), "count_down"), 198);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("lua5.4");
    test_require_program("luarocks");
    test_require_program("dotnet-trace");
    Suite *suite = suite_create("lua.system");
    tcase_add_loop_test(test_case(suite, "cycles"),
                        two_hundred_sessions_change_no_output_and_leak_nothing, 0, BUILD_COUNT);
    tcase_add_loop_test(test_case(suite, "dotnet"), dotnet_trace_attaches_and_shows_lua_names, 0,
                        BUILD_COUNT);
    tcase_add_test(test_case(suite, "rock"), the_rockspec_builds_a_module_that_loads);
    tcase_add_test(test_case(suite, "chunks"), a_million_chunks_come_and_go_in_bounded_memory);
    return suite;
}
