/* What blockpipe-mono counts. */
#include "tests/pgo/workloads.h"

#define CASES "Cases/Cases.dll"
#define COUNT_DOWN "Cases.Flow.CountDown(int32)"
#define FILTERED "Cases.Flow.Filtered(int32)"
#define TICK "Cases.Program.Tick(int32)"

static bool is_null(const cJSON *function, const char *key)
{
    return cJSON_IsNull(json_member(function, key));
}

static void assert_flow_counts(const cJSON *report)
{
    ck_assert_uint_eq(json_number(report_function(report, COUNT_DOWN), "calls"), 2);
    ck_assert_str_eq(block_counts(report_function(report, COUNT_DOWN)), "0:15 9:2");
    ck_assert_uint_eq(json_number(report_function(report, FILTERED), "calls"), 6);
}

START_TEST(loops_filters_and_handlers_count_as_on_the_jit)
{
    cJSON *ours = record_blocks("mono.nettrace", "blockpipe-mono", CASES " flow");
    cJSON *theirs = record_blocks("jit.nettrace", "dotnet", CASES " flow");
    assert_flow_counts(ours);
    const char *const names[] = {COUNT_DOWN, FILTERED, "Cases.Flow.Run()"};
    for (size_t i = 0; i < BP_COUNT_OF(names); i++) {
        const cJSON *own = report_function(ours, names[i]);
        const cJSON *expected = report_function(theirs, names[i]);
        ck_assert_str_eq(block_counts(own), block_counts(expected));
        ck_assert_uint_eq(json_number(own, "token"), json_number(expected, "token"));
        ck_assert(cJSON_IsFalse(json_member(own, "approximate")));
    }
    const cJSON *unused = report_function(ours, "Cases.Flow.NeverCalled(int32)");
    ck_assert_str_eq(block_counts(unused), "0:0 4:0 6:0");
}
END_TEST

START_TEST(counts_survive_an_exit_and_an_unhandled_exception)
{
    test_result result =
        test_run("blockpipe collect -o run.nettrace -- blockpipe-mono " CASES " %s",
                 _i ? "exit 7" : "unknown");
    ck_assert_int_eq(result.status, _i ? 7 : 1);
    cJSON *report = test_report("run.nettrace");
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
    assert_flow_counts(report);
}
END_TEST

START_TEST(calls_mode_has_calls_and_no_blocks)
{
    test_run_ok("blockpipe collect --counts calls -o run.nettrace -- blockpipe-mono " CASES
                " flow");
    cJSON *report = test_report("run.nettrace");
    ck_assert_uint_eq(json_number(report_function(report, COUNT_DOWN), "calls"), 2);
    ck_assert_uint_eq(json_number(report_function(report, FILTERED), "calls"), 6);
    ck_assert(is_null(report_function(report, FILTERED), "blocks"));
}
END_TEST

/* A method that is not counted is in a trace only if a sample saw it. */
static bool samples_the_uncounted_method(void)
{
    test_run_ok("blockpipe collect -o run.nettrace -- blockpipe-mono '--filter=*CountDown*' " CASES
                " work 10");
    return report_find_function(test_report("run.nettrace"), "Cases.Program.Spin()") != NULL;
}

START_TEST(what_the_launch_filter_leaves_out_is_unmeasured_rather_than_zero)
{
    wait_until(samples_the_uncounted_method());
    cJSON *report = test_report("run.nettrace");
    ck_assert_str_eq(block_counts(report_function(report, COUNT_DOWN)), "0:0 9:0");
    ck_assert(is_null(report_function(report, "Cases.Program.Spin()"), "calls"));
}
END_TEST

START_TEST(collect_passes_its_filter_on)
{
    test_run_ok("blockpipe collect --filter '*CountDown*' --filter '*Filtered*' -o run.nettrace -- "
                "blockpipe-mono " CASES " flow");
    assert_flow_counts(test_report("run.nettrace"));
    test_result result = test_run(
        "blockpipe collect --filter nothing -o run.nettrace -- blockpipe-mono " CASES " flow");
    assert_contains(result.err, "the filter matches no method");
    ck_assert_str_eq(result.out, "2103\n");
}
END_TEST

START_TEST(threads_are_exact_or_marked)
{
    cJSON *racing = record_blocks("racing.nettrace", "blockpipe-mono", CASES " threads 2 1000");
    ck_assert(cJSON_IsTrue(json_member(report_function(racing, TICK), "approximate")));
    cJSON *atomic =
        record_blocks("atomic.nettrace", "blockpipe-mono --atomic", CASES " threads 4 200000");
    ck_assert(cJSON_IsFalse(json_member(report_function(atomic, TICK), "approximate")));
    ck_assert_uint_eq(json_number(report_function(atomic, TICK), "calls"), 800000);
}
END_TEST

START_TEST(validate_names_the_negative_branch)
{
    record_blocks("base.nettrace", "blockpipe-mono", CASES " magnitude 1 2 3");
    test_result result =
        test_run("blockpipe validate base.nettrace --csv cold.csv -- blockpipe-mono " CASES
                 " magnitude 4 -5 -6");
    ck_assert_int_eq(result.status, 3);
    char *line = test_run_ok("grep -n 'the negative branch' '%s' | cut -d: -f1 | tr -d '\\n'",
                             test_source_path("tests/pgo/workloads/Cases/Flow.cs"));
    char *findings = test_read_file("cold.csv", NULL);
    ck_assert_uint_eq(count_occurrences(findings, "\n"), 2);
    assert_contains(findings, "Cases.Flow.Magnitude(int32),4,");
    assert_contains(findings, test_format("/Cases/Flow.cs,%s,0,2", line));
    test_run_ok("blockpipe validate base.nettrace -- blockpipe-mono " CASES " magnitude 7");
}
END_TEST

