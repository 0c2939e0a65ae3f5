#include <signal.h>

#include "tests/export/made_trace.h"

#define HEADER "kind,function,offset,file,line,base_count,run_count\n"

static const char PROGRAM[] = "local function magnitude(n)\n"
                              "  if n < 0 then\n"
                              "    return -n\n"
                              "  end\n"
                              "  return n\n"
                              "end\n"
                              "for line in io.lines() do\n"
                              "  print(magnitude(tonumber(line)))\n"
                              "  io.flush()\n"
                              "end\n";

static void train(void)
{
    test_write_file("app.lua", PROGRAM);
    test_write_file("positive", "1\n2\n3\n");
    test_write_file("mixed", "-4\n5\n-6\n");
    record_lua("base", "app.lua < positive");
}

static void assert_only_the_negative_branch(test_result result)
{
    ck_assert_msg(result.status == 3, "status %d: %s", result.status, result.err);
    assert_contains(result.out, "never did in the base: 1, with 2 of");
    assert_contains(result.out, "magnitude (app.lua:3)\n");
    char *csv = test_read_file("cold.csv", NULL);
    assert_contains(csv, HEADER "cold,magnitude,");
    ck_assert_str_eq(strstr(csv, "/app.lua"), "/app.lua,3,0,2\n");
}

START_TEST(a_file_shows_the_negative_branch)
{
    train();
    record_lua("run", "app.lua < mixed");
    assert_only_the_negative_branch(test_run("blockpipe validate base run --csv cold.csv"));
    assert_contains(test_run_ok("blockpipe validate run base --csv cold.csv"),
                    "base covers the run");
    ck_assert_str_eq(test_read_file("cold.csv", NULL), HEADER);
}
END_TEST

START_TEST(a_launched_command_shows_it)
{
    train();
    test_result result =
        test_run("blockpipe validate base --csv cold.csv -- blockpipe-lua app.lua < mixed");
    assert_only_the_negative_branch(result);
    assert_contains(result.out, "4\n5\n6\n");
    test_run_ok("blockpipe validate base -- blockpipe-lua app.lua < positive");
    result = test_run("echo 1 | blockpipe validate base -- sh -c 'blockpipe-lua app.lua; exit 7'");
    ck_assert_int_eq(result.status, 7);
}
END_TEST

START_TEST(a_live_process_shows_it)
{
    train();
    test_process *program = test_start("blockpipe-lua app.lua");
    test_send(program, "-11\n");
    test_wait_for_out(program, "11\n");
    test_process *check = test_start("blockpipe validate base -p %d --csv cold.csv", program->pid);
    test_wait_for_err(check, "Recording");
    test_send(program, "1\n-22\n-33\n");
    test_wait_for_out(program, "33\n");
    kill(check->pid, SIGINT);
    assert_only_the_negative_branch(test_finish(check));
}
END_TEST

static void make_stale_base(void)
{
    static const made_function base[] = {
        {"moved", .line = 1, .block_count = 4, .counts = {5, 0, 0, 0}},
        {"edited", .line = 10, .block_count = 2, .counts = {9, 0}},
        {"=HYPERLINK(\"x\")", "@bad,path", 20, .block_count = 1},
    };
    static const made_function run[] = {
        {"moved", .line = 3, .block_count = 4, .counts = {50, 7, 30, 0}},
        {"edited", .line = 12, .code_hash = 1, .block_count = 2, .counts = {4, 4}},
        {"=HYPERLINK(\"x\")", "@bad,path", 20, .block_count = 1, .counts = {2}},
        {" -a;+b\n\x1b", .line = 30, .block_count = 1, .counts = {3}},
        {"idle", .line = 40, .block_count = 1},
    };
    make_trace("base", &(made_trace){MADE_FUNCTIONS(base)});
    make_trace("calls", &(made_trace){MADE_FUNCTIONS(base), .calls_only = true});
    make_trace("run", &(made_trace){MADE_FUNCTIONS(run)});
}

