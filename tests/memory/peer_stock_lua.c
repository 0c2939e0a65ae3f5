/* The module in Luas that we did not build. */
#include <stdlib.h>
#include <string.h>

#include "tests/memory/checks.h"

enum { SYSTEM_5_4, LATEST_5_4, SYSTEM_5_3 };

static const char *stock_lua(int which)
{
    const char *path = which == LATEST_5_4   ? test_deps_path("lua5.4.8/bin/lua")
                       : which == SYSTEM_5_4 ? "lua5.4"
                                             : "lua5.3";
    return test_format("env LUA_CPATH='%s/5.%d/?.so;;' '%s' -l blockpipe",
                       test_build_path("lib/lua"), which == SYSTEM_5_3 ? 3 : 4, path);
}

START_TEST(known_amounts_are_estimated_within_a_tenth)
{
    check_known_amounts(program(stock_lua(_i), "known.lua"));
}
END_TEST

static double percent_on_line(const char *text)
{
    return strtod(
        test_run(
            "blockpipe annotate trace make --measure alloc_bytes | grep '%s' | grep -o '[0-9.]*%%'",
            text)
            .out,
        NULL);
}

/* Stock Lua does not save its position for these. */
START_TEST(a_constructor_s_bytes_go_to_its_own_line)
{
    test_write_file("lines.lua", "local function make(count)\n"
                                 "  for i = 1, count do\n"
                                 "    local length = #type(i)\n"
                                 "    local short = { length }\n"
                                 "    if not short then break end\n"
                                 "    local long = { i, i, i, i, i, i, i, i, i, i, short }\n"
                                 "  end\n"
                                 "end\n"
                                 "make(1e6)\n");
    test_run_ok("blockpipe collect --memory -o trace -- %s lines.lua", stock_lua(_i));
    ck_assert_double_eq_tol(percent_on_line("local short"), 100.0 * 72 / 304, 4);
    ck_assert_double_eq_tol(percent_on_line("local long"), 100.0 * 232 / 304, 4);
}
END_TEST

START_TEST(a_snapshot_adds_up_to_lua_s_own_count)
{
    test_process *lua = start_ready(test_format("%s 100", program(stock_lua(_i), "objects.lua")));
    wait_until(strchr(test_read_file("count", NULL), '\n'));
    cJSON *heap = heap_json(test_format("-p %d", lua->pid));
    /* The hook may take a frame of its own. */
    ck_assert_double_eq_tol(json_member(heap, "bytes")->valuedouble,
                            test_json(test_read_file("count", NULL))->valuedouble, 65);
    ck_assert_uint_eq(type_number(heap, "Account", "objects"), 3000);
}
END_TEST

START_TEST(a_state_that_waits_for_input_is_listed_meanwhile)
{
    test_process *lua =
        start_ready(test_format("%s -e 'local held = {} for i = 1, 500 do held[i] = "
                                "setmetatable({}, {__name = \"Held\"}) end "
                                "print\"ready\" io.flush() print(io.read(), #held)'",
                                stock_lua(_i)));
    for (int round = 0; round < 2; round++)
        ck_assert_str_eq(fields_to(test_format("-p %d", lua->pid), "Held"), "main thread.held.?");
    test_send(lua, "woken\n");
    assert_contains(test_finish(lua).out, "woken\t500");
}
END_TEST

START_TEST(the_garbage_of_a_state_that_waits_is_not_live)
{
    test_write_file("idle.lua",
                    "local function leak() kept = {} for i = 1, 5e4 do kept[i] = {i} end end\n"
                    "local function churn() for i = 1, 2e5 do local _ = {i} end end\n"
                    "collectgarbage('stop') print('ready') io.flush() io.read()\n"
                    "leak() churn() print('idle') io.flush() print(io.read())\n");
    test_process *lua =
        start_ready(test_format("%s idle.lua", _i ? "blockpipe-lua" : stock_lua(SYSTEM_5_4)));
    test_process *collector = start_collect(test_format("--memory -p %d -o trace", lua->pid));
    test_send(lua, "\n");
    test_wait_for_out(lua, "idle");
    detach(collector);
    const cJSON *report = complete_report("trace");
    ck_assert_uint_gt(json_number(report_function(report, "churn"), "self_alloc_bytes"), 1e7);
    ck_assert_uint_eq(json_number(report_function(report, "churn"), "self_live_bytes"), 0);
    ck_assert_uint_gt(json_number(report_function(report, "leak"), "self_live_bytes"), 2e6);
    test_send(lua, "woken\n");
    assert_contains(test_finish(lua).out, "woken");
}
END_TEST

START_TEST(a_leak_in_a_server_is_found)
{
    check_planted_leak(program(_i ? "blockpipe-lua" : stock_lua(SYSTEM_5_4), "server.lua"), "Visit",
                       "main thread.shop.visits.?");
}
END_TEST

START_TEST(it_survives_being_switched_200_times_under_load)
{
    test_process *lua =
        start_ready(program(_i ? "blockpipe-lua" : stock_lua(LATEST_5_4), "churn.lua"));
    switch_often(lua, 200);
    test_run_ok("blockpipe collect --memory -p %d -d 1s -o long", lua->pid);
    test_write_file("stop", "");
    assert_contains(test_finish(lua).out, "survived");
    ck_assert_uint_gt(
        json_number(report_function(complete_report("long"), "round"), "total_alloc_bytes"), 0);
}
END_TEST

