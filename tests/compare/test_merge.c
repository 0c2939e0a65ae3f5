#include <stdlib.h>

#include "server/profile/trace_file.h"
#include "tests/export/made_trace.h"

enum { RUNS = 4, NAMES = 4, VERSIONS = 2, ROUNDS = 12 };

static const made_function FUNCTIONS[] = {
    {"main", .line = 1, .block_count = 1, .counts = {1}},
    {"parse", .line = 5, .block_count = 3, .counts = {40, 0, 1}, .errors = 4, .inlined_calls = 20},
};
static const made_samples SAMPLES[] = {
    {"0 1", .count = 30}, {"0", 10, .waiting = true}, {"1", 4, .thread = 1}};

static uint64_t block_count(const cJSON *function, int block)
{
    return json_number(cJSON_GetArrayItem(json_member(function, "blocks"), block), "count");
}

static int count_named(const cJSON *report, const char *name)
{
    int count = 0;
    const cJSON *function;
    cJSON_ArrayForEach (function, json_member(report, "functions"))
        count += strcmp(json_text(function, "name"), name) == 0;
    return count;
}

static void make_run(const char *path)
{
    make_trace(path,
               &(made_trace){MADE_FUNCTIONS(FUNCTIONS), MADE_SAMPLES(SAMPLES), .lost_events = 2});
}

START_TEST(all_that_was_recorded_adds_up)
{
    make_run("run");
    test_run_ok("gzip < run | blockpipe merge run - -o sum");
    trace_file *trace = NULL;
    ck_assert_int_eq(trace_file_open("sum", NULL, &trace, NULL), 0);
    const profile *sum = trace_file_profile(trace);
    ck_assert(sum->complete);
    ck_assert_uint_eq(sum->lost_events, 4);
    ck_assert_uint_eq(sum->threads.count, 4);
    ck_assert_uint_eq(sum->time.samples, 88);
    ck_assert_uint_eq(sum->time.ns, 88000000);
    ck_assert_uint_eq(sum->time.waiting_ns, 20000000);
    ck_assert_uint_eq(sum->functions.count, 2);
    const profile_function *parse = &sum->functions.items[1];
    ck_assert_uint_eq(parse->self.ns, 68000000);
    ck_assert_uint_eq(parse->calls, 120);
    ck_assert_uint_eq(parse->blocks.items[2].count, 2);
    ck_assert_uint_eq(parse->blocks.items[2].line, 8);
    ck_assert_uint_eq(parse->early_exits.items[0].count, 8);
    ck_assert_uint_eq(parse->sites.count, 1);
    ck_assert_uint_eq(parse->sites.items[0].calls, 40);
    trace_file_close(trace);
}
END_TEST

START_TEST(weights_scale_samples_and_counts)
{
    make_run("run");
    test_run_ok("blockpipe merge --weight 3 run --weight 0.5 run -o sum");
    const cJSON *parse = report_function(test_report("sum"), "parse");
    ck_assert_uint_eq(json_number(parse, "calls"), 210);
    ck_assert_uint_eq(json_number(parse, "self_samples"), 119);
    ck_assert_double_eq_tol((double)json_number(parse, "self_ns"), 119e6, 1.1e6);

    test_run_ok("blockpipe merge -w 0.001 run -o faint");
    parse = report_function(test_report("faint"), "parse");
    ck_assert_uint_eq(block_count(parse, 1), 0);
    ck_assert_uint_eq(block_count(parse, 2), 1); /* it ran, so it must not look cold */
}
END_TEST

START_TEST(bad_input_is_refused_and_leaves_nothing)
{
    static const made_samples many[] = {{"0", .count = 200}};
    make_trace("run", &(made_trace){MADE_FUNCTIONS(FUNCTIONS), MADE_SAMPLES(many)});
    test_write_file("text", "this is not a trace, and long enough to tell");
    assert_one_line_error(test_run("blockpipe merge run run"), 2, "-o OUT");
    assert_one_line_error(test_run("blockpipe merge run run -w 2 -o sum"), 2, "each of the 2");
    assert_one_line_error(test_run("blockpipe merge run -w 0 -o sum"), 2, "above 0");
    assert_one_line_error(test_run("blockpipe merge run -w 1000000 -o sum"), 1, "scale them");
    assert_one_line_error(test_run("blockpipe merge run text -o sum"), 1, "text");
    ck_assert(!test_file_exists("sum"));
}
END_TEST

START_TEST(a_cut_input_is_salvaged_and_remembered)
{
    make_run("run");
    test_run_ok("head -c -1 run > cut && blockpipe merge run cut -o sum");
    const cJSON *report = test_report("sum");
    ck_assert(cJSON_IsFalse(json_member(report, "complete")));
    ck_assert_uint_eq(json_number(report_function(report, "main"), "calls"), 2);
}
END_TEST

