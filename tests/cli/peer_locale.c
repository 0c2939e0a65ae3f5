/* A locale whose decimal mark is a comma, for the collector and for a program that hosts a
 * provider. */
#include <blockpipe/provider.h>
#include <locale.h>
#include <stdlib.h>

#include "tests/support/test.h"

#define LOCALE "de_DE.ISO-8859-1"
#define GERMAN_PROGRAM                                                                             \
    "assert(os.setlocale('')) print(('%.1f'):format(0.5)) io.flush()\n"                            \
    "local function work() end\n"                                                                  \
    "repeat work() until os.clock() > tonumber(arg[1]) / 1000\n"

static void use_comma_locale(void)
{
    test_run_ok("localedef -i de_DE -f ISO-8859-1 ./" LOCALE);
    setenv("LOCPATH", getenv("TMPDIR"), 1);
    setenv("LC_ALL", LOCALE, 1);
    test_write_file("app.lua", GERMAN_PROGRAM);
}

START_TEST(the_collector_reads_and_writes_the_same_as_in_any_locale)
{
    use_comma_locale();
    ck_assert_str_eq(
        test_run_ok("blockpipe collect --interval 0.25ms -o a -- blockpipe-lua app.lua 30"),
        "0,5\n");
    test_run_ok("blockpipe collect --interval 0,25ms -o b -- blockpipe-lua app.lua 50");
    ck_assert_uint_eq(json_number(test_report("a"), "interval_ns"), 250000);
    ck_assert_uint_eq(json_number(test_report("b"), "interval_ns"), 250000);
    static const char *const commands[] = {"report a",
                                           "report a --json",
                                           "annotate a",
                                           "diff a b --hot 99.5",
                                           "diff a b --json",
                                           "validate a b --json",
                                           "export a -f speedscope -o -",
                                           "export a -f chrome -o -",
                                           "export a -f flamegraph -o -"};
    for (size_t index = 0; index < BP_COUNT_OF(commands); index++) {
        const char *german = test_run("blockpipe %s", commands[index]).out;
        ck_assert_str_ne(german, "");
        ck_assert_str_eq(german, test_run("LC_ALL=C blockpipe %s", commands[index]).out);
    }
}
END_TEST

START_TEST(a_provider_reads_its_interval_whatever_its_hosts_locale)
{
    use_comma_locale();
    ck_assert_ptr_nonnull(setlocale(LC_ALL, ""));
    ck_assert_str_eq(test_format("%.1f", 0.5), "0,5");
    setenv("BLOCKPIPE_OUTPUT", "out", 1);
    setenv("BLOCKPIPE_INTERVAL", "0.25ms", 1);
    bp_provider *provider = NULL;
    bp_provider_options options = {.size = sizeof options, .runtime_name = "Plain"};
    ck_assert_int_eq(bp_provider_create(&options, &provider), 0);
    bp_provider_destroy(provider);
    ck_assert_uint_eq(json_number(test_report("out"), "interval_ns"), 250000);
}
END_TEST

static bool has_heap_size(const char *path)
{
    const cJSON *events = json_member(test_json(test_read_file(path, NULL)), "Events");
    for (const cJSON *event = events->child; event; event = event->next)
        if (strstr(json_text(event, "name"), "heap.size") && json_number(event, "value") > 10000)
            return true;
    return false;
}

/* Gauges travel as text. */
START_TEST(dotnet_counters_reads_the_gauges_of_such_a_host)
{
    use_comma_locale();
    test_process *lua = test_start("blockpipe-lua app.lua 1000000");
    test_wait_for_out(lua, "0,5");
    wait_until((test_run_ok("LC_ALL=C dotnet-counters collect -p %d --format json -o c.json "
                            "--duration 00:00:02",
                            lua->pid),
                has_heap_size("c.json")));
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    test_require_program("dotnet-counters");
    test_require(test_file_exists("/usr/share/i18n/locales/de_DE"), "locales is not installed");
    Suite *suite = suite_create("locale");
    TCase *tests = test_case(suite, "locale");
    tcase_add_test(tests, the_collector_reads_and_writes_the_same_as_in_any_locale);
    tcase_add_test(tests, a_provider_reads_its_interval_whatever_its_hosts_locale);
    tcase_add_test(tests, dotnet_counters_reads_the_gauges_of_such_a_host);
    return suite;
}
