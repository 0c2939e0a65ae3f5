/* The command line of blockpipe-mono, its cache, and the assemblies that it finds. */
#include "tests/pgo/workloads.h"

#define FLOW "Cases/Cases.dll flow"
#define FLOW_RESULT "2103\n"

static char *cache_entries(void)
{
    return test_run_ok("if [ -d cache/mono ]; then ls -i cache/mono; fi");
}

static void compile(const char *output, const char *options, const char *source)
{
    test_write_file("source.cs", source);
    test_run_ok("mcs -optimize -out:%s %s source.cs", output, options);
}

START_TEST(the_program_sees_its_own_unchanged_files)
{
    char *before = test_run_ok("ls -lR --full-time Cases && cksum Cases/*");
    ck_assert_str_eq(test_run_ok("blockpipe-mono --gc=sgen Cases/Cases.dll location"),
                     test_run_ok("mono --interpreter Cases/Cases.dll location"));
    ck_assert_str_eq(test_run_ok("ls -lR --full-time Cases && cksum Cases/*"), before);
}
END_TEST

START_TEST(without_counts_the_original_runs)
{
    assert_contains(
        test_run_ok("blockpipe collect --counts none -o run.nettrace -- blockpipe-mono " FLOW),
        FLOW_RESULT);
    ck_assert_str_eq(test_run_ok("blockpipe-mono --counts=none " FLOW), FLOW_RESULT);
    ck_assert_str_eq(cache_entries(), "");
}
END_TEST

START_TEST(one_entry_serves_launches_at_once_and_every_mode)
{
    test_process *launches[3];
    for (size_t i = 0; i < BP_COUNT_OF(launches); i++)
        launches[i] = test_start("blockpipe-mono " FLOW);
    for (size_t i = 0; i < BP_COUNT_OF(launches); i++)
        ck_assert_str_eq(test_finish(launches[i]).out, FLOW_RESULT);
    char *entries = cache_entries();
    ck_assert_uint_eq(count_occurrences(entries, "\n"), 1);
    ck_assert_str_eq(test_run_ok("blockpipe-mono --counts=calls --atomic '--filter=*Run*' " FLOW),
                     FLOW_RESULT);
    ck_assert_str_eq(cache_entries(), entries);
}
END_TEST

START_TEST(a_damaged_or_unusable_cache_costs_only_time)
{
    test_run_ok("blockpipe-mono " FLOW);
    char *intact = test_run_ok("wc -c cache/mono/*");
    test_run_ok("truncate -s 5000 cache/mono/*");
    test_run_ok("touch -d '40 days ago' cache/mono/probed-unused");
    ck_assert_str_eq(test_run_ok("blockpipe-mono " FLOW), FLOW_RESULT);
    ck_assert_str_eq(test_run_ok("wc -c cache/mono/*"), intact);

    test_run_ok("rm cache/mono/* && chmod 777 cache/mono");
    cJSON *report = record_blocks("run.nettrace", "blockpipe-mono", FLOW);
    ck_assert_uint_eq(json_number(report_function(report, "Cases.Flow.Run()"), "calls"), 1);
    ck_assert_str_eq(cache_entries(), "");
}
END_TEST

START_TEST(a_rebuild_of_the_same_size_and_time_is_noticed)
{
    for (int i = 1; i <= 2; i++) {
        compile("app.exe", "-debug",
                test_format("class App {\n static int Main()\n { return %d; }\n}", i));
        test_run_ok("touch -d 2020-01-01 app.exe app.exe.mdb");
        ck_assert_int_eq(
            test_run("blockpipe collect -o run.nettrace -- blockpipe-mono app.exe").status, i);
    }
    ck_assert_uint_eq(
        json_number(report_function(test_report("run.nettrace"), "App.Main()"), "line"), 3);
}
END_TEST

START_TEST(assemblies_that_are_loaded_later_are_counted)
{
    static const char plugin[] = "public class %s { public override string ToString() => \"\"; }";
    test_run_ok("mkdir elsewhere");
    compile("ByName.dll", "-target:library", test_format(plugin, "ByName"));
    compile("elsewhere/ByPath.dll", "-target:library", test_format(plugin, "ByPath"));
    compile(
        "app.exe", "",
        "using System.Reflection; class App { static void Main() {"
        "Assembly.Load(\"ByName\").CreateInstance(\"ByName\").ToString();"
        "Assembly.LoadFrom(\"elsewhere/ByPath.dll\").CreateInstance(\"ByPath\").ToString(); }}");
    cJSON *report =
        record_blocks("run.nettrace", "blockpipe-mono --probe=elsewhere/ByPath.dll", "app.exe");
    ck_assert_uint_eq(json_number(report_function(report, "ByName.ToString()"), "calls"), 1);
    ck_assert_uint_eq(json_number(report_function(report, "ByPath.ToString()"), "calls"), 1);
}
END_TEST

START_TEST(a_wrong_program_or_option_gets_one_clear_line)
{
    test_run_ok("head -c 2000 Cases/Cases.dll >cut.dll");
    assert_one_line_error(test_run("blockpipe-mono absent.dll"), 1,
                          "cannot read absent.dll: No such file");
    assert_one_line_error(test_run("blockpipe-mono cut.dll"), 1, "cut.dll is damaged");
    assert_one_line_error(test_run("blockpipe-mono /bin/true"), 1, "true is native code");
    assert_one_line_error(test_run("blockpipe-mono --counts=all " FLOW), 2,
                          "use none, calls, blocks or covered");
    assert_one_line_error(test_run("blockpipe-mono --counts calls " FLOW), 2, "--counts=VALUE");
    assert_contains(test_run_ok("blockpipe-mono --version"), "Mono");
    assert_contains(test_run("blockpipe-mono --help").out, "--atomic");
}
END_TEST

START_TEST(a_damaged_dependency_is_reported_and_left_to_mono)
{
    test_run_ok("truncate -s 2000 JsonApp/Newtonsoft.Json.dll");
    assert_contains(test_run("blockpipe-mono JsonApp/JsonApp.dll").err,
                    "Newtonsoft.Json.dll is damaged");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mono launch");
    TCase *tests = workload_case(suite, "launch");
    tcase_add_test(tests, the_program_sees_its_own_unchanged_files);
    tcase_add_test(tests, without_counts_the_original_runs);
    tcase_add_test(tests, one_entry_serves_launches_at_once_and_every_mode);
    tcase_add_test(tests, a_damaged_or_unusable_cache_costs_only_time);
    tcase_add_test(tests, a_rebuild_of_the_same_size_and_time_is_noticed);
    tcase_add_test(tests, assemblies_that_are_loaded_later_are_counted);
    tcase_add_test(tests, a_wrong_program_or_option_gets_one_clear_line);
    tcase_add_test(tests, a_damaged_dependency_is_reported_and_left_to_mono);
    return suite;
}