START_TEST(calls_join_the_blocks_of_the_same_code)
{
    make_run("blocks");
    make_trace("calls", &(made_trace){MADE_FUNCTIONS(FUNCTIONS), .calls_only = true});
    assert_contains(test_run("blockpipe merge calls blocks -o sum").err, "leave out 1 of the 2");
    const cJSON *report = test_report("sum");
    ck_assert_int_eq(count_named(report, "parse"), 1);
    ck_assert_uint_eq(json_number(report_function(report, "parse"), "calls"), 120);
    ck_assert_uint_eq(block_count(report_function(report, "parse"), 0), 60);
}
END_TEST

START_TEST(a_hosts_code_is_the_same_in_every_count_mode)
{
    static const char *const orders[] = {"none calls blocks", "blocks calls none"};
    test_write_file(
        "app.lua",
        "local function odd(n)\n if n % 2 == 1 then\n return true\n end\n return false\nend\n"
        "for n = 1, 10 do odd(n) end\n");
    test_run_ok("for mode in %s; do BLOCKPIPE_COUNTS=$mode BLOCKPIPE_OUTPUT=$mode "
                "blockpipe-lua app.lua || exit; done",
                orders[_i]);
    assert_lacks(test_run("blockpipe merge none calls blocks -o sum").err, "two schemas");
    const cJSON *report = test_report("sum");
    ck_assert_int_eq(count_named(report, "odd"), 1);
    ck_assert_uint_eq(json_number(report_function(report, "odd"), "calls"), 20);
    ck_assert_str_eq(test_run_ok("blockpipe export sum -f lcov | grep ^BRDA"),
                     test_run_ok("blockpipe export blocks -f lcov | grep ^BRDA"));
}
END_TEST

/* Each function is present or not, in one of two versions, somewhere in its file. */
static void make_random_run(int run, uint64_t *seed, uint64_t expected[NAMES][VERSIONS])
{
    made_function functions[NAMES];
    uint64_t source_hash = 1 + test_random(seed) % 3;
    size_t count = 0;
    for (uint64_t name = 0; name < NAMES; name++) {
        uint64_t version = (source_hash >> name % 2) & 1;
        if (name > 0 && test_random(seed) % 4 == 0)
            continue;
        functions[count] = (made_function){test_format("f%d", (int)name),
                                           .line = (uint32_t)(10 * name + source_hash),
                                           .code_hash = 1 + name * VERSIONS + version,
                                           .block_count = 2 + version,
                                           .counts = {1 + test_random(seed) % 1000, 7},
                                           .source_hash = source_hash};
        expected[name][version] += functions[count++].counts[0];
    }
    const made_samples samples[] = {{"0", .count = 1 + test_random(seed) % 9}};
    make_trace(test_format("%d", run), &(made_trace){functions, count, MADE_SAMPLES(samples)});
}

static void assert_calls(const char *path, uint64_t expected[NAMES][VERSIONS])
{
    uint64_t found[NAMES][VERSIONS] = {0};
    const cJSON *function;
    const cJSON *functions = json_member(test_report(path), "functions");
    cJSON_ArrayForEach (function, functions) {
        uint64_t *calls = &found[json_text(function, "name")[1] - '0']
                                [cJSON_GetArraySize(json_member(function, "blocks")) - 2];
        ck_assert_msg(*calls == 0, "one version is listed twice");
        *calls = json_number(function, "calls");
    }
    ck_assert_mem_eq(found, expected, sizeof found);
}

START_TEST(order_and_grouping_make_no_difference)
{
    uint64_t seed = 1000 + _i;
    uint64_t expected[NAMES][VERSIONS] = {0};
    int order[RUNS];
    for (int run = 0; run < RUNS; run++) {
        make_random_run(run, &seed, expected);
        int other = (int)(test_random(&seed) % (run + 1));
        order[run] = other < run ? order[other] : run;
        order[other] = run;
    }
    test_run_ok("blockpipe merge 0 1 2 3 -o sum && blockpipe merge 3 2 1 0 -o - | cmp - sum");
    test_run_ok("blockpipe merge %d %d %d %d -o - | cmp - sum", order[0], order[1], order[2],
                order[3]);
    assert_calls("sum", expected);
    test_run_ok("blockpipe merge %d %d -o left && blockpipe merge %d %d -o right && "
                "blockpipe merge right left -o nested",
                order[0], order[1], order[2], order[3]);
    assert_calls("nested", expected);
}
END_TEST

static const char OLD_PROGRAM[] = "local function changes(n)\n"
                                  "  return n + 1\n"
                                  "end\n"
                                  "local function stays(n)\n"
                                  "  return n * 2\n"
                                  "end\n"
                                  "for n = 1, 5 do changes(n) stays(n) end\n";
static const char NEW_PROGRAM[] = "local function changes(n)\n"
                                  "  if n > 100 then\n"
                                  "    return 0\n"
                                  "  end\n"
                                  "  return n + 1\n"
                                  "end\n"
                                  "local function stays(n)\n"
                                  "  return n * 2\n"
                                  "end\n"
                                  "for n = 1, 7 do changes(n) stays(n) end\n";

