/* Every form of the container, and what is refused. */
#include "base/text.h"
#include "tests/profile/drafts.h"
#include "tests/profile/handmade.h"

enum { SAMPLE = 1, METHOD, CPU, SWITCH, MAPPING, SYMBOL, CREATE, EXIT };

static void put_sample(handmade *trace, uint32_t thread, uint64_t ms, uint32_t state,
                       const uint64_t *addresses, size_t depth)
{
    bp_buffer_put_u32(&trace->payload, state);
    handmade_event(trace, SAMPLE, thread, ms, addresses, depth);
}

static void put_method(handmade *trace, uint32_t thread, const char *name, uint64_t address)
{
    bp_buffer_put_u64(&trace->payload, address);
    bp_buffer_put_u64(&trace->payload, 1);
    bp_buffer_put_u64(&trace->payload, address);
    bp_buffer_put_u32(&trace->payload, 16);
    bp_buffer_put_zeros(&trace->payload, 8);
    bp_utf16_put(&trace->payload, "T");
    bp_utf16_put(&trace->payload, name);
    bp_utf16_put(&trace->payload, "");
    handmade_event(trace, METHOD, thread, 50, NULL, 0);
}

static void begin_dotnet(handmade *trace)
{
    handmade_begin(trace);
    handmade_type(trace, SAMPLE, "Microsoft-DotNETCore-SampleProfiler", 0, "", NULL);
    handmade_type(trace, METHOD, "Microsoft-Windows-DotNETRuntimeRundown", 144, "", NULL);
}

static profile *finish(handmade *trace)
{
    handmade_end(trace);
    profile *built = profile_of(trace->bytes.bytes, trace->bytes.size, NULL);
    bp_buffer_fini(&trace->bytes);
    ck_assert(built->complete);
    return built;
}

START_TEST(each_version_pointer_size_and_record_form_reads_alike)
{
    handmade trace = {
        .version = 4 + _i % 3, .pointer_size = _i / 3 % 2 ? 4 : 8, .compressed = _i / 6};
    begin_dotnet(&trace);
    if (trace.version == 6) {
        handmade_thread(&trace, 1, HANDMADE_PID, "main");
        bp_buffer_put_text(&trace.body, "a block of a later minor version");
        handmade_block(&trace, NULL, 200);
    }
    put_sample(&trace, 1, 10, 2, STACK(0xF0000010, 0x2F));
    trace.sequences[1] += 3;
    put_sample(&trace, 1, 13, 1, STACK(0x20));
    trace.sequences[1] += 2;
    handmade_sequence_point(&trace);
    put_sample(&trace, 1, 20, 2, STACK(0x30, 0x20));
    put_method(&trace, 1, "inner", 0xF0000010);
    put_method(&trace, 1, "outer", 0x20);
    profile *built = finish(&trace);
    ck_assert_uint_eq(built->event_count, 5);
    ck_assert_uint_eq(built->lost_events, 5);
    ck_assert_uint_eq(built->pid, HANDMADE_PID);
    ck_assert_uint_eq(built->start_unix_ns, 1000000000 * (1000 * MS));
    ck_assert_uint_eq(built->duration_ns, 20 * MS);
    ck_assert_uint_eq(built->interval_ns, 2 * MS);
    ck_assert_uint_eq(built->unresolved_samples, 1);
    ck_assert_str_eq(built->threads.items[0].name, trace.version == 6 ? "main" : "Thread 1");
    ck_assert_uint_eq(function_named(built, "T.inner")->self.ns, 3 * MS);
    const profile_function *outer = function_named(built, "T.outer");
    ck_assert_uint_eq(outer->self.waiting_ns, 7 * MS);
    ck_assert_uint_eq(outer->total.samples, 3);
    ck_assert_str_eq(built->modules.items[outer->module].name, "ManagedModule");
    profile_destroy(built);
}
END_TEST

