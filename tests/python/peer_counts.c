/* Block counts against opcode tracing, against programs that count themselves, and against
 * coverage.py. */
#include <stdlib.h>

#include "tests/python/pythons.h"

static uint64_t number_at(const cJSON *pair, int index)
{
    return (uint64_t)cJSON_GetArrayItem(pair, index)->valuedouble;
}

static uint64_t exits_at(const cJSON *function, uint64_t offset)
{
    const cJSON *early = NULL;
    cJSON_ArrayForEach (early, cJSON_GetObjectItem(function, "early_exits"))
        if (json_number(early, "offset") == offset)
            return json_number(early, "count");
    return 0;
}

/* A block's count is how often its first instruction ran. Every other instruction ran that often
 * less the early exits before it, give or take the frames that were inside at either end. */
static const char *find_difference(const cJSON *function, const cJSON *traced)
{
    const cJSON *block = json_member(function, "blocks")->child;
    const cJSON *pair = NULL;
    long long implied = 0;
    cJSON_ArrayForEach (pair, json_member(traced, "counts")) {
        uint64_t offset = number_at(pair, 0);
        long long slack = (long long)json_number(traced, "in_flight");
        if (block && json_number(block, "offset") == offset) {
            implied = (long long)json_number(block, "count");
            slack = 0;
            block = block->next;
        } else if (!number_at(pair, 2)) {
            implied = 0; /* it is unreachable */
        }
        if (llabs(implied - (long long)number_at(pair, 1)) > slack)
            return test_format("offset %lu counts %lld, and ran %lu times", offset, implied,
                               number_at(pair, 1));
        implied -= (long long)exits_at(function, offset);
    }
    if (is_approximate(function))
        return "it is marked approximate";
    return block ? test_format("no instruction is at %lu", json_number(block, "offset")) : NULL;
}

static bool is_same_function(const cJSON *function, const cJSON *traced)
{
    return strcmp(json_text(function, "name"), json_text(traced, "name")) == 0 &&
           cJSON_IsNumber(json_member(function, "line")) &&
           json_number(function, "line") == json_number(traced, "line") &&
           strstr(json_text(function, "module"), json_text(traced, "file"));
}

/* One line may define several lambdas or generator expressions: one of them has to agree. */
static void assert_traced_function_agrees(const cJSON *report, const cJSON *traced)
{
    const char *difference = "it is not in the trace";
    const cJSON *function = NULL;
    cJSON_ArrayForEach (function, json_member(report, "functions"))
        if (difference && is_same_function(function, traced))
            difference = find_difference(function, traced);
    ck_assert_msg(!difference, "%s in %s: %s", json_text(traced, "name"), json_text(traced, "file"),
                  difference);
}

static cJSON *assert_agrees_with_oracle(int least_functions)
{
    cJSON *report = complete_report("blocks.nettrace");
    const cJSON *oracle = test_json(test_read_file("oracle.json", NULL));
    const cJSON *each = NULL;
    uint64_t traced_calls = 0, counted_calls = 0;
    ck_assert_int_ge(cJSON_GetArraySize(oracle), least_functions);
    cJSON_ArrayForEach (each, oracle) {
        assert_traced_function_agrees(report, each);
        traced_calls += number_at(json_member(each, "counts")->child, 1);
    }
    cJSON_ArrayForEach (each, json_member(report, "functions"))
        if (cJSON_IsNumber(json_member(each, "calls")) &&
            strcmp(json_text(each, "module"), "oracle.py") != 0)
            counted_calls += json_number(each, "calls");
    ck_assert_uint_eq(counted_calls, traced_calls);
    return report;
}

static cJSON *compare_separate_runs(int python, const char *workload, int least_functions)
{
    use_python(python);
    test_run_ok("python $PROGRAMS/oracle.py trace %s", workload);
    test_run_ok("python $PROGRAMS/oracle.py record %s", workload);
    return assert_agrees_with_oracle(least_functions);
}

START_TEST(every_construct_agrees_with_opcode_tracing)
{
    cJSON *report = compare_separate_runs(_i, "constructs", 24);
    ck_assert_uint_eq(calls_of(report, "never_called"), 0);
    ck_assert_uint_eq(calls_of(report, "never_called.<locals>.<lambda>"), 0);
    ck_assert_int_ge(
        cJSON_GetArraySize(json_member(report_function(report, "never_called"), "blocks")), 3);
}
END_TEST

