/* Frames that stop in the middle of a block, in LuaJIT and in Lua 5.4: for good, or while a session
 * or a label changes. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "support/lua_test.h"

#define LUAJIT "env BLOCKPIPE_COUNTS=blocks luajit -l blockpipe"

enum { INTERPRETING, COMPILING, LUA_5_4, LUA_COUNT };

static const char *const modes[] = {"blocks", "covered"};

static const char *lua(int which)
{
    static const char *const commands[] = {LUAJIT " -joff", LUAJIT " -Ohotloop=3,hotexit=2",
                                           "blockpipe-lua"};
    setenv("LUA_CPATH",
           test_format("%s;%s;;", test_program("?.so"), test_build_path("lib/lua/5.1/?.so")), 1);
    return commands[which];
}

static const char *lcov(const char *trace)
{
    return test_run_ok("blockpipe export %s -f lcov", trace);
}

static bool is_approximate(const char *function)
{
    return cJSON_IsTrue(json_member(report_function(test_report(TRACE), function), "approximate"));
}

/* `records` are what a program that counts its own lines has printed. */
static void assert_exact(const char *records, const char *function)
{
    const char *found = lcov(TRACE);
    int lines = 0;
    for (const char *end; (end = strchr(records, '\n')); records = end + 1, lines++)
        assert_contains(found, test_format("\n%.*s\n", (int)(end - records), records));
    ck_assert_int_ge(lines, 10);
    ck_assert(cJSON_IsTrue(json_member(test_report(TRACE), "complete")));
    ck_assert(!is_approximate(function));
}

START_TEST(frames_that_stay_in_a_metamethod_count_as_far_as_they_came)
{
    static const char *const endings[] = {"return", "exit", "close", "exit_in_c"};
    const char *command = test_format("%s '%s' %s", lua(_i % LUA_COUNT), lua_program("abandoned"),
                                      endings[_i / LUA_COUNT]);
    assert_exact(record("--counts blocks", command), "victim");
    assert_exact(record("--counts blocks --memory", command), "victim");
}
END_TEST

static void wait_until_asleep(const test_process *process)
{
    wait_until(strstr(test_read_file(test_format("/proc/%d/stat", process->pid), NULL), ") S "));
}

START_TEST(so_they_do_in_a_state_that_sleeps_through_the_stop)
{
    test_process *console = start_console(lua(_i));
    test_process *collector = attach(console, TRACE, "--counts blocks");
    test_send(console, test_format("loadfile('%s')('wait')\n", lua_program("abandoned")));
    const char *records = strstr(test_wait_for_out(console, "DA:55,"), "DA:");
    wait_until_asleep(console);
    detach(collector);
    assert_exact(records, "victim");
}
END_TEST

START_TEST(so_they_do_in_a_process_that_is_terminated)
{
    test_process *program = test_start("env BLOCKPIPE_OUTPUT=" TRACE " %s '%s' wait", lua(_i),
                                       lua_program("abandoned"));
    const char *records = test_wait_for_out(program, "DA:55,");
    wait_until_asleep(program);
    kill(program->pid, SIGTERM);
    test_finish(program);
    assert_exact(records, "victim");
}
END_TEST

START_TEST(overflows_finalizers_and_failed_allocations_end_frames_where_they_were)
{
    assert_exact(
        record("--counts blocks", test_format("%s '%s'", lua(_i), lua_program("jit_interrupted"))),
        "allocates");
}
END_TEST

static long line_count(const char *records, int line)
{
    return strtol(strchr(strstr(records, test_format("\nDA:%d,", line)), ',') + 1, NULL, 10);
}

/* A line has begun once the hook is called before it, so it may not have stored its sum yet. */
START_TEST(a_hook_may_end_a_frame_before_any_instruction)
{
    static const int lines[] = {7, 9, 11};
    long stored = 0;
    for (int steps = 1; stored == 0; steps++) {
        char *next = record("--counts blocks",
                            test_format("%s '%s' %s %d", lua(INTERPRETING),
                                        lua_program("jit_hooked"), _i ? "yield" : "error", steps));
        const char *records = lcov(TRACE);
        ck_assert_uint_eq(calls_of(test_report(TRACE), "victim"), 3);
        for (size_t index = 0; index < BP_COUNT_OF(lines); index++) {
            long may_begin = index == 0 ? 3 : stored, count = line_count(records, lines[index]);
            stored = strtol(next, &next, 10);
            ck_assert_msg(count == stored || count == may_begin, "line %d counts %ld at step %d",
                          lines[index], count, steps);
        }
    }
}
END_TEST

/* Whether it comes in compiled code is a matter of chance. */
START_TEST(an_overflow_with_the_compiler_on_is_exact_or_marked)
{
    test_write_file("main.lua", "local depth = 0\n"
                                "local function overflows(n)\n"
                                "    depth = depth + 1\n"
                                "    if n < 0 then return 0 end\n"
                                "    return 1 + overflows(n + 1)\n"
                                "end\n"
                                "for _ = 1, 10 do pcall(overflows, 1) end print(depth)\n");
    uint64_t depth =
        strtoull(record("--counts blocks", test_format("%s main.lua", lua(COMPILING))), NULL, 10);
    ck_assert(calls_of(test_report(TRACE), "overflows") == depth || is_approximate("overflows"));
    record("--counts covered", test_format("%s main.lua", lua(COMPILING)));
    ck_assert(!is_approximate("overflows"));
}
END_TEST

