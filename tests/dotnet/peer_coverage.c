/* `blockpipe coverage` on .NET: beside coverlet, under `dotnet test`, and with labels. */
#include <stdlib.h>

#include "tests/pgo/workloads.h"

#define CART "--source source --path-map /tests=source"

static const char *const launchers[] = {"blockpipe-mono", "blockpipe-dotnet"};

/* Writes "FILE:LINE RAN" for each line. For each that branches it writes "FILE:LINE TAKEN ARMS",
 * how often the line ran, and how often all of its arms did. */
static void list_outcomes(const char *lcov, const char *name)
{
    test_run_ok("awk -F '[:,]' '/^SF:/ { file = $2; sub(/.*Src.Newtonsoft.Json./, \"\", file) }\n"
                "/^DA:/ { runs[file \":\" $2] = $3; print file \":\" $2, ($3 > 0) >\"lines\" }\n"
                "/^BRDA:/ { at = file \":\" $2; arms[at]++; taken[at] += ($NF + 0 > 0)\n"
                "  hits[at] += $NF }\n"
                "END { for (at in arms)\n"
                "  print at, taken[at], arms[at], runs[at] + 0, hits[at] >\"branches\" }' %s && "
                "sort lines >%s.lines && sort branches >%s.branches",
                lcov, name, name);
}

static long count_lines_of(const char *command)
{
    return strtol(test_run_ok("%s | wc -l", command), NULL, 10);
}

/* Gives the lines whose branches pass a test, which is in awk's language. */
static char *branches_where(const char *condition)
{
    return test_run_ok(
        "join ours.branches theirs.branches | awk '!/NameTable/ { our_taken = $2; "
        "our_arms = $3; taken = $6; arms = $7; runs = $8; hits = $9; if (%s) print $1 }'",
        condition);
}

/* Coverlet counts an arm at the instruction that it leads to, however that is reached. Its own
 * figures then show more arms taken than the line has run. The one line where they do not is a
 * `foreach`, which it counts for three statements, and whose end is reached by a `break`. */
static void assert_branches_are_coverlets(void)
{
    ck_assert_uint_gt(count_occurrences(branches_where("our_arms == arms"), "\n"), 2700);
    ck_assert_str_eq(branches_where("our_arms > arms || our_taken > taken"), "");
    ck_assert_str_eq(branches_where("our_arms == arms && our_taken != taken && hits <= runs"),
                     "Utilities/CollectionUtils.cs:131\n");
    ck_assert_uint_eq(
        count_occurrences(branches_where("our_arms == arms && our_taken != taken"), "\n"), 54);
    /* It has more arms where a line has several tests. */
    ck_assert_str_eq(branches_where("our_arms < arms && (our_taken > 0) != (runs > 0)"), "");
}

START_TEST(a_real_librarys_lines_and_branches_are_coverlets)
{
    test_run_ok("cp -r '%s' json", test_deps_path("dotnet-json"));
    test_run_ok("blockpipe collect --counts covered --inject -o run.nettrace -- dotnet "
                "json/Json.dll && blockpipe export run.nettrace -o ours.info");
    test_run_ok("dotnet msbuild json/Coverlet.targets");
    list_outcomes("ours.info", "ours");
    list_outcomes("json/coverlet.info", "theirs");
    ck_assert_int_gt(count_lines_of("join ours.lines theirs.lines | grep ' 1 1'"), 2000);
    ck_assert_str_eq(
        test_run_ok("join -v 1 ours.lines theirs.lines && join -v 1 ours.branches theirs.branches"),
        "");
    /* The table of names has random hashes. The one line holds a lambda that never ran, in a
     * statement that did. */
    ck_assert_str_eq(test_run_ok("join ours.lines theirs.lines | awk '$2 != $3 && !/NameTable/'"),
                     "Utilities/ReflectionUtils.cs:920 0 1\n");
    assert_branches_are_coverlets();
}
END_TEST

static char *tests_of(int line)
{
    return test_run_ok(
        "blockpipe coverage tests.nettrace " CART " --tests-of Cart.cs:%d | sort | xargs", line);
}