START_TEST(two_schemas_are_kept_and_exports_take_the_present_one)
{
    test_write_file("app.lua", OLD_PROGRAM);
    record_lua("old", "app.lua");
    test_write_file("app.lua", NEW_PROGRAM);
    record_lua("new", "app.lua");
    test_result merged = test_run("blockpipe merge new old -o once && blockpipe merge once -o sum");
    ck_assert_int_eq(merged.status, 0);
    assert_contains(merged.err, "changes (app.lua:1) has two schemas, and both are kept: "
                                "they part at block 1, which is at none in old and at offset");
    assert_lacks(merged.err, "stays");
    const cJSON *report = test_report("sum");
    ck_assert_int_eq(count_named(report, "changes"), 2);
    ck_assert_int_eq(count_named(report, "stays"), 1);

    char *lcov = test_run_ok("blockpipe export sum -f lcov");
    assert_contains(lcov, "FNDA:7,changes\nFNDA:12,stays\nFNF:3\n");
    assert_contains(lcov, "DA:3,0\n");
    assert_contains(lcov, "DA:8,12\n");
    test_write_file("app.lua", OLD_PROGRAM);
    lcov = test_run_ok("blockpipe export sum -f lcov");
    assert_contains(lcov, "FNDA:5,changes\nFNDA:12,stays\nFNF:3\n");
    assert_contains(lcov, "DA:5,12\n");
    assert_one_line_error(test_run("blockpipe export sum -o x.executions.pb.gz"), 0, "differs: 2");
    test_write_file("app.lua", "-- neither\n");
    assert_contains(test_run("blockpipe export sum -f lcov").err, "the present file matches none");
}
END_TEST

START_TEST(twins_stay_apart_and_moved_files_need_a_map)
{
    test_run_ok("mkdir here there");
    test_write_file("here/app.lua", "local calls = {function() end,\nfunction() end}\n"
                                    "calls[1]() calls[2]() calls[2]()\n");
    test_run_ok("cp here/app.lua there");
    record_lua("one", "here/app.lua");
    record_lua("two", "there/app.lua");
    assert_one_line_error(test_run("blockpipe merge one two -o sum"), 0, "--path-map adds them up");
    assert_lacks(test_run_ok("blockpipe report sum"), "pid 0");
    ck_assert_str_eq(test_run("blockpipe merge one two --path-map $PWD/there=$PWD/here -o sum").err,
                     "");
    char *lcov = test_run_ok("blockpipe export sum -f lcov");
    assert_contains(lcov, "FNF:3\n");
    assert_contains(lcov, "DA:1,2\nDA:2,4\n");
}
END_TEST

START_TEST(an_output_holds_what_its_name_suggests)
{
    make_hostile_trace("run", false);
    test_run_ok("blockpipe merge run -o sum && blockpipe merge run -o sum.nettrace.gz");
    test_run_ok("gzip -dc sum.nettrace.gz | cmp - sum");
    assert_one_line_error(test_run("blockpipe merge run -o sum.html"), 2, "blockpipe export");
    assert_one_line_error(test_run("blockpipe diff run run --json -o diff.json"), 2, "is HTML");
    assert_one_line_error(test_run("blockpipe diff run run --flamegraph x.svg"), 2, "is HTML");
}
END_TEST

START_TEST(standard_input_serves_for_one_trace)
{
    static const char *const commands[] = {"merge -o sum", "diff", "validate"};
    make_hostile_trace("run", false);
    test_run_ok("gzip < run | blockpipe %s run -", commands[_i]);
    assert_one_line_error(test_run("blockpipe %s - - < run", commands[_i]), 2, "only one trace");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("merge");
    TCase *sums = test_case(suite, "sums");
    tcase_add_test(sums, all_that_was_recorded_adds_up);
    tcase_add_test(sums, weights_scale_samples_and_counts);
    tcase_add_test(sums, bad_input_is_refused_and_leaves_nothing);
    tcase_add_test(sums, a_cut_input_is_salvaged_and_remembered);
    tcase_add_test(sums, calls_join_the_blocks_of_the_same_code);
    tcase_add_loop_test(sums, a_hosts_code_is_the_same_in_every_count_mode, 0, 2);
    tcase_add_loop_test(sums, order_and_grouping_make_no_difference, 0, ROUNDS);
    tcase_add_test(sums, an_output_holds_what_its_name_suggests);
    tcase_add_loop_test(sums, standard_input_serves_for_one_trace, 0, 3);
    TCase *lua = test_case(suite, "lua");
    tcase_add_test(lua, two_schemas_are_kept_and_exports_take_the_present_one);
    tcase_add_test(lua, twins_stay_apart_and_moved_files_need_a_map);
    return suite;
}
