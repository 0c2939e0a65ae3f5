/* The one module in every release of Lua, and how libblockpipe-inject finds the right one. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/lua_test.h"

enum { LUAJIT = 5, RELEASE_COUNT };

static const char *const versions[] = {"5.1", "5.2", "5.3", "5.4", "5.5", "5.1"};

static const char *interpreter(int release)
{
    if (strcmp(versions[release], "5.5") == 0)
        return test_deps_path("lua5.5/bin/lua");
    return release == LUAJIT ? "luajit" : test_format("lua%s", versions[release]);
}

static const char *running(int release, const char *program, const char *arguments)
{
    return test_format("'%s' '%s' %s", interpreter(release), lua_program(program), arguments);
}

static void use_module(int release)
{
    setenv("LUA_CPATH", test_build_path(test_format("lib/lua/%s/?.so", versions[release])), 1);
}

static const char *bare_stacks(void)
{
    return test_run_ok("blockpipe export " TRACE " -f folded | sed 's/[^;]*!//g'");
}

START_TEST(samples_have_names_and_lines_through_coroutines)
{
    record("--inject --interval 250us", running(_i, "portable", "0.15"));
    assert_contains(bare_stacks(),
                    "main chunk;coroutine.wrap;coroutine.wrap callback;coroutine.resume;"
                    "anonymous in counter;routes.get;Account:deposit;Account.spin ");
    assert_contains(
        bare_stacks(),
        "main chunk;rank;table.sort;table.sort callback in rank;routes[1];Account.spin ");
    assert_contains(test_run_ok("blockpipe annotate " TRACE " | grep 'sum \\* 31'"), "% ");
}
END_TEST

START_TEST(calls_are_counted_on_request)
{
    record("--inject --counts calls", running(_i, "portable", ""));
    const cJSON *report = complete_report(TRACE);
    ck_assert_uint_eq(calls_of(report, "Account:deposit"), 5);
    ck_assert_uint_eq(calls_of(report, "anonymous in counter"), 5);
    ck_assert_uint_eq(calls_of(report, "Account.spin"), 5 + calls_of(report, "routes[1]"));
}
END_TEST

START_TEST(programs_print_what_they_print_without_it)
{
    setenv("LUA_INIT", "greeting = 'hello'", 1);
    const char *command = running(_i, "portable_corners", "");
    const char *expected = test_run_ok("%s", command);
    assert_contains(expected, "hello");
    ck_assert_str_eq(test_run_ok("blockpipe run -- %s", command), expected);
    ck_assert_str_eq(record("--inject --counts calls --interval 100us", command), expected);
}
END_TEST

START_TEST(a_region_has_its_frame_marks)
{
    use_module(_i);
    test_write_file("marks.lua", "local blockpipe = require('blockpipe')\n"
                                 "local recording = assert(blockpipe.record('" TRACE "'))\n"
                                 "for _ = 1, 3 do blockpipe.frame_begin('turn') end\n"
                                 "blockpipe.frame_end()\n"
                                 "print(recording:stop())\n");
    ck_assert_str_eq(test_run_ok("'%s' marks.lua", interpreter(_i)), "true\n");
    assert_contains(test_run_ok("blockpipe report " TRACE " --slowest 3"), "turn");
}
END_TEST

START_TEST(allocations_have_their_function)
{
    test_write_file("hoard.lua", "local kept = {}\n"
                                 "local function hoard(n)\n"
                                 "    kept[n] = string.rep('x', 10000) .. n\n"
                                 "    return #kept\n"
                                 "end\n"
                                 "for n = 1, 2000 do hoard(n) end\n");
    record("--inject --memory", test_format("'%s' hoard.lua", interpreter(_i)));
    ck_assert_uint_gt(
        json_number(report_function(test_report(TRACE), "hoard"), "total_alloc_bytes"), 12e6);
}
END_TEST

/* It comes before the session, or during it. */
START_TEST(an_allocator_of_the_programs_keeps_its_context)
{
    int release = _i % RELEASE_COUNT;
    setenv("LUA_CPATH", test_program("?.so"), 1);
    test_write_file("own.lua", "if ... == 'early' then require('own_allocator') end\n"
                               "io.stdout:setvbuf('no') print('ready')\n"
                               "for line in io.lines() do\n"
                               "    local is_intact = require('own_allocator') is_intact()\n"
                               "    kept = line:rep(1e6) print(line .. tostring(is_intact()))\n"
                               "end\n");
    test_process *lua = test_start("env BLOCKPIPE_COUNTS=%s blockpipe run -- '%s' own.lua %s",
                                   release == LUAJIT ? "blocks" : "calls", interpreter(release),
                                   _i < RELEASE_COUNT ? "early" : "late");
    test_wait_for_out(lua, "ready");
    test_process *collector = attach(lua, TRACE, "--memory");
    test_send(lua, "attached:\n");
    test_wait_for_out(lua, "attached:");
    detach(collector);
    test_send(lua, "detached:\n");
    test_close_input(lua);
    test_result result = test_finish(lua);
    ck_assert_int_eq(result.status, 0);
    ck_assert_str_eq(result.out, "ready\nattached:true\ndetached:true\n");
    ck_assert_uint_gt(
        json_number(report_function(test_report(TRACE), "main chunk"), "total_alloc_bytes"), 5e6);
}
END_TEST