START_TEST(rare_control_flow_agrees_with_opcode_tracing)
{
    compare_separate_runs(_i, "rarities", 20);
}
END_TEST

START_TEST(frames_in_flight_at_both_ends_agree_with_opcode_tracing)
{
    compare_separate_runs(_i, "in_flight", 18);
}
END_TEST

START_TEST(the_standard_library_agrees_with_opcode_tracing)
{
    compare_separate_runs(_i, "library", 400);
}
END_TEST

START_TEST(counts_hold_while_another_tool_traces_every_opcode)
{
    use_python(_i);
    test_run_ok("python $PROGRAMS/oracle.py both constructs");
    assert_agrees_with_oracle(24);
}
END_TEST

START_TEST(counts_hold_beside_cprofile_and_coverage)
{
    /* Under cProfile, closing a generator runs its handler, so the oracle runs under it too. It
     * cannot under coverage.py: 3.12 drops an instruction event when a line event is disabled. */
    static const struct {
        const char *beside_oracle;
        const char *beside_blockpipe;
    } tools[] = {{"-m cProfile -o profile.out", "-m cProfile -o profile.out"},
                 {"", "-m coverage run --include='*/constructs.py'"}};
    use_python(_i);
    setenv("COVERAGE_CORE", "sysmon", 1);
    for (size_t tool = 0; tool < BP_COUNT_OF(tools); tool++) {
        test_run_ok("python %s $PROGRAMS/oracle.py trace constructs", tools[tool].beside_oracle);
        test_run_ok("python %s $PROGRAMS/oracle.py record constructs",
                    tools[tool].beside_blockpipe);
        cJSON *report = complete_report("blocks.nettrace");
        const cJSON *traced = NULL;
        cJSON_ArrayForEach (traced, test_json(test_read_file("oracle.json", NULL)))
            assert_traced_function_agrees(report, traced);
    }
    assert_contains(test_run_ok("python -c 'import pstats; "
                                "pstats.Stats(\"profile.out\").print_stats(\"matches\")'"),
                    " 180 ");
    assert_contains(test_run_ok("python -m coverage report"), "constructs.py");
}
END_TEST

static void assert_counts_itself_alike(int python, const char *how, int rounds)
{
    use_python(python);
    const char *source =
        test_read_file(test_source_path("tests/python/programs/self_counting.py"), NULL);
    cJSON *expected = test_json(test_run_ok("python $PROGRAMS/self_counting.py %s", how));
    ck_assert_int_eq(cJSON_GetArraySize(expected), rounds);
    for (int round = 0; round < rounds; round++) {
        const char *record = lcov_record(test_format("%d.nettrace", round), "self_counting.py");
        const cJSON *hits = cJSON_GetArrayItem(expected, round);
        for (int place = 0; place < cJSON_GetArraySize(hits); place++) {
            long count =
                lcov_line_count(record, line_with(source, test_format("hits[%d] += 1", place)));
            /* A line that a frame came through before the session is not listed as missed. */
            ck_assert_msg((count < 0 ? 0 : count) == (long)number_at(hits, place),
                          "round %d: hits[%d] counts %ld, and ran %lu times", round, place, count,
                          number_at(hits, place));
        }
    }
}

START_TEST(threads_paused_anywhere_are_counted_exactly)
{
    assert_counts_itself_alike(_i, "by_threads", 12);
}
END_TEST

START_TEST(frames_paused_by_a_signal_are_counted_exactly)
{
    assert_counts_itself_alike(_i, "by_signals", 13);
}
END_TEST

START_TEST(an_interrupt_at_any_pause_is_counted_exactly)
{
    assert_counts_itself_alike(_i, "by_interrupts", 1);
}
END_TEST

START_TEST(lines_after_an_exception_count_only_when_reached)
{
    use_python(_i);
    test_run_ok("python $PROGRAMS/oracle.py record constructs");
    const char *source =
        test_read_file(test_source_path("tests/python/programs/constructs.py"), NULL);
    const char *record = lcov_record("blocks.nettrace", "constructs.py");
    ck_assert_int_eq(lcov_line_count(record, line_with(source, "before // divisor")), 20 * 14);
    ck_assert_int_eq(lcov_line_count(record, line_with(source, "quotient + 1")), 20 * 8);
}
END_TEST

