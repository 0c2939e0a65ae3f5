#include <stdlib.h>

#include "tests/memory/checks.h"

START_TEST(known_amounts_are_estimated_within_a_tenth)
{
    check_known_amounts(program("blockpipe-lua", "known.lua"));
    const char *lines =
        test_run_ok("blockpipe annotate known small --measure alloc_bytes | grep '{ i }'");
    assert_contains(lines, "%");
}
END_TEST

/* Some are in the middle of a sweep, when dead objects point to freed ones. */
static const int collector_steps[] = {0, 3, 30, 100, 300};

START_TEST(a_snapshot_adds_up_to_lua_s_own_count)
{
    test_process *lua = start_ready(
        test_format("%s %d", program("blockpipe-lua", "objects.lua"), collector_steps[_i]));
    wait_until(strchr(test_read_file("count", NULL), '\n'));
    cJSON *heap = heap_json(test_format("-p %d", lua->pid));
    /* Writing the count made nothing. */
    ck_assert_double_eq(json_member(heap, "bytes")->valuedouble,
                        test_json(test_read_file("count", NULL))->valuedouble);
    ck_assert_uint_eq(json_number(heap_json(test_format("-p %d", lua->pid)), "objects"),
                      json_number(heap, "objects"));
}
END_TEST

START_TEST(tables_are_named_and_traced_to_their_holders)
{
    test_process *lua = start_ready(test_format("%s 0", program("blockpipe-lua", "objects.lua")));
    cJSON *heap = heap_json(test_format("-p %d -o heap", lua->pid));
    const char *names[] = {"Account", "Point", "Note", "table history", "table sessions[]"};
    for (size_t index = 0; index < BP_COUNT_OF(names); index++)
        ck_assert_uint_eq(type_number(heap, names[index], "objects"), 3000);
    ck_assert_ptr_null(find_type(heap, "Dropped"));
    ck_assert_uint_lt(type_number(heap, "table weak_values", "retained_bytes"),
                      type_number(heap, "table weak_values", "bytes") + 200);
    ck_assert_str_eq(fields_to("heap", "Account"), "_G.bank.accounts.?");
    ck_assert_str_eq(fields_to("heap", "Note"), "_G.bank.accounts.?.(its value in a weak table)");
    ck_assert_str_eq(fields_to("heap", "Secret"), "_G.bank.threads.?.(upvalue).secret");
    assert_contains(fields_to("heap", "Point"), "main thread.sessions.user");
}
END_TEST

START_TEST(a_launched_program_is_listed_at_its_end)
{
    test_write_file("end.lua", "local held = {} for i = 1, 500 do "
                               "held[i] = setmetatable({}, {__name = 'Held'}) end "
                               "print('noise') if arg[1] then os.exit(0) end");
    const char *commands[] = {"-- blockpipe-lua end.lua", "-- blockpipe-lua end.lua exit",
                              "-d 500ms -- blockpipe-lua -e 'dofile\"end.lua\"' -e "
                              "'all = {} for i = 1, 500 do all[i] = setmetatable({}, "
                              "{__name = \"Held\"}) end while true do end'"};
    ck_assert_uint_eq(type_number(heap_json(commands[_i]), "Held", "objects"), 500);
}
END_TEST

START_TEST(a_snapshot_that_meets_its_limit_says_so)
{
    test_process *lua = start_ready("blockpipe-lua -e 'all = {} for i = 1, 1e6 do all[i] = {} end "
                                    "io.write(\"ready\"):flush() while true do end'");
    test_result cut = test_run("blockpipe heap -p %d --buffersize 1", lua->pid);
    assert_contains(test_format("%s%s", cut.out, cut.err), "did not fit into the session's buffer");
    ck_assert_uint_gt(json_number(heap_json(test_format("-p %d", lua->pid)), "objects"), 1000000);
}
END_TEST

START_TEST(what_the_main_chunk_left_on_its_stack_names_nothing)
{
    test_write_file("end.lua", "keep = {} for i = 1, 500 do keep[i] = {i} end\n");
    ck_assert_uint_eq(type_number(heap_json("-- blockpipe-lua end.lua"), "table keep[]", "objects"),
                      500);
}
END_TEST

START_TEST(what_a_running_function_holds_keeps_its_name)
{
    test_write_file("end.lua", "shop = {orders = {}} local mine = shop.orders\n"
                               "for i = 1, 500 do mine[i] = {} end os.exit(0)\n");
    ck_assert_uint_eq(
        type_number(heap_json("-- blockpipe-lua end.lua"), "table orders[]", "objects"), 500);
}
END_TEST

