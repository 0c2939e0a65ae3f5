/* How events become a profile. */
#include <errno.h>

#include "schema/dotnet_pgo.h"
#include "tests/profile/drafts.h"

static uint64_t self_samples(const profile *source, const char *name)
{
    return function_named(source, test_format("App.Type.%s()", name))->self.samples;
}

START_TEST(names_may_come_before_or_after_the_samples)
{
    method_moment moment = _i % 2 ? METHOD_LOAD : METHOD_RUNDOWN;
    bool early = _i / 2;
    bp_writer draft;
    draft_begin(&draft);
    if (early)
        draft_method(&draft, 0, moment, "Work", 0x100);
    draft_sample(&draft, 1, 1, false, STACK(0x10F));
    draft_sample(&draft, 1, 2, false, STACK(0x110));
    bp_writer_sequence_point(&draft);
    if (!early)
        draft_method(&draft, 9, moment, "Work", 0x100);
    profile *built = draft_profile(&draft, NULL);
    ck_assert_uint_eq(self_samples(built, "Work"), 1);
    ck_assert_uint_eq(built->unresolved_samples, 1);
    ck_assert_str_eq(built->modules.items[0].name, "App");
    ck_assert_uint_eq(built->start_unix_ns, 1709210096789 * MS);
    profile_destroy(built);
}
END_TEST

START_TEST(compilations_add_up_and_recursion_counts_once)
{
    bp_writer draft;
    draft_begin(&draft);
    draft_method(&draft, 0, METHOD_LOAD, "Work", 0x100);
    draft_method(&draft, 0, METHOD_LOAD, "Work", 0x200);
    draft_sample(&draft, 1, 1, false, STACK(0x100, 0x200));
    draft_sample(&draft, 1, 3, false, STACK(0x201, 0x101));
    draft_sample(&draft, 1, 8, false, STACK(0x200));
    profile *built = draft_profile(&draft, NULL);
    ck_assert_uint_eq(self_samples(built, "Work"), 3);
    ck_assert_uint_eq(function_named(built, "App.Type.Work()")->total.ns, 7 * MS);
    ck_assert_uint_eq(built->stacks.count, 2);
    profile_destroy(built);
}
END_TEST

/* The store numbers addresses as it meets them, and packs a stack by its largest number. */
START_TEST(stacks_stay_apart_however_many_addresses_there_are)
{
    enum { METHODS = 70000, FIRST = 0x1000, SIZE = 16 };
    bp_writer draft;
    draft_begin(&draft);
    for (uint64_t method = 0; method < METHODS; method++)
        draft_method(&draft, 0, METHOD_LOAD, test_format("M%u", (unsigned)method),
                     FIRST + SIZE * method);
    for (uint64_t method = 0; method < METHODS; method++)
        draft_sample(&draft, 1, 1, false, STACK(FIRST + SIZE * method));
    /* The same bytes as 257, and as 65,537. */
    draft_sample(&draft, 1, 2, false, STACK(FIRST + SIZE, FIRST + SIZE));
    draft_sample(&draft, 1, 3, false, STACK(FIRST + SIZE, FIRST, FIRST + SIZE, FIRST));
    draft_sample(&draft, 1, 4, false, STACK(FIRST + SIZE * 300, FIRST + SIZE * 69999, FIRST));
    profile *built = draft_profile(&draft, NULL);
    ck_assert_uint_eq(built->stacks.count, METHODS + 3);
    ck_assert_uint_eq(self_samples(built, "M1"), 3);
    ck_assert_uint_eq(self_samples(built, "M257"), 1);
    ck_assert_uint_eq(self_samples(built, "M300"), 2);
    ck_assert_uint_eq(self_samples(built, "M65537"), 1);
    ck_assert_uint_eq(function_named(built, "App.Type.M69999()")->total.samples, 2);
    ck_assert_uint_eq(function_named(built, "App.Type.M0()")->total.samples, 3);
    profile_destroy(built);
}
END_TEST

