#include "tests/export/made_trace.h"

static const made_function BASE_FUNCTIONS[] = {
    {"main", .line = 1, .block_count = 1, .counts = {10}},
    {"parse", .line = 10, .block_count = 3, .counts = {100, 75, 25}},
    {"draw", .line = 20, .block_count = 1, .counts = {790}},
};
static const made_samples BASE_SAMPLES[] = {{"0 1", .count = 250}, {"0 2", .count = 750}};

static void make_base(void)
{
    make_trace("base", &(made_trace){MADE_FUNCTIONS(BASE_FUNCTIONS), MADE_SAMPLES(BASE_SAMPLES)});
}

static cJSON *diff_json(const char *options)
{
    return test_json(test_run("blockpipe diff base new --json %s", options).out);
}

static void assert_figure(const cJSON *object, const char *key, double expected)
{
    ck_assert_msg(cJSON_IsNumber(json_member(object, key)), "%s is no number", key);
    ck_assert_double_eq_tol(json_member(object, key)->valuedouble, expected, 1e-9);
}

START_TEST(a_longer_run_of_the_same_work_is_no_change)
{
    make_base();
    test_run_ok("blockpipe merge -w 3 base -o new");
    char *text = test_run_ok("blockpipe diff base new --per main --time-threshold 0 "
                             "--share-threshold 0 --count-threshold 0");
    assert_contains(text, "no function's share changed");
    assert_contains(text, "every function's count is the same");
    assert_contains(text, "100.0% agreement");
    test_result whole_runs = test_run("blockpipe diff base new --count-threshold 199");
    ck_assert_int_eq(whole_runs.status, 3);
    assert_contains(whole_runs.out, "the whole program grew by 200.00%");
}
END_TEST

/* The old code of "open" is now that of "close", which is new; "old name" was only renamed. */
START_TEST(code_alone_pairs_only_what_was_renamed)
{
    static const made_function before[] = {
        {"open", .line = 1, .code_hash = 5, .block_count = 1, .counts = {900}},
        {"old name", .line = 9, .code_hash = 8, .block_count = 1, .counts = {100}}};
    static const made_function after[] = {
        {"open", .line = 1, .code_hash = 6, .block_count = 1, .counts = {900}},
        {"close", .line = 5, .code_hash = 5, .block_count = 1},
        {"new name", .line = 12, .code_hash = 8, .block_count = 1, .counts = {100}}};
    make_trace("base", &(made_trace){MADE_FUNCTIONS(before)});
    make_trace("new", &(made_trace){MADE_FUNCTIONS(after)});
    test_run_ok("blockpipe diff base new --count-threshold 0");
    ck_assert_str_eq(json_text(report_function(diff_json(""), "open"), "status"), "changed");
    ck_assert_str_eq(json_text(report_function(diff_json(""), "new name"), "status"), "same");
}
END_TEST

/* From another folder, with everything five lines further down. */
static void make_regression(void)
{
    static const made_function functions[] = {
        {"main", "/ci/2/app.lua", 6, .block_count = 1, .counts = {10}},
        {"parse", "/ci/2/app.lua", 15, .block_count = 3, .counts = {1000, 250, 750}},
        {"draw", "/ci/2/app.lua", 25, .code_hash = 7, .block_count = 2, .counts = {50, 50}},
        {"\x1b[2Jnew", "/ci/2/app.lua", 35, .block_count = 1, .counts = {1}},
    };
    static const made_samples samples[] = {
        {"0 1", .count = 1200}, {"0 2", .count = 799}, {"0 3", .count = 1}};
    make_base();
    make_trace("new", &(made_trace){MADE_FUNCTIONS(functions), MADE_SAMPLES(samples)});
}

START_TEST(json_has_shares_counts_overlap_and_hot_sets)
{
    make_regression();
    const cJSON *changes = diff_json("");
    ck_assert_int_eq(cJSON_GetArraySize(json_member(changes, "functions")), 4);
    const cJSON *parse = json_member(changes, "functions")->child;
    ck_assert_str_eq(json_text(parse, "name"), "parse");
    ck_assert_str_eq(json_text(parse, "status"), "same");
    assert_figure(parse, "self_growth_points", 35);
    assert_figure(parse, "count_growth_percent", 180);
    assert_figure(parse, "block_overlap", 0.5 + 0.125 + 0.125);
    ck_assert(cJSON_IsTrue(json_member(parse, "exceeds_noise")));
    const cJSON *draw = report_function(changes, "draw");
    ck_assert_str_eq(json_text(draw, "status"), "changed");
    ck_assert(cJSON_IsNull(json_member(draw, "block_overlap")));
    const cJSON *added = report_function(changes, "\x1b[2Jnew");
    ck_assert(cJSON_IsNull(json_member(added, "base")));
    ck_assert(cJSON_IsFalse(json_member(added, "exceeds_noise")));
    assert_figure(json_member(changes, "block_overlap"), "mean", (0.75 + 1) / 2);
    assert_figure(json_member(changes, "hot_sets"), "agreement", 0.5);
    assert_figure(json_member(diff_json("--hot 50"), "hot_sets"), "agreement", 0);
}
END_TEST

