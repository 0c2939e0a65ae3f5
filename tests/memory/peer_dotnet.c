/* .NET's heap and allocations, and .NET's and Chrome's tools as judges of ours. */
#include "tests/memory/checks.h"

static const char *shop(const char *arguments)
{
    return test_format("dotnet '%s' %s", test_deps_path("dotnet-shop/Shop.dll"), arguments);
}

START_TEST(known_amounts_are_estimated_within_a_tenth)
{
    cJSON *truth = check_known_amounts(shop("known"));
    double paused_ns = (double)json_number(truth, "paused_ns");
    ck_assert_double_eq_tol((double)json_number(complete_report("known"), "pause_ns"), paused_ns,
                            paused_ns / 2);
}
END_TEST

/* 3 to 8% of it would pass for alive if overwritten objects were not noticed. */
START_TEST(what_dies_in_background_collections_is_not_live)
{
    test_run_ok("blockpipe collect --memory -o trace -- %s", shop("background"));
    cJSON *report = complete_report("trace");
    cJSON *dead = report_function(report, "Shop.Program.Borrow(class System.Object[],int32)");
    cJSON *kept = report_function(report, "Shop.Program.Keep()");
    ck_assert_uint_lt(json_number(dead, "total_live_bytes"),
                      json_number(dead, "total_alloc_bytes") / 500);
    ck_assert_uint_gt(json_number(kept, "total_live_bytes"),
                      json_number(kept, "total_alloc_bytes") * 9 / 10);
}
END_TEST

/* Without the keyword for sampled allocations, .NET 10 sends what .NET 8 does. */
START_TEST(the_older_event_is_said_to_be_biased)
{
    test_run_ok("blockpipe collect --providers Microsoft-Windows-DotNETRuntime:1:5 -o ticks -- %s",
                shop("known"));
    const char *report = test_run_ok("blockpipe report ticks --measure alloc_bytes 2>&1");
    assert_contains(report, "Program.Large");
    assert_contains(report, "allocations are biased");
}
END_TEST

START_TEST(exceptions_and_waits_for_locks_are_measured_by_stack)
{
    double waited_ns =
        test_json(test_run_ok("blockpipe collect -o trace -- %s", shop("stalls")))->valuedouble;
    const char *thrown = test_run_ok("blockpipe report trace --measure exceptions | tr -s ' '");
    assert_contains(thrown, "300 System.FormatException");
    assert_contains(thrown, "100 System.TimeoutException");
    assert_contains(thrown, " 400 100.0% 400 Program.Refuse");
    cJSON *waiter = report_function(complete_report("trace"), "Shop.Program.AwaitLock()");
    ck_assert_double_le((double)json_number(waiter, "total_contention_ns"), waited_ns);
    ck_assert_double_ge((double)json_number(waiter, "total_contention_ns"), 300e6);
    static const char *const waits[][2] = {{"AwaitLock", "System.Threading.Monitor\n"},
                                           {"AwaitGate", "System.Threading.Lock\n"}};
    const char *all = test_run_ok("blockpipe report trace --measure contention");
    for (size_t index = 0; index < 2; index++) {
        const char *own = test_run_ok(
            "blockpipe report trace --measure contention --function '*%s*'", waits[index][0]);
        assert_contains(all, waits[index][1]);
        assert_contains(own, waits[index][1]);
        assert_lacks(own, waits[!index][1]);
    }
}
END_TEST

START_TEST(a_leak_in_asp_net_is_found)
{
    check_planted_leak(shop("server"), "Shop.Visit", "static visits.?.?");
}
END_TEST

/* Its lines are "SIZE COUNT NAME [MODULE]", and large objects have " (Bytes > 1K)" after the name.
 */
static void assert_counts_match_report(const cJSON *heap, const char *dump)
{
    cJSON *counts =
        test_json(test_run_ok("dotnet-gcdump report %s | tr -d , | sed -E "
                              "'s/\\[\\]([a-z])/<>\\1/g; s/  \\[[^]]*\\]$//; s/ "
                              "\\(Bytes > .*//' | awk '"
                              "NR > 4 && $1 > 0 { count = $2; sub(/^ *[0-9]+ +[0-9]+ +/, \"\"); "
                              "sub(/ +$/, \"\"); n[$0] += count } END "
                              "{ printf \"{\"; for (name in n) printf \"%%s\\\"%%s\\\":%%d\", "
                              "comma++ ? \",\" : \"\", name, n[name]; "
                              "print \"}\" }'",
                              dump));
    const cJSON *type = NULL;
    cJSON_ArrayForEach (type, json_member(heap, "types")) {
        char *plain = test_format("%s", json_text(type, "name"));
        for (char *comma; (comma = strchr(plain, ','));)
            memmove(comma, comma + 1, strlen(comma));
        ck_assert_uint_eq(json_number(counts, plain), json_number(type, "objects"));
    }
    ck_assert_int_eq(cJSON_GetArraySize(counts), cJSON_GetArraySize(json_member(heap, "types")));
    assert_contains(test_run_ok("dotnet-gcdump report %s | tr -d ,", dump),
                    test_format(" %.0f  GC Heap bytes", json_member(heap, "bytes")->valuedouble));
}