START_TEST(what_cannot_be_followed_is_marked)
{
    static const char *const mishaps[] = {
        "pcall(victim, setmetatable({}, { __index = native.throw }))",
        "native.restore_allocator() coroutine.wrap(victim)({}) collectgarbage()",
        ("local made = {} pcall(function() for n = 1, 1000 do made = { made } "
         "if n == 1 then native.fail_allocation(500) end end end) native.fail_allocation(0)")};
    test_write_file("main.lua",
                    test_format("local native = require('jit_native')\n"
                                "local function victim(trap) if trap.field then return end end\n"
                                "require('blockpipe').record('" TRACE "', { counts = 'blocks' })\n"
                                "victim({}) %s\n",
                                mishaps[_i]));
    test_run_ok("%s main.lua", lua(COMPILING));
    ck_assert(is_approximate("victim"));
}
END_TEST

static void write_waiter(const char *rest)
{
    test_write_file("main.lua",
                    test_format("local trap = setmetatable({}, { __index = coroutine.yield })\n"
                                "local function waiter(n)\n"
                                "    n = n + 1\n"
                                "    n = trap[n]\n"
                                "    n = n + 1\n"
                                "    if n > 0 then\n"
                                "        n = trap[n]\n"
                                "        n = n + 1\n"
                                "    end\n"
                                "end\n"
                                "local function start() local task = coroutine.wrap(waiter) "
                                "task(1) return task end\n"
                                "local blockpipe = require('blockpipe')\n%s\n",
                                rest));
}

/* Those of the waiter's body. */
static const char *counts_in(const char *trace)
{
    return test_run_ok(
        "blockpipe export %s -f lcov | awk -F '[:,]' '$1 == \"DA\" { count[$2] = $3 } "
        "END { for (line = 3; line <= 8; line++) printf \"%%d\", count[line] }'",
        trace);
}

START_TEST(passes_that_all_still_wait_cover_no_later_line)
{
    write_waiter("local tasks = {} for n = 1, 5 do tasks[n] = start() tasks[n](1) end");
    record("--counts covered", test_format("%s main.lua", lua(_i)));
    ck_assert_str_eq(counts_in(TRACE), "111110");
}
END_TEST

START_TEST(a_coroutine_may_die_after_collections_that_freed_nothing)
{
    write_waiter(test_format("blockpipe.record('" TRACE "') local task = start()\n"
                             "for _ = 1, %d do collectgarbage() end\n"
                             "task = nil collectgarbage()\n"
                             "for size = 1, 2000 do _G[size] = ('x'):rep(size %% 500) .. size end",
                             _i));
    test_run_ok("%s main.lua", lua(INTERPRETING));
    ck_assert_str_eq(counts_in(TRACE), "110000");
}
END_TEST

START_TEST(among_too_many_coroutines_to_search_they_are_marked)
{
    write_waiter("local idle = {} for n = 1, 5000 do idle[n] = coroutine.create(print) end\n"
                 "local tasks = {} for n = 1, 5 do tasks[n] = start() tasks[n](1) end");
    record("--counts covered", test_format("%s main.lua", lua(COMPILING)));
    ck_assert(is_approximate("waiter") && !is_approximate("start"));
}
END_TEST

START_TEST(each_session_has_its_part_of_a_frame_that_waits)
{
    bool parts_cover = _i / LUA_COUNT % 2, whole_covers = _i / LUA_COUNT / 2;
    write_waiter(test_format(
        "local function record(name) return blockpipe.record(name, { counts = '%s' }) end\n"
        "local early, whole = start(), blockpipe.record('whole', { counts = '%s' })\n"
        "local first = record('first') local late = start() first:stop()\n"
        "local second = record('second') early(1) late(1) second:stop()\n"
        "local third = record('third') early(1) third:stop() os.exit(0, true)",
        modes[parts_cover], modes[whole_covers]));
    test_run_ok("%s main.lua", lua(_i % LUA_COUNT));
    ck_assert_str_eq(counts_in("first"), "110000");
    ck_assert_str_eq(counts_in("second"), parts_cover ? "001110" : "002220");
    ck_assert_str_eq(counts_in("third"), "000001");
    ck_assert_str_eq(counts_in("whole"), whole_covers ? "111111" : "112221");
}
END_TEST

START_TEST(a_session_does_not_get_the_start_of_a_frame_that_another_has_counted)
{
    write_waiter("local first = blockpipe.record('first') local task = start()\n"
                 "local second = blockpipe.record('second') task(1) second:stop() first:stop()");
    test_run_ok("%s main.lua", lua(_i));
    ck_assert_str_eq(counts_in("first"), "111110");
    ck_assert_str_eq(counts_in("second"), "001110");
    ck_assert_uint_eq(calls_of(test_report("first"), "waiter"), 1);
    ck_assert_uint_eq(calls_of(test_report("second"), "waiter"), 0);
}
END_TEST