START_TEST(sequence_numbers_may_wrap_and_start_again)
{
    handmade trace = {.version = 4, .pointer_size = 8, .compressed = true};
    begin_dotnet(&trace);
    trace.sequences[1] = UINT32_MAX - 1;
    put_sample(&trace, 1, 1, 2, NULL, 0);
    trace.sequences[1] += 10;
    put_sample(&trace, 1, 2, 2, NULL, 0);
    trace.sequences[1] = 0;
    put_sample(&trace, 1, 3, 2, NULL, 0);
    profile *built = finish(&trace);
    ck_assert_uint_eq(built->lost_events, 10);
    ck_assert_uint_eq(built->time.samples, 3);
    profile_destroy(built);
}
END_TEST

START_TEST(each_process_has_its_own_addresses)
{
    handmade trace = {.version = 6, .pointer_size = 8};
    begin_dotnet(&trace);
    for (uint32_t thread = 1; thread <= 3; thread++) {
        handmade_thread(&trace, thread, 10 * thread, "worker");
        for (uint32_t sample = 0; sample < thread; sample++)
            put_sample(&trace, thread, sample, 2, STACK(0x20));
    }
    put_method(&trace, 1, "first", 0x20);
    put_method(&trace, 2, "second", 0x20);
    profile *built = finish(&trace);
    ck_assert_uint_eq(function_named(built, "T.first")->self.samples, 1);
    ck_assert_uint_eq(function_named(built, "T.second")->self.samples, 2);
    ck_assert_uint_eq(function_named(built, "?")->self.samples, 3);
    ck_assert_uint_eq(built->threads.items[2].pid, 30);
    ck_assert_uint_eq(built->threads.items[2].id, 103);
    profile_destroy(built);
}
END_TEST

static void put_universal(handmade *trace, uint32_t type, uint32_t thread, uint64_t ms,
                          const char *name, const uint64_t *numbers, size_t count)
{
    for (size_t index = 0; index < count; index++)
        bp_buffer_put_varint(&trace->payload, numbers[index]);
    bp_buffer_put_u16(&trace->payload, (uint16_t)strlen(name));
    bp_buffer_put_text(&trace->payload, name);
    handmade_event(trace, type, thread, ms, NULL, 0);
}

static void put_weighed(handmade *trace, uint32_t type, uint64_t ms, uint64_t weight,
                        const uint64_t *addresses, size_t depth)
{
    bp_buffer_put_varint(&trace->payload, weight);
    handmade_event(trace, type, 1, ms, addresses, depth);
}

static void put_mapping(handmade *trace, bool names_process, uint32_t thread, uint64_t ms,
                        const char *path)
{
    if (names_process)
        put_universal(trace, MAPPING, thread, ms, path, LIST(uint64_t, 1, 50, 0x1000, 0x1FFF, 0));
    else
        put_universal(trace, MAPPING, thread, ms, path, LIST(uint64_t, 1, 0x1000, 0x1FFF, 0));
}