START_TEST(traces_merge_and_compare_like_any_other)
{
    use_python(_i);
    const char *source = "def work():\n    return 1\nimport sys\n"
                         "for _ in range(int(sys.argv[1])):\n    work()\n";
    test_write_file("app.py", source);
    test_run_ok("blockpipe collect --counts blocks -o few -- blockpipe-python app.py 100");
    test_run_ok("blockpipe collect --counts blocks -o many -- blockpipe-python app.py 3000");
    test_run_ok("blockpipe merge few many -o both");
    ck_assert_uint_eq(calls_of(complete_report("both"), "work"), 3100);
    ck_assert_int_eq(lcov_line_count(lcov_record("both", "app.py"), line_with(source, "return")),
                     3100);
    const cJSON *work =
        report_function(test_json(test_run_ok("blockpipe diff few many --json")), "work");
    ck_assert_str_eq(json_text(work, "status"), "same");
    ck_assert_uint_eq(json_number(json_member(work, "base"), "calls"), 100);
    ck_assert_uint_eq(json_number(json_member(work, "new"), "calls"), 3000);
}
END_TEST

START_TEST(the_lines_that_ran_are_those_of_coverage_py)
{
    use_python(_i);
    test_run_ok("python $PROGRAMS/covered_lines.py coverage > expected.txt");
    test_run_ok("python $PROGRAMS/covered_lines.py blockpipe");
    test_run_ok("blockpipe export blocks.nettrace --format lcov -o lines.info");
    test_run_ok("python $PROGRAMS/covered_lines.py lcov > got.txt");
    ck_assert_str_eq(test_run("diff expected.txt got.txt | head -40").out, "");
    test_run_ok("test $(wc -l < got.txt) -gt 2000");
}
END_TEST

START_TEST(a_session_leaves_the_bytecode_and_later_tracers_as_it_found_them)
{
    use_python(_i);
    test_run_ok("python $PROGRAMS/afterwards.py");
}
END_TEST

START_TEST(counts_that_cannot_be_exact_are_marked)
{
    static const char *const causes[] = {
        "all_tools_taken", "inside_a_callback",        "greenlets",
        "a_jump",          "starting_while_unwinding", "stopping_while_unwinding"};
    use_python(_i);
    for (size_t cause = 0; cause < BP_COUNT_OF(causes); cause++) {
        test_run_ok("python $PROGRAMS/inexact.py %s", causes[cause]);
        ck_assert_msg(is_approximate(report_function(complete_report("blocks.nettrace"), "joins")),
                      "not marked with %s", causes[cause]);
    }
}
END_TEST

Suite *test_suite(void)
{
    require_pythons();
    Suite *suite = suite_create("python.counts");
    TCase *oracle = test_case(suite, "oracle");
    add_python_test(oracle, every_construct_agrees_with_opcode_tracing);
    add_python_test(oracle, rare_control_flow_agrees_with_opcode_tracing);
    add_python_test(oracle, frames_in_flight_at_both_ends_agree_with_opcode_tracing);
    add_python_test(oracle, the_standard_library_agrees_with_opcode_tracing);
    TCase *tools = test_case(suite, "tools");
    add_python_test(tools, counts_hold_while_another_tool_traces_every_opcode);
    add_python_test(tools, counts_hold_beside_cprofile_and_coverage);
    add_python_test(tools, a_session_leaves_the_bytecode_and_later_tracers_as_it_found_them);
    add_python_test(tools, counts_that_cannot_be_exact_are_marked);
    TCase *pauses = test_case(suite, "pauses");
    add_python_test(pauses, threads_paused_anywhere_are_counted_exactly);
    add_python_test(pauses, frames_paused_by_a_signal_are_counted_exactly);
    add_python_test(pauses, an_interrupt_at_any_pause_is_counted_exactly);
    TCase *lines = test_case(suite, "lines");
    add_python_test(lines, lines_after_an_exception_count_only_when_reached);
    add_python_test(lines, the_lines_that_ran_are_those_of_coverage_py);
    add_python_test(test_case(suite, "comparing"), traces_merge_and_compare_like_any_other);
    return suite;
}