START_TEST(damaged_symbols_cost_only_the_lines)
{
    ck_assert(!is_null(
        report_function(record_blocks("with.nettrace", "blockpipe-mono", CASES " flow"), FILTERED),
        "line"));
    test_run_ok("truncate -s 300 Cases/Cases.pdb");
    cJSON *report = record_blocks("without.nettrace", "blockpipe-mono", CASES " flow");
    ck_assert(is_null(report_function(report, FILTERED), "line"));
    assert_flow_counts(report);
    assert_lacks(test_run_ok("blockpipe annotate without.nettrace"), "DOS mode");
}
END_TEST

static const char throwing_source[] =
    "using System; class App {\n"
    "  static int steps;\n"
    "  static void Check<T>(T tag, int n) {\n"
    "    steps += 10 / (n % 4);\n"
    "    steps++; }\n"
    "  static void Middle(int n) { if (n < 0) return;\n"
    "    try { steps++;\n"
    "      Check(n, n);\n"
    "      steps++;\n"
    "    } finally { steps++; } }\n"
    "  static void Catch(int n) {\n"
    "    try { Middle(n);\n"
    "      steps++;\n"
    "    } catch (Exception e) when (n > 0) { if (n == 4) Console.WriteLine(e); } }\n"
    "  static void Main() { for (int n = 1; n <= 8; n++) {\n"
    "      Catch(n);\n"
    "      steps++; }\n"
    "    Catch(0);\n"
    "    steps++; } }\n";

static void compile_throwing_program(void)
{
    test_write_file("app.cs", throwing_source);
    test_run_ok("mcs -debug -optimize app.cs");
}

/* Two of eight rounds throw and are caught; the ninth ends the program. */
START_TEST(lines_after_a_throwing_call_did_not_run)
{
    compile_throwing_program();
    ck_assert_int_eq(test_run("blockpipe collect -o run.nettrace -- blockpipe-mono app.exe").status,
                     1);
    test_run_ok("blockpipe export run.nettrace --format lcov -o run.info");
    char *lines = test_read_file("run.info", NULL);
    static const char *const expected[] = {"4,9",  "5,6",  "7,9",  "8,9",  "9,6", "12,9",
                                           "13,6", "16,8", "17,8", "18,1", "19,0"};
    for (size_t i = 0; i < BP_COUNT_OF(expected); i++)
        assert_contains(lines, test_format("DA:%s\n", expected[i]));
}
END_TEST

/* Mono initialises Settings before it enters Next(), which uses none of its fields. */
START_TEST(a_call_that_fails_in_a_field_initialiser_leaves_its_caller_counted)
{
    compile_app("class Settings { public static int Port = int.Parse(\"none\");\n"
                "  public static int Next(int n) { return n + 1; } }\n"
                "class App { static int sum;\n"
                "  static void Use(int n) { if (Settings.Next(n) > 9) sum = 0; else sum++; }\n"
                "  static void Main() { for (int i = 0; i < 3; i++) try { Use(i); }\n"
                "    catch (System.TypeInitializationException) { } } }\n");
    cJSON *report = record_blocks("run.nettrace", "blockpipe-mono", "app.dll");
    ck_assert_uint_eq(calls_of(report, "App.Use(int32)"), 3);
    ck_assert_uint_eq(calls_of(report, "Settings.Next(int32)"), 0);
}
END_TEST

/* Of a frame, its offsets and its module's id differ in a probed copy. */
START_TEST(stack_traces_have_the_lines_that_mono_gives_them)
{
    compile_throwing_program();
    const char *option = _i ? "--debug" : "";
    const char *filter = "2>&1 | sed 's/<[0-9a-fx +]*>//g; s/\\[0x[0-9a-f]*\\]//'";
    char *expected = test_run_ok("mono --interpreter %s app.exe %s", option, filter);
    ck_assert_int_eq(strstr(expected, "app.cs:8") != NULL, _i);
    ck_assert_str_eq(test_run_ok("blockpipe-mono %s app.exe %s", option, filter), expected);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mono counts");
    TCase *tests = workload_case(suite, "counts");
    tcase_add_test(tests, loops_filters_and_handlers_count_as_on_the_jit);
    tcase_add_loop_test(tests, counts_survive_an_exit_and_an_unhandled_exception, 0, 2);
    tcase_add_test(tests, calls_mode_has_calls_and_no_blocks);
    tcase_add_test(tests, what_the_launch_filter_leaves_out_is_unmeasured_rather_than_zero);
    tcase_add_test(tests, collect_passes_its_filter_on);
    tcase_add_test(tests, threads_are_exact_or_marked);
    tcase_add_test(tests, validate_names_the_negative_branch);
    tcase_add_test(tests, damaged_symbols_cost_only_the_lines);
    tcase_add_test(tests, lines_after_a_throwing_call_did_not_run);
    tcase_add_test(tests, a_call_that_fails_in_a_field_initialiser_leaves_its_caller_counted);
    tcase_add_loop_test(tests, stack_traces_have_the_lines_that_mono_gives_them, 0, 2);
    return suite;
}