START_TEST(machine_wide_events_bring_their_own_weights_and_symbols)
{
    static const char *const older_fields[] = {"Id", "ProcessId", NULL};
    const uint64_t kernel = 0xFFFFFFFF81000000;
    handmade trace = {.version = 6, .pointer_size = 8, .compressed = true};
    handmade_begin(&trace);
    handmade_type(&trace, CPU, "Universal.Events", 1, "cpu", NULL);
    handmade_type(&trace, SWITCH, "Universal.Events", 2, "cswitch", NULL);
    handmade_type(&trace, MAPPING, "Universal.System", 3, "ProcessMapping",
                  _i ? older_fields : NULL);
    handmade_type(&trace, SYMBOL, "Universal.System", 4, "ProcessSymbol", NULL);
    handmade_type(&trace, CREATE, "Universal.System", 1, "ProcessCreate", NULL);
    handmade_type(&trace, EXIT, "Universal.System", 2, "ProcessExit", NULL);
    handmade_thread(&trace, 1, 50, "server");
    handmade_thread(&trace, 2, 0, "kernel");
    put_mapping(&trace, _i, 1, 0, "/usr/lib/libc.so.6");
    put_mapping(&trace, _i, 2, 0, "vmlinux");
    put_universal(&trace, SYMBOL, 1, 0, "read", LIST(uint64_t, 1, 1, 0x1000, 0x100F));
    put_universal(&trace, SYMBOL, 2, 0, "schedule", LIST(uint64_t, 2, 1, kernel, kernel + 9));
    put_universal(&trace, SYMBOL, 2, 0, "hidden", LIST(uint64_t, 3, 1, 0, UINT64_MAX));
    put_weighed(&trace, CPU, 10, 3, STACK(0x100F));
    put_weighed(&trace, SWITCH, 90, 40 * HANDMADE_TICKS_PER_MS, STACK(kernel, 0x1000));
    handmade_event(&trace, EXIT, 1, 100, NULL, 0);
    put_universal(&trace, CREATE, 1, 200, "another", LIST(uint64_t, 50));
    put_weighed(&trace, CPU, 210, 1, STACK(0x1000));
    profile *built = finish(&trace);
    const profile_function *read = function_named(built, "read");
    ck_assert_str_eq(built->modules.items[read->module].name, "libc.so.6");
    ck_assert_uint_eq(read->self.ns, 6 * MS);
    ck_assert_uint_eq(read->total.waiting_ns, 40 * MS);
    ck_assert_str_eq(built->modules.items[function_named(built, "schedule")->module].name,
                     "vmlinux");
    ck_assert_uint_eq(function_named(built, "?")->self.ns, 2 * MS);
    profile_destroy(built);
}
END_TEST

#define BYTES(text) text, sizeof(text) - 1

static const struct {
    const char *bytes;
    size_t size;
    const char *complaint;
} refusals[] = {
    {BYTES(""), "is empty"},
    {BYTES("print('hello')\n"), "not a NetTrace file"},
    {BYTES("Nettrace\x14\0\0\0!Fast"), "before its header ends"},
    {BYTES("Nettrace\0\0\0\0\7\0\0\0\0\0\0\0"), "NetTrace version 7"},
    {BYTES("Nettrace\x14\0\0\0!FastSerialization.1\5\5\1\11\0\0\0\11\0\0\0\5\0\0\0Trace\6"),
     "NetTrace version 9"},
    {BYTES("\x14\0\0\0!FastSerialization.1\4\4\1"), "NetPerf"},
    {BYTES("\x14\0\0\0!FastSerialization.1\4\4\1\12\0\0\0\10\0\0\0\12\0\0\0GCHeapDump\6"),
     "a heap dump"},
    {BYTES("PK\3\4\24\0"), "a zip archive; unpack it"},
    {BYTES("\x28\xB5\x2F\xFD\4"), "unpack it first, with 'zstd -d'"},
    {BYTES("\xFD\x37zXZ\0"), "unpack it first, with 'xz -d'"},
    {BYTES("Nettrace\x14\0\0\0!FastSerialization.1\5\5\2"), "damaged at byte offset 32"},
    {BYTES("\x1F\x8B\x08\0\0\0\0\0\0\3\xFF\xFF\xFF"), "gzip"},
};

START_TEST(what_is_no_readable_trace_is_refused_by_name)
{
    test_write_bytes("input", refusals[_i].bytes, refusals[_i].size);
    test_result result = test_run("blockpipe report input");
    assert_one_line_error(result, 1, refusals[_i].complaint);
    ck_assert_str_eq(result.out, "");
}
END_TEST

START_TEST(records_of_a_newer_format_are_refused)
{
    bp_writer draft;
    draft_begin(&draft);
    Bp__Session session = BP__SESSION__INIT;
    session.format_version = BP_WRITER_FORMAT_VERSION + 1;
    Bp__Record record = BP__RECORD__INIT;
    record.session = &session;
    bp_write_record(&draft, draft_ticks(0), &record);
    draft_save(&draft, "newer");
    assert_one_line_error(test_run("blockpipe report newer"), 1, "written by a newer Blockpipe");
}
END_TEST