static void assert_devtools_agrees(const cJSON *heap, const char *source)
{
    const char *programs = test_source_path("tests/memory/programs");
    test_run_ok("blockpipe export %s -o x.heapsnapshot", source);
    cJSON *classes = test_json(
        test_run_ok("node --import='%s/resolvers.mjs' '%s/devtools.mjs' '%s' x.heapsnapshot",
                    programs, programs, test_deps_path("devtools")));
    const char *keys[] = {"objects", "bytes", "retained_bytes"};
    const cJSON *type = NULL;
    cJSON_ArrayForEach (type, json_member(heap, "types")) {
        const char *name = json_text(type, "name");
        for (size_t index = 0; index < BP_COUNT_OF(keys); index++)
            ck_assert_msg(json_number(json_member(classes, name), keys[index]) ==
                              json_number(type, keys[index]),
                          "%s of %s differ", keys[index], name);
    }
}

START_TEST(dotnet_s_heap_reads_as_in_the_other_tools)
{
    test_process *target = start_ready(shop("heap 100000"));
    heap_json(test_format("-p %d", target->pid));
    cJSON *heap = heap_json(test_format("-p %d -o heap.nettrace", target->pid));
    ck_assert_uint_eq(type_number(heap, "Shop.Order", "objects"), 50000);
    ck_assert_uint_eq(type_number(heap, "Shop.Order", "retained_bytes"),
                      UINT64_C(50000) * (32 + 40));
    assert_contains(fields_to("heap.nettrace", "Order"), "static ledgers.");
    test_run_ok("dotnet-gcdump convert heap.nettrace -o theirs.gcdump");
    assert_counts_match_report(heap, "theirs.gcdump");
    assert_counts_match_report(heap_json("theirs.gcdump"), "theirs.gcdump");
    assert_contains(fields_to("theirs.gcdump", "Order"), "ledgers.");
    test_run_ok("blockpipe export heap.nettrace -o ours.gcdump");
    assert_counts_match_report(heap, "ours.gcdump");
    assert_devtools_agrees(heap, "heap.nettrace");
}
END_TEST

START_TEST(stock_dotnet_gcdump_works_on_our_hosts)
{
    test_process *target =
        start_ready(_i == 0 ? test_format("%s 0", program("blockpipe-lua", "objects.lua"))
                            : program("blockpipe-python", "objects.py"));
    test_run_ok("dotnet-gcdump collect -p %d -o heap.gcdump", target->pid);
    cJSON *dumped = heap_json("heap.gcdump");
    ck_assert_uint_eq(type_number(dumped, _i == 0 ? "Point" : "Plain", "objects"),
                      _i == 0 ? 3000 : 5000);
    assert_counts_match_report(dumped, "heap.gcdump");
    assert_devtools_agrees(heap_json(test_format("-p %d -o heap.nettrace", target->pid)),
                           "heap.nettrace");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("dotnet-gcdump");
    test_require_program("node");
    test_require(test_file_exists(test_deps_path("dotnet-shop/Shop.dll")) &&
                     test_file_exists(test_deps_path("devtools")),
                 "run scripts/peers/dotnet-programs.sh and scripts/peers/memory.sh");
    Suite *suite = suite_create("memory.dotnet");
    TCase *tests = test_case(suite, "allocations");
    tcase_add_test(tests, known_amounts_are_estimated_within_a_tenth);
    tcase_add_test(tests, the_older_event_is_said_to_be_biased);
    tcase_add_test(tests, what_dies_in_background_collections_is_not_live);
    tcase_add_test(tests, exceptions_and_waits_for_locks_are_measured_by_stack);
    tcase_add_test(tests, a_leak_in_asp_net_is_found);
    tests = test_case(suite, "heap");
    tcase_add_test(tests, dotnet_s_heap_reads_as_in_the_other_tools);
    tcase_add_loop_test(tests, stock_dotnet_gcdump_works_on_our_hosts, 0, 2);
    return suite;
}