/* The first session goes on, stops while the state still sleeps, or has lost its tool. */
START_TEST(nor_does_one_that_starts_while_the_state_sleeps)
{
    enum { GOES_ON, STOPS, IS_KILLED };
    int fate = _i / LUA_COUNT;
    write_waiter("io.stdout:setvbuf('no') print('ready') io.read()\n"
                 "local task = start() print('started') io.read()\n"
                 "task(1) print('resumed') io.read()");
    test_process *program = test_start("%s main.lua", lua(_i % LUA_COUNT));
    test_wait_for_out(program, "ready");
    test_process *first = attach(program, "first", "--counts blocks");
    test_send(program, "\n");
    test_wait_for_out(program, "started");
    wait_until_asleep(program);
    if (fate == IS_KILLED) {
        kill(first->pid, SIGKILL);
        test_finish(first);
    }
    test_process *second = attach(program, "second", "--counts blocks");
    if (fate == STOPS)
        detach(first);
    test_send(program, "\n");
    test_wait_for_out(program, "resumed");
    wait_until_asleep(program);
    detach(second);
    ck_assert_str_eq(counts_in("second"), "001110");
    ck_assert_uint_eq(calls_of(complete_report("second"), "waiter"), 0);
    if (fate == GOES_ON)
        detach(first);
    if (fate != IS_KILLED)
        ck_assert_str_eq(counts_in("first"), fate == STOPS ? "110000" : "111110");
}
END_TEST

static const char *tests_of(int line)
{
    return test_run_ok("blockpipe coverage " TRACE " --tests-of main.lua:%d | sort | xargs", line);
}

START_TEST(each_line_goes_to_the_label_under_which_it_ran)
{
    write_waiter("blockpipe.label('one')\n"
                 "local task = start()\n"
                 "blockpipe.label('idle')\n"
                 "blockpipe.label('two')\n"
                 "task(1)\n"
                 "blockpipe.label('three')\n"
                 "task(1)");
    record(test_format("--counts %s", modes[_i / LUA_COUNT]),
           test_format("%s main.lua", lua(_i % LUA_COUNT)));
    static const char *const labels[] = {
        [3] = "one",  [4] = "one",  [5] = "two",   [6] = "two",  [7] = "two",  [8] = "three",
        [14] = "one", [15] = "one", [16] = "idle", [17] = "two", [18] = "two", [19] = "three"};
    for (int line = 0; line < (int)BP_COUNT_OF(labels); line++) {
        if (labels[line])
            ck_assert_str_eq(test_format("%d %s", line, tests_of(line)),
                             test_format("%d %s\n", line, labels[line]));
    }
    ck_assert_str_eq(counts_in(TRACE), "111111");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("luajit");
    test_require(test_file_exists(test_program("jit_native.so")), "Lua 5.1's headers are missing");
    Suite *suite = suite_create("lua.frames");
    TCase *ended = test_case(suite, "ended");
    /* Lua 5.4 has no FFI for the last ending. */
    tcase_add_loop_test(ended, frames_that_stay_in_a_metamethod_count_as_far_as_they_came, 0,
                        4 * LUA_COUNT - 1);
    tcase_add_loop_test(ended, so_they_do_in_a_state_that_sleeps_through_the_stop, 0, LUA_COUNT);
    tcase_add_loop_test(ended, so_they_do_in_a_process_that_is_terminated, 0, LUA_COUNT);
    tcase_add_loop_test(ended, passes_that_all_still_wait_cover_no_later_line, 0, LUA_COUNT);
    tcase_add_loop_test(ended, a_coroutine_may_die_after_collections_that_freed_nothing, 10, 12);
    tcase_add_test(ended, among_too_many_coroutines_to_search_they_are_marked);
    TCase *interrupted = test_case(suite, "interrupted");
    tcase_add_loop_test(interrupted,
                        overflows_finalizers_and_failed_allocations_end_frames_where_they_were,
                        INTERPRETING, COMPILING + 1);
    tcase_add_loop_test(interrupted, a_hook_may_end_a_frame_before_any_instruction, 0, 2);
    tcase_add_test(interrupted, an_overflow_with_the_compiler_on_is_exact_or_marked);
    tcase_add_loop_test(interrupted, what_cannot_be_followed_is_marked, 0, 3);
    TCase *changes = test_case(suite, "changes");
    tcase_add_loop_test(changes, each_session_has_its_part_of_a_frame_that_waits, 0, 4 * LUA_COUNT);
    tcase_add_loop_test(changes,
                        a_session_does_not_get_the_start_of_a_frame_that_another_has_counted, 0,
                        LUA_COUNT);
    tcase_add_loop_test(changes, nor_does_one_that_starts_while_the_state_sleeps, 0, 3 * LUA_COUNT);
    tcase_add_loop_test(changes, each_line_goes_to_the_label_under_which_it_ran, 0, 2 * LUA_COUNT);
    return suite;
}
