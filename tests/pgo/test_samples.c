/* Exports of traces from .NET itself, against what the runtime wrote about the same program. */
#include <stdio.h>

#include "tests/pgo/text_profile.h"

static const char *samples;

static text_profile export_loops(const char *options)
{
    test_run_ok(
        "blockpipe export '%s/loops-blocks.nettrace' --assembly '%s/Loops.dll' -o out.pgo.txt %s",
        samples, samples, options);
    return text_profile_read("out.pgo.txt");
}

START_TEST(hashes_and_counts_are_the_runtimes)
{
    text_profile ours = export_loops("");
    text_profile theirs = text_profile_read(test_format("%s/loops-blocks.pgo.txt", samples));
    ck_assert_uint_eq(ours.count, 16);
    for (size_t i = 0; i < ours.count; i++) {
        const text_method *method = &ours.methods[i];
        const text_method *expected = text_profile_find(theirs, method);
        ck_assert_msg(expected, "the hashes of %s differ", method->name);
        /* The runtime counts each instantiation apart; ours all get the sum. */
        ck_assert_str_eq(text_method_counts(method), strcmp(method->name, "Loops.Pick") == 0
                                                         ? "0:10 3:7 5:3"
                                                         : text_method_counts(expected));
    }
}
END_TEST

START_TEST(derived_edges_are_those_that_the_jit_counted)
{
    text_profile ours = export_loops("--edges");
    char *table = test_read_file(test_format("%s/loops-edges.tsv", samples), NULL);
    const char *const names[] = {"SumThirds",     "Nested",     "Classify", "Fib",
                                 "NeverNegative", "CountSides", "Main"};
    for (size_t i = 0; i < BP_COUNT_OF(names); i++) {
        const text_method *method = text_profile_named(ours, test_format("Loops.%s", names[i]));
        const char *marker = test_format("\tLoops\t%s\t0\t385\t", names[i]);
        size_t rows = 0;
        for (const char *row = table; (row = strstr(row, marker)); row++, rows++) {
            text_record expected;
            ck_assert_int_eq(sscanf(row + strlen(marker), "%u %u %u", &expected.offset,
                                    &expected.other, &expected.count),
                             3);
            const text_record *derived = text_method_find(method, &expected);
            ck_assert_msg(derived && derived->kind == 385, "%s lacks an edge", method->name);
            /* Above 8192 the JIT's own counts were statistical, and stopped at a replacement. */
            if (derived->count < 8192 && strcmp(names[i], "Nested") != 0)
                ck_assert_uint_eq(derived->count, expected.count);
        }
        ck_assert_uint_eq(method->record_count, rows);
    }
}
END_TEST

START_TEST(changed_code_is_noticed_without_any_identity)
{
    size_t size = 0;
    char *bytes = test_read_file(test_format("%s/Loops.dll", samples), &size);
    static const char fibonacci[] = "\x02\x18\x2F\x02\x02\x2A"; /* if (n < 2) return n; */
    char *code = memmem(bytes, size, fibonacci, strlen(fibonacci));
    ck_assert_ptr_nonnull(code);
    memset(code, 0, strlen(fibonacci));
    test_write_bytes("Loops.dll", bytes, size);
    assert_one_line_error(
        test_run("blockpipe export '%s/loops-blocks.nettrace' --assembly . -o out.mibc", samples),
        1, "differs from the assembly that was profiled (Loops.Fib(int32) has changed)");
}
END_TEST

START_TEST(a_trace_without_modules_says_how_to_record_them)
{
    assert_one_line_error(
        test_run("blockpipe export '%s/loops-edges.nettrace' -o out.mibc", samples), 1,
        "does not say which assemblies");
}
END_TEST

Suite *test_suite(void)
{
    samples = test_require_sample("pgo");
    Suite *suite = suite_create("pgo samples");
    TCase *tests = test_case(suite, "loops");
    tcase_add_test(tests, hashes_and_counts_are_the_runtimes);
    tcase_add_test(tests, derived_edges_are_those_that_the_jit_counted);
    tcase_add_test(tests, changed_code_is_noticed_without_any_identity);
    tcase_add_test(tests, a_trace_without_modules_says_how_to_record_them);
    return suite;
}
