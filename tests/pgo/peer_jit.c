/* Against .NET's JIT: the profile that it collects itself, and what it does with ours. */
#include "tests/pgo/text_profile.h"
#include "tests/pgo/workloads.h"

#define JSON_APP "JsonApp/JsonApp.dll"
#define LIBRARY "Newtonsoft.Json"
#define TOP 50

typedef struct {
    uint64_t token;
    uint64_t executions;
    const cJSON *function;
} ranked_method;

typedef BP_ARRAY(ranked_method) ranking;

static int compare_ranks(const void *left_item, const void *right_item)
{
    const ranked_method *left = left_item;
    const ranked_method *right = right_item;
    return left->executions != right->executions ? BP_COMPARE(right->executions, left->executions)
                                                 : BP_COMPARE(left->token, right->token);
}

static ranking rank_library(const cJSON *report)
{
    ranking methods = {0};
    const cJSON *function;
    cJSON_ArrayForEach (function, json_member(report, "functions")) {
        if (strcmp(json_text(function, "module"), LIBRARY) == 0 && block_executions(function) > 0)
            *bp_array_push(&methods) = (ranked_method){json_number(function, "token"),
                                                       block_executions(function), function};
    }
    bp_array_sort(&methods, compare_ranks);
    test_keep(methods.items);
    return methods;
}

static size_t rank_of(ranking methods, uint64_t token)
{
    size_t rank = 0;
    while (rank < methods.count && methods.items[rank].token != token)
        rank++;
    return rank;
}

static void assert_same_blocks(const cJSON *ours, const cJSON *theirs)
{
    const cJSON *own = json_member(ours, "blocks")->child;
    const cJSON *other = json_member(theirs, "blocks")->child;
    while (own && other && json_number(own, "offset") == json_number(other, "offset")) {
        own = own->next;
        other = other->next;
    }
    ck_assert_msg(!own && !other, "the blocks of %s differ", json_text(ours, "name"));
}

START_TEST(the_interpreter_finds_the_jits_blocks_and_hot_methods)
{
    ranking ours = rank_library(record_blocks("mono.nettrace", "blockpipe-mono", JSON_APP));
    ranking theirs = rank_library(record_blocks("jit.nettrace", "dotnet", JSON_APP));
    ck_assert_uint_gt(theirs.count, 600);
    size_t shared_top = 0;
    size_t equal_counts = 0;
    for (size_t i = 0; i < theirs.count; i++) {
        const cJSON *expected = theirs.items[i].function;
        size_t rank = rank_of(ours, theirs.items[i].token);
        ck_assert_msg(rank < ours.count, "%s did not run on Mono", json_text(expected, "name"));
        assert_same_blocks(ours.items[rank].function, expected);
        shared_top += i < TOP && rank < TOP;
        equal_counts +=
            strcmp(block_counts(ours.items[rank].function), block_counts(expected)) == 0;
    }
    ck_assert_uint_ge(shared_top, TOP - 1);
    /* The rest depend on the class library's reflection and on string hashes. */
    ck_assert_uint_ge(equal_counts * 100, theirs.count * 95);
}
END_TEST

static text_profile collect_jit_edges(const char *command)
{
    test_run_ok("env DOTNET_TieredPGO_InstrumentOnlyHotCode=0 DOTNET_TC_CallCounting=0 "
                "DOTNET_TC_OnStackReplacement=0 DOTNET_WritePGOData=1 DOTNET_PGODataPath=jit.txt "
                "dotnet %s",
                command);
    return text_profile_read("jit.txt");
}

START_TEST(derived_edges_are_the_jits_and_it_accepts_them)
{
    record_blocks("mono.nettrace", "blockpipe-mono", JSON_APP " 2");
    test_run_ok("blockpipe export mono.nettrace --edges -o ours.pgo.txt");
    text_profile ours = text_profile_read("ours.pgo.txt");
    text_profile theirs = collect_jit_edges(JSON_APP " 2");
    size_t equal_sets = 0;
    for (size_t i = 0; i < ours.count; i++) {
        const text_method *method = &ours.methods[i];
        const text_method *expected = text_profile_find(theirs, method);
        if (method->records[0].kind != 385 || !expected)
            continue;
        for (size_t j = 0; j < expected->record_count; j++)
            ck_assert_msg(text_method_find(method, &expected->records[j]), "%s lacks an edge",
                          method->name);
        /* The JIT has fewer where it proves code dead for one instantiation. */
        equal_sets += method->record_count == expected->record_count;
    }
    ck_assert_uint_gt(equal_sets, 270);
    char *listing = jit_listing("ours.pgo.txt", "DOTNET_JitDisasm=Newtonsoft*:*", JSON_APP " 2");
    ck_assert_uint_gt(count_occurrences(listing, "optimized using Textual PGO"), 40);
    assert_lacks(listing, "did not match");
}
END_TEST

START_TEST(filters_and_blocks_left_by_exceptions_keep_their_block_records)
{
    record_blocks("run.nettrace", "blockpipe-mono", "Cases/Cases.dll flow");
    test_result result = test_run("blockpipe export run.nettrace --edges -o run.pgo.txt");
    assert_contains(result.err, "methods with branches keep block records");
    text_profile ours = text_profile_read("run.pgo.txt");
    ck_assert_uint_eq(text_profile_named(ours, "Cases.Flow.Filtered")->records[0].kind, 65);
    ck_assert_uint_eq(text_profile_named(ours, "Cases.Flow.Run")->records[0].kind, 65);
    ck_assert_str_eq(text_method_counts(text_profile_named(ours, "Cases.Flow.CountDown")),
                     "0>0:13 9>0:2");
}
END_TEST