START_TEST(text_names_what_changed)
{
    make_regression();
    char *text = test_run_ok("blockpipe diff base new");
    assert_contains(text,
                    "+35.0   25.0%    250 ms    60.0%    1.20 s   +35.0  parse (app.lua:15)\n");
    assert_contains(text, "+900.0%             200           2,000");
    assert_contains(text, "draw (app.lua:25)  [code changed]");
    assert_contains(text, "75.0%  parse");
    assert_contains(text, "[new only]");
    assert_lacks(text, "\x1b");
}
END_TEST

START_TEST(each_threshold_fails_only_beyond_it)
{
    static const struct {
        const char *kind;
        double growth;
    } gates[] = {{"time", 35}, {"share", 74.7}, {"count", 180}};
    make_regression();
    const char *option = test_format("--%s-threshold", gates[_i].kind);
    test_run_ok("blockpipe diff base new %s %g", option, gates[_i].growth + 0.1);
    test_result over = test_run("blockpipe diff base new %s %g", option, gates[_i].growth - 0.1);
    ck_assert_int_eq(over.status, 3);
    assert_contains(strstr(over.out, "Over"), ": parse (app.lua:15) grew by");
    const cJSON *breaches =
        json_member(diff_json(test_format("%s %g", option, gates[_i].growth - 0.1)), "breaches");
    ck_assert_int_eq(cJSON_GetArraySize(breaches), 1);
    ck_assert_str_eq(json_text(breaches->child, "kind"), gates[_i].kind);
}
END_TEST

START_TEST(a_gate_that_cannot_see_does_not_pass)
{
    make_base();
    make_trace("counts", &(made_trace){MADE_FUNCTIONS(BASE_FUNCTIONS)});
    make_trace("time", &(made_trace){MADE_FUNCTIONS(BASE_FUNCTIONS), MADE_SAMPLES(BASE_SAMPLES),
                                     .like_dotnet = true});
    assert_one_line_error(test_run("blockpipe diff base counts --time-threshold 1"), 1, "samples");
    assert_one_line_error(test_run("blockpipe diff base counts -o x.html"), 1, "samples");
    assert_one_line_error(test_run("blockpipe diff base time --count-threshold 1"), 1, "counts");
    assert_one_line_error(test_run("blockpipe diff counts time"), 1, "nothing to compare");
    assert_one_line_error(test_run("blockpipe diff base base --per absent"), 1, "no call of");
    test_result cut =
        test_run("head -c -1 base > cut; blockpipe diff base cut --count-threshold 1");
    ck_assert_int_eq(cut.status, 1);
    assert_contains(cut.err, "counts are too low");
}
END_TEST

/* The fenced block of the manual that starts with the text. */
static char *manual_block(const char *start)
{
    char *block = strstr(test_read_file(test_source_path("docs/comparing.md"), NULL), start);
    ck_assert_msg(block, "docs/comparing.md lacks %s", start);
    *strstr(block, "```") = '\0';
    return block;
}

START_TEST(the_manuals_count_gate_ignores_noise_and_catches_work)
{
    test_write_file("bench.lua", manual_block("-- bench.lua"));
    test_write_file("noise.sh", manual_block("export BLOCKPIPE_COUNTS"));
    test_result script = test_run("sh noise.sh");
    assert_contains(script.out, "noise, time gate: 3\n");
    assert_contains(script.out, "noise, count gate: 0\n");
    assert_contains(script.out, "more work, count gate: 3\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("diff");
    TCase *figures = test_case(suite, "figures");
    tcase_add_test(figures, a_longer_run_of_the_same_work_is_no_change);
    tcase_add_test(figures, json_has_shares_counts_overlap_and_hot_sets);
    tcase_add_test(figures, text_names_what_changed);
    tcase_add_test(figures, code_alone_pairs_only_what_was_renamed);
    TCase *gates = test_case(suite, "gates");
    tcase_add_loop_test(gates, each_threshold_fails_only_beyond_it, 0, 3);
    tcase_add_test(gates, a_gate_that_cannot_see_does_not_pass);
    tcase_add_test(gates, the_manuals_count_gate_ignores_noise_and_catches_work);
    return suite;
}