static void put_reuse(bp_writer *draft, bool with_loads)
{
    if (with_loads)
        draft_method(draft, 0, METHOD_LOAD, "First", 0x100);
    draft_method(draft, 15, METHOD_UNLOAD, "First", 0x100);
    if (with_loads)
        draft_method(draft, 16, METHOD_LOAD, "Second", 0x104);
    else
        draft_method(draft, 35, METHOD_UNLOAD, "Second", 0x104);
    draft_method(draft, with_loads ? 36 : 99, with_loads ? METHOD_LOAD : METHOD_RUNDOWN, "Third",
                 0x100);
}

/* The events that tell of the reuse come from another thread, so the stream has them out of order.
 */
START_TEST(an_address_used_again_means_the_code_of_its_time)
{
    bp_writer draft;
    draft_begin(&draft);
    if (_i / 2)
        put_reuse(&draft, _i % 2);
    for (uint64_t ms = 10; ms <= 60; ms += 10)
        draft_sample(&draft, 1, ms, false, STACK(0x108));
    if (!(_i / 2))
        put_reuse(&draft, _i % 2);
    profile *built = draft_profile(&draft, NULL);
    ck_assert_uint_eq(self_samples(built, "First"), 1);
    ck_assert_uint_eq(self_samples(built, "Second"), 2);
    ck_assert_uint_eq(self_samples(built, "Third"), 3);
    profile_destroy(built);
}
END_TEST

START_TEST(stacks_at_the_runtimes_depth_limit_are_cut)
{
    uint64_t deep[100] = {0};
    bp_writer draft;
    draft_begin(&draft);
    draft_sample(&draft, 1, 1, false, deep, 99);
    draft_sample(&draft, 1, 2, false, deep, 100);
    profile *built = draft_profile(&draft, NULL);
    ck_assert_uint_eq(built->cut_stack_samples, 1);
    ck_assert(built->stacks.items[1].cut);
    profile_destroy(built);
}
END_TEST

static void begin_toy(bp_writer *draft)
{
    draft_begin(draft);
    draft_session(draft, BP__COUNTS__COUNTS_BLOCKS);
    draft_module(draft, 1, "/src/toy.lua", 0);
    Bp__Function work = draft_function(1, "work", 10);
    SET_LIST(work, block_offsets, uint32_t, 0, 4, 9);
    SET_LIST(work, line_offsets, uint32_t, 0, 2, 3, 5, 8, 9);
    SET_LIST(work, line_numbers, uint32_t, 11, 12, 13, 14, 0, 12);
    draft_describe(draft, &work);
}

START_TEST(records_give_offsets_lines_and_counts)
{
    bp_writer draft;
    begin_toy(&draft);
    draft_sample(&draft, 1, 1, false, STACK(0x1005));
    draft_sample(&draft, 1, 4, true, NULL, 0);
    draft_sample(&draft, 1, 90, false, STACK(0x1005));
    draft_sample(&draft, 1, 91, true, NULL, 0);
    draft_counts(&draft, 5, 1, LIST(uint64_t, 5, 5, 0, UINT64_C(1) << 40));
    draft_counts(&draft, 6, 1, LIST(uint64_t, 1, 1));
    profile *built = draft_profile(&draft, NULL);
    const profile_function *work = function_named(built, "work");
    ck_assert_str_eq(built->runtime, "Toy 1.0");
    ck_assert_uint_eq(built->time.samples, 2);
    ck_assert_uint_eq(built->time.ns, 4 * MS);
    ck_assert_uint_eq(built->locations.items[0].offset, 5);
    ck_assert_uint_eq(built->locations.items[0].line, 14);
    ck_assert_uint_eq(work->calls, 6);
    ck_assert_uint_eq(work->blocks.items[1].line, 13);
    ck_assert_uint_eq(profile_function_executions(work), 6 + (UINT64_C(1) << 40));
    profile_destroy(built);
}
END_TEST