START_TEST(lacking_and_changed_functions_are_listed_apart)
{
    make_stale_base();
    test_result result = test_run("blockpipe validate base run");
    ck_assert_int_eq(result.status, 3);
    assert_contains(result.out, "never did in the base: 3, with 39 of 100 executions (39.0%)");
    assert_contains(result.out, "base lacks: 1, with 3 of");
    assert_contains(strstr(result.out, "has changed: 1, with 8 of"), "edited (app.lua:12)");
    assert_lacks(result.out, "\x1b");
    assert_lacks(result.out, "idle");
    const cJSON *cold =
        json_member(test_json(test_run("blockpipe validate base run --json").out), "cold");
    ck_assert_uint_eq(json_number(cold, "percent"), 39);
    ck_assert_uint_eq(json_number(json_member(cold, "findings")->child, "run_count"), 30);
}
END_TEST

START_TEST(an_edit_changes_only_the_function_that_it_touches)
{
    train();
    test_run_ok("sed -i '1i -- moved\\n' app.lua");
    record_lua("moved", "app.lua < mixed");
    assert_contains(test_run("blockpipe validate base moved").out, "magnitude (app.lua:5)");
    test_run_ok("sed -i 's/n < 0/n < 1/' app.lua");
    record_lua("edited", "app.lua < positive");
    test_run_ok("blockpipe merge base edited -o both");
    static const char *const runs[] = {"edited", "both"};
    for (size_t index = 0; index < BP_COUNT_OF(runs); index++) {
        char *csv = test_run("blockpipe validate base %s --csv -", runs[index]).out;
        assert_contains(csv, HEADER "changed,magnitude,,");
        ck_assert_str_eq(strstr(csv, "/app.lua"), "/app.lua,3,6,6\n");
    }
    ck_assert_int_eq(test_run("blockpipe validate base edited").status, 3);
    assert_contains(test_run_ok("blockpipe validate base edited --fail-on cold"), "has changed: 1");
    ck_assert_int_eq(test_run("blockpipe validate base moved --fail-on cold").status, 3);
}
END_TEST

START_TEST(csv_is_hottest_first_and_holds_no_formula)
{
    make_stale_base();
    ck_assert_str_eq(test_run("blockpipe validate base run --csv -").out,
                     HEADER "cold,moved,8,/app/app.lua,6,0,30\n"
                            "cold,moved,4,/app/app.lua,5,0,7\n"
                            "cold,\"'=HYPERLINK(\"\"x\"\")\",0,\"'@bad,path\",21,0,2\n"
                            "lacking,\"' -a;'+b\\n\\x1b\",,/app/app.lua,30,,3\n"
                            "changed,edited,,/app/app.lua,12,9,8\n");
}
END_TEST

START_TEST(a_base_of_calls_finds_only_whole_functions)
{
    make_stale_base();
    test_result result = test_run("blockpipe validate calls run");
    assert_one_line_error(result, 3, "counts only calls");
    assert_contains(result.out, "never did in the base: 1, with 2 of");
}
END_TEST

START_TEST(bad_input_says_what_to_do)
{
    static const made_function methods[] = {{.name = "Main"}};
    make_stale_base();
    make_trace("time", &(made_trace){MADE_FUNCTIONS(methods), .like_dotnet = true});
    assert_one_line_error(test_run("blockpipe validate base"), 2, "a trace or a target");
    assert_one_line_error(test_run("blockpipe validate base run -- true"), 2,
                          "a trace or a target");
    assert_one_line_error(test_run("blockpipe validate time run"), 1, "time has no counts");
    assert_one_line_error(test_run("blockpipe validate base time --csv x"), 1, "run has no counts");
    ck_assert(!test_file_exists("x"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("validate");
    TCase *lua = test_case(suite, "lua");
    tcase_add_test(lua, a_file_shows_the_negative_branch);
    tcase_add_test(lua, a_launched_command_shows_it);
    tcase_add_test(lua, a_live_process_shows_it);
    tcase_add_test(lua, an_edit_changes_only_the_function_that_it_touches);
    TCase *findings = test_case(suite, "findings");
    tcase_add_test(findings, lacking_and_changed_functions_are_listed_apart);
    tcase_add_test(findings, csv_is_hottest_first_and_holds_no_formula);
    tcase_add_test(findings, a_base_of_calls_finds_only_whole_functions);
    tcase_add_test(findings, bad_input_says_what_to_do);
    return suite;
}
