/* Real .NET programs read as their source does: short names, and lines from their PDBs. */
#include <stdlib.h>

#include "server/clr/symbols.h"
#include "server/profile/trace_file.h"
#include "tests/support/test.h"

#define FETCH "Store.Shop+<Fetch>d__1.MoveNext()"

static bool has_sample_on_line(const char *path, uint32_t line)
{
    trace_file *trace;
    if (trace_file_open(path, NULL, &trace, NULL) < 0)
        return false;
    const profile *source = trace_file_profile(trace);
    bool found = false;
    for (size_t index = 0; index < source->locations.count; index++) {
        profile_location place = source->locations.items[index];
        found |= place.line == line && !strcmp(source->functions.items[place.function].name, FETCH);
    }
    trace_file_close(trace);
    return found;
}

START_TEST(samples_and_counts_have_the_compilers_lines)
{
    test_process *run = test_start("blockpipe collect --counts blocks -o out -- dotnet '%s'",
                                   test_deps_path("dotnet-lines/Lines.dll"));
    static const uint32_t lines[] = {16, 18};
    for (size_t index = 0; index < BP_COUNT_OF(lines); index++) {
        test_wait_for_out(run, test_format("waits on line %u.", lines[index]));
        wait_until(has_sample_on_line("out", lines[index]));
        test_send(run, "\n");
    }
    ck_assert_int_eq(test_finish(run).status, 0);
    test_run_ok("blockpipe merge out -o merged");
    ck_assert(has_sample_on_line("merged", lines[1]));

    const char *report = test_run_ok("blockpipe report out --idle --top 5000");
    assert_contains(report, " Shop.Price(int) ");
    assert_contains(report, " Shop.Main.lambda ");
    assert_lacks(report, "d__1");
    ck_assert_uint_eq(json_number(report_function(test_report("out"), FETCH), "line"), 16);
    const char *lcov =
        test_run_ok("blockpipe export out -f lcov --source-root '%s' --function 'Store.*'",
                    test_source_path("tests/profile/lines"));
    assert_contains(lcov, "DA:23,100\nDA:25,25\nDA:27,75\n");
    assert_contains(test_run_ok("blockpipe annotate out Shop.Fetch --source-root '%s'",
                                test_source_path("tests/profile/lines")),
                    "await Task.Yield();");
}
END_TEST

static uint64_t line_of_classify(void)
{
    cJSON *function = report_function(test_report("out"), "Workload.Program.Classify(int32)");
    return cJSON_IsNumber(json_member(function, "line")) ? json_number(function, "line") : 0;
}

START_TEST(only_the_pdb_of_the_same_build_gives_lines)
{
    test_run_ok("cp -r '%s' app", test_deps_path("dotnet-workload"));
    test_run("blockpipe collect --counts blocks -o out -- dotnet app/Workload.dll count 4");
    uint64_t line = line_of_classify();
    ck_assert_uint_gt(line, 0);
    assert_contains(test_run_ok("sed -n '%lu,+1p' app/source/Program.cs", line), "number % 4");
    test_run_ok("mv app/Workload.pdb .");
    ck_assert_uint_eq(line_of_classify(), line);
    test_run_ok("cp '%s' Workload.pdb", test_deps_path("dotnet-shop/Shop.pdb"));
    ck_assert_uint_eq(line_of_classify(), 0);
}
END_TEST

START_TEST(a_damaged_pdb_is_survived)
{
    size_t size = 0, read = 0;
    uint8_t *bytes =
        (uint8_t *)test_read_file(test_deps_path("dotnet-workload/Workload.pdb"), &size);
    /* The id starts the first stream, whose offset follows the version's text. */
    uint8_t id[16];
    memcpy(id, bytes + bytes[20 + bytes[12]], sizeof id);
    uint64_t seed = 1;
    clr_sequence_points points = {0};
    bp_buffer path = {0};
    for (int round = 0; round < 3000; round++) {
        size_t place = test_random(&seed) % size;
        uint8_t kept = bytes[place];
        bytes[place] = (uint8_t)test_random(&seed);
        clr_symbols *symbols = clr_symbols_create(bp_cursor_over(bytes, size), id);
        for (uint32_t row = 0; symbols && row < 20; row++)
            read += clr_symbols_read_method(symbols, row, &points, &path);
        clr_symbols_destroy(symbols);
        bytes[place] = kept;
    }
    ck_assert_uint_gt(read, 3000);
    bp_array_fini(&points);
    bp_buffer_fini(&path);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("dotnet");
    test_require(test_file_exists(test_deps_path("dotnet-lines/Lines.dll")),
                 "the .NET programs are not built");
    Suite *suite = suite_create("dotnet_lines");
    TCase *tests = test_case(suite, "lines");
    tcase_add_test(tests, samples_and_counts_have_the_compilers_lines);
    tcase_add_test(tests, only_the_pdb_of_the_same_build_gives_lines);
    tcase_add_test(tests, a_damaged_pdb_is_survived);
    return suite;
}