START_TEST(a_line_after_an_error_has_not_run)
{
    bp_writer draft;
    begin_toy(&draft);
    draft_counts(&draft, 1, 1, LIST(uint64_t, 10, 10, 3, 1));
    draft_early_exit(&draft, 1, 1, 2);
    draft_early_exit(&draft, 1, 4, 2);
    draft_early_exit(&draft, 1, 4, 1);
    profile *built = draft_profile(&draft, NULL);
    profile_line_counts counts = {0};
    profile_function_line_counts(function_named(built, "work"), &counts);
    const uint64_t expected[] = {10, 8, 8, 0};
    ck_assert_uint_eq(counts.count, BP_COUNT_OF(expected));
    for (size_t index = 0; index < counts.count; index++) {
        ck_assert_uint_eq(counts.items[index].line, 11 + index);
        ck_assert_uint_eq(counts.items[index].count, expected[index]);
    }
    bp_array_fini(&counts);
    profile_destroy(built);
}
END_TEST

static void put_instrumentation(bp_writer *draft, uint64_t method_id, const char *type_name,
                                uint32_t blocks, uint32_t lost_chunk)
{
    static const bp_writer_type type = {"Microsoft-Windows-DotNETRuntime", .event_id = 298};
    bp_buffer data = {0};
    bp_pgo_history history = {0};
    for (uint32_t block = 0; block < blocks; block++)
        bp_pgo_count_write(&data, &history,
                           &(bp_pgo_count){.offset = block, .count = (UINT64_C(1) << 33) + block},
                           true);
    bp_pgo_count_write(&data, &history, &(bp_pgo_count){true, 0, 1, 5}, true);
    bp_pgo_counts_end(&data, &history);
    bp_pgo_method method = {method_id, 1, 0x06000002, type_name, "Add", "void  (!0)"};
    bool more = true;
    for (uint32_t chunk = 0; more; chunk++) {
        more = bp_pgo_chunk_encode(bp_writer_begin_payload(draft), &method, &data, chunk);
        if (chunk != lost_chunk)
            bp_writer_put_payload(draft, &type, 1, draft_ticks(1));
    }
    bp_buffer_fini(&data);
}

START_TEST(instrumentation_adds_up_by_token_and_needs_every_chunk)
{
    bp_writer draft;
    draft_begin(&draft);
    put_instrumentation(&draft, 1, "Ring`1[System.Int32]", 40000, UINT32_MAX);
    put_instrumentation(&draft, 2, "Ring`1[System.__Canon]", 2, UINT32_MAX);
    put_instrumentation(&draft, 2, "Ring`1[System.__Canon]", 2, UINT32_MAX);
    put_instrumentation(&draft, 3, "Ring`1[System.Byte]", 40000, 1);
    profile *built = draft_profile(&draft, NULL);
    const profile_function *add = function_named(built, "Ring`1.Add(!0)");
    ck_assert_uint_eq(add->calls, UINT64_C(2) << 33);
    ck_assert_uint_eq(add->blocks.count, 40000);
    ck_assert_uint_eq(add->blocks.items[39999].count, (UINT64_C(1) << 33) + 39999);
    ck_assert_uint_eq(add->edges.count, 1);
    ck_assert_uint_eq(add->edges.items[0].count, 10);
    profile_destroy(built);
}
END_TEST

START_TEST(snapshots_win_over_instrumentation)
{
    bp_writer draft;
    begin_toy(&draft);
    draft_counts(&draft, 1, 1, LIST(uint64_t, 3));
    put_instrumentation(&draft, 1, "Toy", 2, UINT32_MAX);
    profile *built = draft_profile(&draft, NULL);
    ck_assert_uint_eq(built->functions.count, 1);
    ck_assert_uint_eq(built->functions.items[0].calls, 3);
    profile_destroy(built);
}
END_TEST