START_TEST(dotnet_test_is_covered_to_its_end_and_names_its_tests)
{
    const char *built = test_deps_path("dotnet-xunit");
    test_run_ok("cp -r '%s/source' .", built);
    test_result result = test_run("blockpipe coverage --by-test --json -o tests.nettrace " CART
                                  " --omit '*/Tests.cs' -- dotnet test '%s/Tests.dll'",
                                  built);
    ck_assert_msg(result.status == 0, "%s", result.err);
    assert_lacks(result.err, "warning");
    const cJSON *file = json_member(test_json(result.out), "files")->child;
    ck_assert_uint_eq(json_number(file, "covered_lines"), json_number(file, "lines"));
    ck_assert_str_eq(test_keep(cJSON_PrintUnformatted(json_member(file, "missing_branches"))),
                     "[[12,14]]");
    ck_assert_str_eq(tests_of(6), "Shop.NewCart\n");
    ck_assert_str_eq(tests_of(8), "Shop.Checkout.Pays Shop.NewCart.Adds\n");
    ck_assert_str_eq(tests_of(13), "Shop.Checkout.Pays\n");
    ck_assert_str_eq(tests_of(17), "\n");
    size_t size;
    test_read_file("tests.nettrace", &size);
    ck_assert_uint_lt(size, 50000);
}
END_TEST

static const char labelling_source[] =
    "class App { static int sum;\n"
    "  static void Label(string name) { "
    "System.AppDomain.CurrentDomain.SetData(\"Blockpipe.Label\", name); }\n"
    "  static void Both() { sum++; }\n"
    "  static void One() { sum++; }\n"
    "  static void None() { sum++; }\n"
    "  static void Main() { Label(\"first\"); Both(); Label(\"z\\u00e9ro\"); Both(); One();\n"
    "    Label(null); None(); } }\n";

START_TEST(a_program_labels_its_own_work_and_runs_without_us)
{
    compile_app(labelling_source);
    test_run_ok("dotnet app.dll && blockpipe coverage -o run.nettrace -- %s app.dll",
                launchers[_i]);
    static const char *const expected[] = {"first\nz\u00e9ro\n", "z\u00e9ro\n", ""};
    for (size_t i = 0; i < BP_COUNT_OF(expected); i++)
        ck_assert_str_eq(
            test_run_ok("blockpipe coverage run.nettrace --tests-of app.cs:%zu", 3 + i),
            expected[i]);
}
END_TEST

START_TEST(a_line_after_a_throw_is_covered_only_if_it_ran)
{
    compile_app("class App { static int[] items = { 1 }; static int sum;\n"
                "  static void Sometimes(int i) { sum += items[i];\n"
                "    sum++; }\n"
                "  static void Always(int i) { sum += items[i + 1];\n"
                "    sum++; }\n"
                "  static void Main() { for (int i = 0; i < 2; i++) {\n"
                "    try { Sometimes(i); } catch { } try { Always(i); } catch { } } } }\n");
    test_run_ok("blockpipe coverage -o run.nettrace -- %s app.dll", launchers[_i]);
    char *lines = test_run_ok("blockpipe export run.nettrace --format lcov");
    assert_contains(lines, "DA:3,1\nDA:4,1\nDA:5,0\n");
}
END_TEST

static bool sees_it_spin(const test_process *server)
{
    test_run_ok("blockpipe collect -p %d --counts covered --duration 200ms -o run.nettrace",
                server->pid);
    return calls_of(complete_report("run.nettrace"), "Cases.Program.Spin()") > 0;
}

START_TEST(probes_that_fire_once_answer_each_session_and_pass_for_no_counts)
{
    test_process *server = test_start("%s --counts=covered Cases/Cases.dll serve", launchers[_i]);
    test_wait_for_out(server, "ready");
    for (int session = 0; session < 2; session++) {
        wait_until(sees_it_spin(server));
        ck_assert_uint_eq(calls_of(test_report("run.nettrace"), "Cases.Flow.CountDown(int32)"), 0);
    }
    test_result counted = test_run(
        "blockpipe collect -p %d --counts blocks --duration 200ms -o run.nettrace", server->pid);
    assert_contains(counted.err, "start it with --counts=blocks");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("coverage of .NET");
    test_require(test_file_exists(test_build_path("bin/blockpipe-dotnet")),
                 "blockpipe-dotnet was not built");
    test_require(test_file_exists(test_deps_path("dotnet-xunit")) &&
                     test_file_exists(test_deps_path("dotnet-json")),
                 "the .NET programs are not built");
    tcase_add_test(workload_case(suite, "coverlet"),
                   a_real_librarys_lines_and_branches_are_coverlets);
    TCase *tests = workload_case(suite, "labels");
    tcase_add_test(tests, dotnet_test_is_covered_to_its_end_and_names_its_tests);
    tcase_add_loop_test(tests, a_program_labels_its_own_work_and_runs_without_us, 0, 2);
    tcase_add_loop_test(tests, probes_that_fire_once_answer_each_session_and_pass_for_no_counts, 0,
                        2);
    tcase_add_loop_test(tests, a_line_after_a_throw_is_covered_only_if_it_ran, 0, 2);
    return suite;
}