/* From either runtime's trace, every instantiation is found by its two hashes. */
START_TEST(the_jit_uses_the_text_profile)
{
    record_blocks("run.nettrace", _i ? "dotnet" : "blockpipe-mono", "Cases/Cases.dll generics");
    test_run_ok("blockpipe export run.nettrace --assembly Cases -o run.pgo.txt");
    char *listing =
        jit_listing("run.pgo.txt", "DOTNET_JitDisasmSummary=1", "Cases/Cases.dll generics");
    size_t methods = 0;
    for (char *line; (line = strsep(&listing, "\n"));) {
        if (strstr(line, "JIT compiled Cases.") && !strstr(line, "Cases.Program:") &&
            !strstr(line, ":Run(")) {
            assert_contains(line, "with Textual PGO");
            methods++;
        }
    }
    ck_assert_uint_eq(methods, 15);
}
END_TEST

START_TEST(the_jit_reads_a_calls_profile_as_no_counts)
{
    test_run_ok(
        "blockpipe collect --counts calls -o run.nettrace -- blockpipe-mono Cases/Cases.dll "
        "branch 5 5 && blockpipe export run.nettrace -o run.pgo.txt");
    char *listing =
        jit_listing("run.pgo.txt", "DOTNET_JitDisasm=Choose", "Cases/Cases.dll branch 1 1");
    assert_contains(listing, "Flow:Left()");
    assert_lacks(listing, "Textual PGO");
}
END_TEST

static bool is_left_laid_out_first(int lefts, int rights)
{
    record_blocks("run.nettrace", "blockpipe-mono",
                  test_format("Cases/Cases.dll branch %d %d", lefts, rights));
    test_run_ok("blockpipe export run.nettrace --edges -o run.pgo.txt");
    char *listing =
        jit_listing("run.pgo.txt", "DOTNET_JitDisasm=Choose", "Cases/Cases.dll branch 1 1");
    assert_contains(listing, "with Textual PGO: fgCalledCount is 1001");
    assert_contains(listing, "Flow:Left()");
    assert_contains(listing, "Flow:Right()");
    return strstr(listing, "Flow:Left()") < strstr(listing, "Flow:Right()");
}

START_TEST(edges_put_the_likely_arm_first)
{
    ck_assert(is_left_laid_out_first(1000, 1));
    ck_assert(!is_left_laid_out_first(1, 1000));
    /* The JIT does look at the edges: one of its own spanning tree voids them. */
    test_run_ok(
        "sed -i 's/385 ILOffset 15 Count 1 Other 0/385 ILOffset 0 Count 1 Other 3/' run.pgo.txt");
    assert_contains(
        jit_listing("run.pgo.txt", "DOTNET_JitDisasm=Choose", "Cases/Cases.dll branch 1 1"),
        "did not match");
}
END_TEST

START_TEST(another_build_is_told_by_its_symbols_guid)
{
    record_blocks("jit.nettrace", "dotnet", "Cases/Cases.dll flow");
    test_run_ok("blockpipe export jit.nettrace -o same.mibc");
    size_t size = 0;
    char *bytes = test_read_file("Cases/Cases.dll", &size);
    ((char *)memmem(bytes, size, "RSDS", 4))[4] ^= 1;
    test_write_bytes("Cases/Cases.dll", bytes, size);
    assert_one_line_error(test_run("blockpipe export jit.nettrace -o other.mibc"), 1,
                          "Cases.dll differs from the assembly that was profiled");
}
END_TEST

START_TEST(a_merge_of_both_runtimes_keeps_the_instantiations_of_each)
{
    test_write_file("App.cs", "class Box<T> { public static int Size() => 0; }"
                              "class App { static int Main(string[] words) =>"
                              " words.Length > 0 ? Box<int>.Size() : Box<long>.Size(); }");
    test_run_ok("mcs -optimize App.cs && cp Cases/Cases.runtimeconfig.json App.runtimeconfig.json");
    record_blocks("mono.nettrace", "blockpipe-mono", "App.exe int");
    record_blocks("jit.nettrace", "dotnet", "App.exe");
    test_run_ok("blockpipe merge mono.nettrace jit.nettrace -o both.nettrace && "
                "blockpipe export both.nettrace --assembly App.exe -o both.pgo.txt");
    ck_assert_uint_eq(count_occurrences(test_read_file("both.pgo.txt", NULL), ".Size\n"), 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pgo jit");
    TCase *tests = workload_case(suite, "jit");
    tcase_add_test(tests, the_interpreter_finds_the_jits_blocks_and_hot_methods);
    tcase_add_test(tests, derived_edges_are_the_jits_and_it_accepts_them);
    tcase_add_test(tests, filters_and_blocks_left_by_exceptions_keep_their_block_records);
    tcase_add_loop_test(tests, the_jit_uses_the_text_profile, 0, 2);
    tcase_add_test(tests, the_jit_reads_a_calls_profile_as_no_counts);
    tcase_add_test(tests, edges_put_the_likely_arm_first);
    tcase_add_test(tests, another_build_is_told_by_its_symbols_guid);
    tcase_add_test(tests, a_merge_of_both_runtimes_keeps_the_instantiations_of_each);
    return suite;
}