START_TEST(a_path_takes_a_nameless_slot_only_if_there_is_no_other)
{
    test_write_file("end.lua", "local function new(name) return setmetatable({}, {__name = name}) "
                               "end shop = {orders = {new('Order')}}\n"
                               "print(shop.orders, new('Loose'), os.exit(0))\n");
    heap_json("-o heap -- blockpipe-lua end.lua");
    ck_assert_str_eq(fields_to("heap", "Order"), "_G.shop.orders.?");
    ck_assert_str_eq(fields_to("heap", "Loose"), "main thread.(temporary)");
}
END_TEST

START_TEST(a_state_that_waits_for_input_is_listed_meanwhile)
{
    test_process *lua = start_ready("blockpipe-lua -e 'local held = {} for i = 1, 500 do held[i] = "
                                    "setmetatable({}, {__name = \"Held\"}) end "
                                    "print\"ready\" io.flush() print(io.read(), #held)'");
    wait_until(strstr(test_read_file(test_format("/proc/%d/stat", lua->pid), NULL), ") S "));
    ck_assert_str_eq(fields_to(test_format("-p %d", lua->pid), "Held"), "main thread.held.?");
    test_send(lua, "woken\n");
    assert_contains(test_finish(lua).out, "woken\t500");
}
END_TEST

START_TEST(a_blocked_state_that_cannot_be_held_says_why_it_gives_no_snapshot)
{
    test_process *lua = start_ready(
        "env --block-signal=URG blockpipe-lua -e 'io.write(\"ready\"):flush() io.read()'");
    wait_until(strstr(test_read_file(test_format("/proc/%d/stat", lua->pid), NULL), ") S "));
    assert_one_line_error(test_run("blockpipe heap -p %d -d 1ms", lua->pid), 1, "it is blocked");
}
END_TEST

START_TEST(the_collector_s_time_is_reported_as_pauses)
{
    test_write_file("frames.lua", "local blockpipe, all = require 'blockpipe', {}\n"
                                  "collectgarbage('stop') for i = 1, 3e5 do all[i] = {} end\n"
                                  "blockpipe.frame_begin('stalls')\n"
                                  "for _ = 1, 5 do collectgarbage() end\n"
                                  "blockpipe.frame_end()\n");
    test_run_ok("blockpipe collect -o trace -- blockpipe-lua frames.lua");
    cJSON *report = test_json(test_run_ok("blockpipe report trace --slowest 1 --json"));
    cJSON *frame = cJSON_GetArrayItem(json_member(report, "slowest_frames"), 0);
    ck_assert_uint_ge(json_number(report, "pause_count"), 5);
    ck_assert_uint_le(json_number(frame, "paused_ns"), json_number(frame, "duration_ns"));
    ck_assert_uint_gt(json_number(frame, "paused_ns"), json_number(frame, "duration_ns") / 2);
}
END_TEST

START_TEST(it_survives_being_switched_under_load)
{
    setenv("ASAN_OPTIONS", "allocator_may_return_null=1", 1);
    test_process *lua = start_ready(program("blockpipe-lua", "churn.lua"));
    switch_often(lua, 20);
    test_write_file("stop", "");
    assert_contains(test_finish(lua).out, "survived");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("memory.lua");
    TCase *tests = test_case(suite, "allocations");
    tcase_add_test(tests, known_amounts_are_estimated_within_a_tenth);
    tcase_add_test(tests, the_collector_s_time_is_reported_as_pauses);
    tcase_add_test(tests, it_survives_being_switched_under_load);
    tests = test_case(suite, "heap");
    tcase_add_loop_test(tests, a_snapshot_adds_up_to_lua_s_own_count, 0,
                        BP_COUNT_OF(collector_steps));
    tcase_add_test(tests, tables_are_named_and_traced_to_their_holders);
    tcase_add_loop_test(tests, a_launched_program_is_listed_at_its_end, 0, 3);
    tcase_add_test(tests, a_snapshot_that_meets_its_limit_says_so);
    tcase_add_test(tests, what_the_main_chunk_left_on_its_stack_names_nothing);
    tcase_add_test(tests, what_a_running_function_holds_keeps_its_name);
    tcase_add_test(tests, a_path_takes_a_nameless_slot_only_if_there_is_no_other);
    tcase_add_test(tests, a_state_that_waits_for_input_is_listed_meanwhile);
    tcase_add_test(tests, a_blocked_state_that_cannot_be_held_says_why_it_gives_no_snapshot);
    return suite;
}