START_TEST(a_missing_file_and_a_directory_are_named)
{
    assert_one_line_error(test_run("blockpipe report absent"), 1, "cannot open absent");
    assert_one_line_error(test_run("blockpipe report ."), 1, "is a directory");
}
END_TEST

START_TEST(damage_is_reported_with_its_offset_and_the_rest_is_kept)
{
    handmade trace = {.version = _i ? 6 : 4, .pointer_size = 8, .compressed = true};
    begin_dotnet(&trace);
    put_sample(&trace, 1, 1, 2, STACK(0x20));
    handmade_event(&trace, 99, 1, 2, NULL, 0);
    size_t record_size = trace.version == 6 ? 16 : 47 + 1;
    size_t offset = trace.bytes.size - record_size;
    put_sample(&trace, 1, 3, 2, STACK(0x20));
    handmade_end(&trace);
    ck_assert_uint_eq(trace.bytes.bytes[offset + 1], 99);
    test_write_bytes("damaged", trace.bytes.bytes, trace.bytes.size);
    bp_buffer_fini(&trace.bytes);
    test_result result = test_run("blockpipe report damaged --json");
    assert_one_line_error(result, 0, test_format("damaged at byte offset %zu:", offset));
    ck_assert(cJSON_IsFalse(json_member(test_json(result.out), "complete")));
    ck_assert_uint_eq(json_number(test_json(result.out), "sample_count"), 1);
}
END_TEST

START_TEST(gzip_and_pipes_read_like_a_plain_file)
{
    bp_writer draft;
    draft_begin(&draft);
    draft_method(&draft, 0, METHOD_LOAD, "Work", 0x100);
    uint64_t seed = 1;
    for (uint64_t ms = 0; ms < 100000; ms++)
        draft_sample(&draft, 1 + test_random(&seed) % 9, ms, false, STACK(0x100 + ms % 20));
    draft_save(&draft, "plain");
    const char *expected = test_run_ok("blockpipe report plain --json");
    test_run_ok("gzip -k plain && (head -c 999 plain | gzip; tail -c +1000 plain | gzip) >two.gz");
    ck_assert_str_eq(test_run_ok("blockpipe report plain.gz --json"), expected);
    ck_assert_str_eq(test_run_ok("blockpipe report two.gz --json"), expected);
    ck_assert_str_eq(test_run_ok("blockpipe report - --json <plain"), expected);
    ck_assert_str_eq(test_run_ok("cat plain.gz | blockpipe report - --json"), expected);
    test_result cut = test_run("head -c 50000 plain.gz | blockpipe report - --json");
    assert_one_line_error(cut, 0, "standard input is cut");
    ck_assert_uint_gt(json_number(test_json(cut.out), "sample_count"), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("formats");
    TCase *tests = test_case(suite, "formats");
    tcase_add_loop_test(tests, each_version_pointer_size_and_record_form_reads_alike, 0, 12);
    tcase_add_test(tests, sequence_numbers_may_wrap_and_start_again);
    tcase_add_test(tests, each_process_has_its_own_addresses);
    tcase_add_loop_test(tests, machine_wide_events_bring_their_own_weights_and_symbols, 0, 2);
    tcase_add_loop_test(tests, what_is_no_readable_trace_is_refused_by_name, 0,
                        BP_COUNT_OF(refusals));
    tcase_add_test(tests, records_of_a_newer_format_are_refused);
    tcase_add_test(tests, a_missing_file_and_a_directory_are_named);
    tcase_add_loop_test(tests, damage_is_reported_with_its_offset_and_the_rest_is_kept, 0, 2);
    tcase_add_test(tests, gzip_and_pipes_read_like_a_plain_file);
    return suite;
}