START_TEST(a_state_that_waits_shows_where)
{
    test_write_file("wait.lua", "local function ask()\n"
                                "    return (io.read())\n"
                                "end\n"
                                "print('ready') io.flush()\n"
                                "print(coroutine.wrap(function() return (ask()) end)())\n");
    test_process *lua = test_start("blockpipe run -- '%s' wait.lua", interpreter(_i));
    test_wait_for_out(lua, "ready");
    wait_until((test_run_ok("blockpipe collect -p %d -d 50ms -o " TRACE, lua->pid),
                strstr(bare_stacks(), "coroutine.wrap callback;ask;io.read ")));
    test_send(lua, "answer\n");
    ck_assert_str_eq(test_finish(lua).out, "ready\nanswer\n");
}
END_TEST

/* io.popen flushes every stream, under the lock of their list. */
START_TEST(a_state_that_waits_with_a_lock_of_stdio_goes_on)
{
    test_write_file("flush.lua", "local function spawn() io.popen('true'):close() end\n"
                                 "local pipe = io.open('pipe', 'r+')\n"
                                 "pipe:write('more') print('ready') io.flush()\n"
                                 "spawn() print('done')\n");
    test_run_ok("mkfifo pipe");
    int full = open("pipe", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    char bytes[4096] = "";
    while (write(full, bytes, sizeof bytes) > 0)
        continue;
    test_process *lua = test_start("blockpipe run -- '%s' flush.lua", interpreter(_i));
    test_wait_for_out(lua, "ready");
    wait_until(strstr(test_run_ok("blockpipe stack -p %d", lua->pid), "spawn"));
    ck_assert_int_gt(read(full, bytes, sizeof bytes), 0);
    ck_assert_str_eq(test_finish(lua).out, "ready\ndone\n");
    close(full);
}
END_TEST

START_TEST(what_lua_skips_at_the_start_of_a_file_hides_no_name)
{
    const char *starts[] = {"\xEF\xBB\xBF", "# it's a comment\n"};
    for (int start = _i == 0; start < 2; start++) { /* Lua 5.1 takes no byte order mark */
        test_write_file("start.lua", test_format("%sfunction first() end\n"
                                                 "local alias = first alias()\n",
                                                 starts[start]));
        record("--inject --counts calls", test_format("'%s' start.lua", interpreter(_i)));
        ck_assert_uint_eq(calls_of(complete_report(TRACE), "first"), 1);
    }
}
END_TEST

/* Until the program is stuck, its stack is another. */
static const char *stuck_stack(const char *command, const char *way, const char *innermost)
{
    test_process *lua = test_start("%s '%s' %s", command, lua_program("stuck"), way);
    const char *stack;
    test_wait_for_out(lua, "ready");
    wait_until(
        strstr(stack = test_run_ok("blockpipe stack -p %d | tr -s ' \\n' ' ' | sed 's|/[^ ]*/||g'",
                                   lua->pid),
               innermost));
    return stack;
}

#define UNDER_THE_WAY                                                                              \
    " __index stuck.lua:30 serve stuck.lua:33 pcall [C] coroutine.wrap callback stuck.lua:42 "     \
    "coroutine.wrap [C] main chunk stuck.lua:42 "

START_TEST(a_state_that_computes_in_c_shows_where)
{
    const char *command = _i == RELEASE_COUNT
                              ? "blockpipe-lua"
                              : test_format("blockpipe run -- '%s'", interpreter(_i));
    assert_contains(stuck_stack(command, "pattern", "running string.find"),
                    "string.find [C] ways.pattern stuck.lua:6" UNDER_THE_WAY);
}
END_TEST

START_TEST(a_finalizer_that_never_ends_shows_where)
{
    assert_contains(stuck_stack(test_format("blockpipe run -- '%s'", interpreter(_i)), "finalizer",
                                "running ways.loop"),
                    "collectgarbage [C] ways.finalizer stuck.lua:39" UNDER_THE_WAY);
}
END_TEST

START_TEST(a_stuck_stack_that_is_too_deep_says_so)
{
    assert_contains(
        stuck_stack(test_format("blockpipe run -- '%s'", interpreter(_i)), "deep", "string.find"),
        "the outermost frames are missing");
}
END_TEST

START_TEST(luajit_shows_a_compiled_loop_and_a_deadlock)
{
    const char *command =
        test_format("env BLOCKPIPE_COUNTS=%s blockpipe run -- luajit", _i ? "blocks" : "none");
    assert_contains(stuck_stack(command, "lock", "ways.lock"),
                    "waiting C function [C] ways.lock stuck.lua:18" UNDER_THE_WAY);
    assert_contains(stuck_stack(command, "loop", "running ways.loop stuck.lua:11"),
                    "ways.loop stuck.lua:11" UNDER_THE_WAY);
}
END_TEST

START_TEST(long_calls_of_c_that_allocate_and_fail_survive_being_looked_at)
{
    test_process *lua = test_start("blockpipe run -- %s", running(_i, "busy_in_c", ""));
    test_wait_for_out(lua, "ready");
    wait_until((test_run_ok("blockpipe collect -p %d -d 700ms -o " TRACE, lua->pid),
                strstr(bare_stacks(), "string.gsub ")));
    test_write_file("stop", "");
    ck_assert_str_eq(test_finish(lua).out, "ready\nsurvived\n");
    ck_assert_str_eq(
        test_run("blockpipe export " TRACE
                 " -f folded | grep gsub | grep -v 'main chunk;.*wrap;.*pcall;.*descend;'")
            .out,
        "");
}
END_TEST

START_TEST(in_the_wrong_lua_it_says_which_it_needs)
{
    use_module(_i);
    for (int other = 0; other < RELEASE_COUNT; other++) {
        test_result result = test_run("'%s' -l blockpipe -e 'x = 1'", interpreter(other));
        bool fits = strcmp(versions[other], versions[_i]) == 0;
        ck_assert_int_eq(result.status, !fits);
        if (!fits)
            assert_contains(result.err, test_format("needs Lua %s", versions[_i]));
    }
}
END_TEST

static void build_application(const char *name, const char *package, const char *flags)
{
    test_run_ok("cc -pthread %s -o %s '%s' $(pkg-config --cflags --libs %s)", flags, name,
                test_source_path("tests/lua/support/application.c"), package);
    test_write_file("app.lua",
                    "function finish()\n"
                    "    for _ = 1, 7 do os.time() end\n"
                    "end\n"
                    "io.write(select(2, string.gsub(os.getenv('LD_PRELOAD'), '%.so', '')))\n");
}

START_TEST(a_linked_application_gets_the_best_that_its_lua_allows)
{
    static const char *const packages[] = {"lua5.1", "lua5.2", "lua5.3", "lua5.4", "luajit"};
    build_application("app", packages[_i], "");
    ck_assert_str_eq(record("--inject --counts blocks", "./app app.lua 2 3"), "111111");
    const cJSON *report = complete_report(TRACE);
    ck_assert_uint_eq(calls_of(report, "finish"), 6);
    ck_assert(cJSON_IsArray(json_member(report_function(report, "finish"), "blocks")) == (_i >= 3));
    assert_contains(bare_stacks(), "[host]");
}
END_TEST

START_TEST(two_luas_that_plugins_keep_to_themselves_are_left_alone)
{
    build_application("old.so", "lua5.1", "-shared -fPIC");
    build_application("new.so", "lua5.3", "-shared -fPIC");
    test_write_file("host.c",
                    "#include <dlfcn.h>\n"
                    "static int run(const char *path, char **arguments) {\n"
                    "    int (*start)(int, char **) = dlsym(dlopen(path, RTLD_NOW), \"main\");\n"
                    "    return start(4, arguments);\n"
                    "}\n"
                    "int main(int count, char **arguments) {\n"
                    "    return run(\"./old.so\", arguments) + run(\"./new.so\", arguments);\n"
                    "}\n");
    ck_assert_str_eq(test_run_ok("cc -o host host.c && blockpipe run -- ./host app.lua 1 2"),
                     "1111");
}
END_TEST

START_TEST(busted_labels_each_test)
{
    test_write_file("sign.lua", "return function(n)\n"
                                "    if n < 0 then\n"
                                "        return -1\n"
                                "    end\n"
                                "    return 1\n"
                                "end\n");
    test_write_file("sign_spec.lua",
                    "local sign = require('sign')\n"
                    "describe('sign', function()\n"
                    "    it('knows debts', function() assert.equal(-1, sign(-2)) end)\n"
                    "    it('knows assets', function() assert.equal(1, sign(2)) end)\n"
                    "end)\n");
    static const char *const helpers[] = {"", "--helper=own.lua", "--helper=blockpipe.busted"};
    test_write_file("own.lua", "return true\n");
    test_run_ok("blockpipe coverage --by-test -o " TRACE " -- %s /usr/bin/busted %s sign_spec.lua",
                _i % 2 ? "luajit" : "lua5.4", helpers[_i / 2]);
    const char *tests = test_run_ok("blockpipe coverage " TRACE " --tests-of sign.lua:3");
    assert_contains(tests, "sign knows debts");
    assert_lacks(tests, "assets");
}
END_TEST

Suite *test_suite(void)
{
    for (int release = 0; release < RELEASE_COUNT; release++)
        test_require(interpreter(release)[0] == '/'
                         ? test_file_exists(interpreter(release))
                         : test_file_exists(test_format("/usr/bin/%s", interpreter(release))),
                     "one of Lua's releases is not installed");
    test_require_program("busted");
    Suite *suite = suite_create("lua.releases");
    TCase *module = test_case(suite, "module");
    tcase_add_loop_test(module, samples_have_names_and_lines_through_coroutines, 0, RELEASE_COUNT);
    tcase_add_loop_test(module, calls_are_counted_on_request, 0, RELEASE_COUNT);
    tcase_add_loop_test(module, programs_print_what_they_print_without_it, 0, RELEASE_COUNT);
    tcase_add_loop_test(module, a_region_has_its_frame_marks, 0, RELEASE_COUNT);
    tcase_add_loop_test(module, allocations_have_their_function, 0, RELEASE_COUNT);
    tcase_add_loop_test(module, an_allocator_of_the_programs_keeps_its_context, 0,
                        2 * RELEASE_COUNT);
    tcase_add_loop_test(module, a_state_that_waits_shows_where, 0, RELEASE_COUNT);
    tcase_add_loop_test(module, a_state_that_waits_with_a_lock_of_stdio_goes_on, 0, RELEASE_COUNT);
    tcase_add_loop_test(module, what_lua_skips_at_the_start_of_a_file_hides_no_name, 0,
                        RELEASE_COUNT);
    tcase_add_loop_test(module, in_the_wrong_lua_it_says_which_it_needs, 0, LUAJIT);
    TCase *stuck = test_case(suite, "stuck");
    tcase_add_loop_test(stuck, a_state_that_computes_in_c_shows_where, 0, RELEASE_COUNT + 1);
    tcase_add_loop_test(stuck, a_finalizer_that_never_ends_shows_where, 0, LUAJIT);
    tcase_add_loop_test(stuck, a_stuck_stack_that_is_too_deep_says_so, LUAJIT - 1, RELEASE_COUNT);
    tcase_add_loop_test(stuck, luajit_shows_a_compiled_loop_and_a_deadlock, 0, 2);
    tcase_add_loop_test(stuck, long_calls_of_c_that_allocate_and_fail_survive_being_looked_at, 0,
                        RELEASE_COUNT);
    TCase *inject = test_case(suite, "inject");
    tcase_add_loop_test(inject, a_linked_application_gets_the_best_that_its_lua_allows, 0, 5);
    tcase_add_test(inject, two_luas_that_plugins_keep_to_themselves_are_left_alone);
    tcase_add_loop_test(test_case(suite, "busted"), busted_labels_each_test, 0, 6);
    return suite;
}