START_TEST(standard_events_alone_give_back_our_own_names)
{
    bp_writer draft;
    draft_begin(&draft);
    bp_write_process_info(&draft, draft_ticks(0), "lua a.b.lua", "Linux", "x64");
    bp_write_module(&draft, draft_ticks(0), BP_WRITER_AT_LOAD,
                    &(bp_writer_module){.id = 2, .path = "/a.b.lua"});
    bp_write_module(&draft, draft_ticks(0), BP_WRITER_AT_LOAD,
                    &(bp_writer_module){.id = 3, .path = "[runtime]"});
    bp_write_method(&draft, draft_ticks(0), BP_WRITER_AT_LOAD,
                    &(bp_writer_method){1, 2, 0x100, 9, 0x06000001, "a.b", "M.parse", "(line 12)"});
    bp_write_method(
        &draft, draft_ticks(0), BP_WRITER_AT_LOAD,
        &(bp_writer_method){2, 3, 0x200, 1, 0x06000002, "[runtime]", "[truncated]", "()"});
    draft_sample(&draft, 1, 1, false, STACK(0x100, 0x200));
    draft_sample(&draft, 1, 2, true, NULL, 0);
    profile *built = draft_profile(&draft, NULL);
    ck_assert_uint_eq(function_named(built, "M.parse")->line, 12);
    ck_assert_uint_eq(function_named(built, "M.parse")->token, 0);
    ck_assert_uint_eq(built->time.samples, 1);
    ck_assert_uint_eq(built->cut_stack_samples, 1);
    profile_destroy(built);
}
END_TEST

START_TEST(a_count_for_nothing_described_is_damage)
{
    bp_writer draft;
    begin_toy(&draft);
    draft_counts(&draft, 1, 1, LIST(uint64_t, 0, 0, 0, 0, 1));
    bp_cursor bytes = draft_bytes(&draft);
    profile_store *store = profile_store_create(false);
    bp_error error;
    ck_assert_int_eq(profile_store_feed(store, bytes.next, bytes.left, &error), -EBADMSG);
    assert_contains(error.message, "never described");
    profile_store_destroy(store);
}
END_TEST

static profile *feed_interval(profile_store *store, bp_writer *draft, uint64_t from_ms)
{
    ck_assert_int_eq(bp_writer_flush(draft), 0);
    ck_assert_int_eq(profile_store_feed(store, draft->output.bytes, draft->output.size, NULL), 0);
    bp_buffer_clear(&draft->output);
    profile *built = profile_store_query(store, &(profile_selection){.from_ns = from_ms * MS});
    assert_profile_is_sound(built);
    return built;
}

START_TEST(a_store_answers_queries_between_feedings)
{
    bp_writer draft;
    begin_toy(&draft);
    profile_store *store = profile_store_create(true);
    for (uint64_t round = 0; round < 3; round++) {
        draft_sample(&draft, 1, 10 * round + 2, false, STACK(0x1000 + round));
        draft_sample(&draft, 1, 10 * round + 5, false, STACK(0x1000));
        draft_counts(&draft, 10 * round + 10, 1, LIST(uint64_t, round + 1));
        profile *interval = feed_interval(store, &draft, 10 * round);
        ck_assert_uint_eq(function_named(interval, "work")->calls, round + 1);
        ck_assert_uint_eq(interval->time.samples, 2);
        ck_assert_uint_eq(interval->time.ns, 3 * MS);
        ck_assert_uint_eq(interval->duration_ns, 10 * MS);
        profile_destroy(interval);
    }
    ck_assert_uint_eq(profile_store_progress(store).samples, 6);
    profile_store_destroy(store);
    bp_writer_fini(&draft);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("store");
    TCase *tests = test_case(suite, "store");
    tcase_add_loop_test(tests, names_may_come_before_or_after_the_samples, 0, 4);
    tcase_add_test(tests, compilations_add_up_and_recursion_counts_once);
    tcase_add_test(tests, stacks_stay_apart_however_many_addresses_there_are);
    tcase_add_loop_test(tests, an_address_used_again_means_the_code_of_its_time, 0, 4);
    tcase_add_test(tests, stacks_at_the_runtimes_depth_limit_are_cut);
    tcase_add_test(tests, records_give_offsets_lines_and_counts);
    tcase_add_test(tests, a_line_after_an_error_has_not_run);
    tcase_add_test(tests, instrumentation_adds_up_by_token_and_needs_every_chunk);
    tcase_add_test(tests, snapshots_win_over_instrumentation);
    tcase_add_test(tests, standard_events_alone_give_back_our_own_names);
    tcase_add_test(tests, a_count_for_nothing_described_is_damage);
    tcase_add_test(tests, a_store_answers_queries_between_feedings);
    return suite;
}