static const cJSON *frame_named(const cJSON *report, const char *name)
{
    const cJSON *frame = json_member(report, "slowest_frames")->child;
    while (frame && strcmp(json_text(frame, "name"), name) != 0)
        frame = frame->next;
    ck_assert_ptr_nonnull(frame);
    return frame;
}

/* A pause is seen only from its first sample on, which comes late on a busy machine. */
static bool pauses_match_own_clock(const char *command)
{
    double own_ns = strtod(test_run_ok("%s", command), NULL);
    const cJSON *report = test_json(test_run_ok("blockpipe report trace --slowest 2 --json"));
    double paused_ns = json_member(frame_named(report, "collect"), "paused_ns")->valuedouble;
    ck_assert_uint_eq(json_number(frame_named(report, "compute"), "paused_ns"), 0);
    ck_assert_double_le(paused_ns, own_ns * 1.1);
    return paused_ns > own_ns * 0.85;
}

START_TEST(pauses_agree_with_the_program_s_own_clock)
{
    const char *lua = _i == 4 ? "luajit" : _i / 2 ? test_deps_path("lua5.4.8/bin/lua") : "lua5.4";
    const char *command =
        test_format("env LUA_CPATH='%s/?.so;%s/5.%d/?.so' '%s'", test_build_path("tests/bin"),
                    test_build_path("lib/lua"), _i == 4 ? 1 : 4, lua);
    wait_until(pauses_match_own_clock(test_format("%s %s", program(command, "stalls.lua"),
                                                  _i % 2 ? "incremental" : "generational")));
}
END_TEST

/* The program computes after each of the smallest steps of a cycle. A step that a sample finds
 * counts as a whole interval, which reaches back into the frame before it. */
START_TEST(a_collector_that_rests_between_steps_makes_no_pause)
{
    test_write_file("rest.lua", "local blockpipe = require('blockpipe')\n"
                                "collectgarbage('incremental', 200, 1, 1) collectgarbage()\n"
                                "local recording = assert(blockpipe.record('trace'))\n"
                                "repeat\n"
                                "    local has_ended = collectgarbage('step', 0)\n"
                                "    blockpipe.frame_begin('compute')\n"
                                "    local deadline = os.clock() + 0.004\n"
                                "    while os.clock() < deadline do end\n"
                                "    blockpipe.frame_end()\n"
                                "until has_ended\n"
                                "assert(recording:stop())\n");
    test_run_ok("%s rest.lua", stock_lua(_i));
    const cJSON *frames = json_member(
        test_json(test_run_ok("blockpipe report trace --slowest 1000 --json")), "slowest_frames");
    ck_assert_int_gt(cJSON_GetArraySize(frames), 10);
    for (const cJSON *frame = frames->child; frame; frame = frame->next) /* null without any */
        ck_assert_double_lt(json_member(frame, "paused_ns")->valuedouble, 1.5e6);
}
END_TEST

START_TEST(another_release_says_that_it_cannot_list_its_heap)
{
    test_process *lua = start_ready(
        test_format("%s -e 'print\"ready\" io.flush() while true do end'", stock_lua(SYSTEM_5_3)));
    assert_one_line_error(test_run("blockpipe heap -p %d", lua->pid), 1, "cannot list its heap");
    assert_one_line_error(test_run("blockpipe heap -- %s -e 'x = 1'", stock_lua(SYSTEM_5_3)), 1,
                          "cannot list its heap");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("lua5.3");
    test_require_program("luajit");
    test_require(test_file_exists(test_deps_path("lua5.4.8")), "run scripts/peers/memory.sh");
    Suite *suite = suite_create("memory.stock_lua");
    TCase *tests = test_case(suite, "allocations");
    tcase_add_loop_test(tests, known_amounts_are_estimated_within_a_tenth, 0, SYSTEM_5_3);
    tcase_add_loop_test(tests, a_constructor_s_bytes_go_to_its_own_line, 0, SYSTEM_5_3);
    tcase_add_loop_test(tests, the_garbage_of_a_state_that_waits_is_not_live, 0, 2);
    tcase_add_loop_test(tests, a_leak_in_a_server_is_found, 0, 2);
    tcase_add_loop_test(test_case(suite, "switches"),
                        it_survives_being_switched_200_times_under_load, 0, 2);
    tests = test_case(suite, "pauses");
    tcase_add_loop_test(tests, pauses_agree_with_the_program_s_own_clock, 0, 5);
    tcase_add_loop_test(tests, a_collector_that_rests_between_steps_makes_no_pause, 0, SYSTEM_5_3);
    tests = test_case(suite, "heap");
    tcase_add_loop_test(tests, a_snapshot_adds_up_to_lua_s_own_count, 0, SYSTEM_5_3);
    tcase_add_loop_test(tests, a_state_that_waits_for_input_is_listed_meanwhile, 0, SYSTEM_5_3);
    tcase_add_test(tests, another_release_says_that_it_cannot_list_its_heap);
    return suite;
}
