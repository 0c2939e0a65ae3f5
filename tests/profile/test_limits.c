/* A small file cannot make the reader take much memory or time. */
#include <stdio.h>
#include <zlib.h>

#include "tests/profile/drafts.h"
#include "tests/profile/handmade.h"

#ifdef TEST_SANITIZED /* sanitizers reserve terabytes of addresses, and are slow */
#define CONFINEMENT ""
#define SMALL_HEAP ""
#else
#define CONFINEMENT "ulimit -v 400000 && ulimit -t 20 && "
#define SMALL_HEAP "ulimit -d 32000 && "
#endif

#define MEBIBYTE (1U << 20)

static void assert_stopped(const char *path, const char *reason)
{
    size_t size = 0;
    test_read_file(path, &size);
    ck_assert_uint_lt(size, MEBIBYTE);
    test_result result = test_run(CONFINEMENT "blockpipe report %s", path);
    ck_assert_msg(result.status == 0, "status %d: %s", result.status, result.err);
    assert_contains(result.err, reason);
}

/* Writes the bytes so far and then the block in `body` over and over, gzipped. Each copy is a
 * gzip member, so that it is packed only once. */
static void write_bomb(handmade *trace, uint8_t kind, size_t copies)
{
    size_t opening = trace->bytes.size;
    handmade_block(trace, NULL, kind);
    const struct {
        const char *path;
        size_t start, end;
    } parts[] = {{"bomb", 0, opening}, {"member", opening, trace->bytes.size}};
    for (size_t index = 0; index < BP_COUNT_OF(parts); index++) {
        gzFile file = gzopen(parts[index].path, "wb6");
        gzwrite(file, trace->bytes.bytes + parts[index].start,
                (unsigned)(parts[index].end - parts[index].start));
        ck_assert_int_eq(gzclose(file), Z_OK);
    }
    size_t size = 0;
    const char *member = test_read_file("member", &size);
    FILE *bomb = fopen("bomb", "ab");
    for (; copies > 0; copies--)
        fwrite(member, 1, size, bomb);
    ck_assert_int_eq(fclose(bomb), 0);
    handmade_end(trace);
    bp_buffer_fini(&trace->bytes);
}

static handmade begin(const char *provider, uint32_t event_id)
{
    handmade trace = {.version = 6, .pointer_size = 8, .compressed = true};
    handmade_begin(&trace);
    handmade_type(&trace, 1, provider, event_id, "", NULL);
    return trace;
}

static void begin_events(handmade *trace)
{
    bp_buffer_put_u16(&trace->body, 20);
    bp_buffer_put_u16(&trace->body, 1);
    bp_buffer_put_zeros(&trace->body, 16);
}

START_TEST(a_gzip_bomb_is_stopped)
{
    handmade trace = begin("Any", 1);
    bp_buffer_put_zeros(&trace.body, 8 * MEBIBYTE);
    write_bomb(&trace, 200, 100);
    assert_stopped("bomb", "expands more than the limit");
}
END_TEST

START_TEST(millions_of_empty_stacks_are_refused)
{
    uint32_t count = _i ? 500000 : 4000000;
    handmade trace = begin("Any", 1);
    bp_buffer_put_u32(&trace.body, 1);
    bp_buffer_put_u32(&trace.body, count);
    bp_buffer_put_zeros(&trace.body, 4 * (size_t)count);
    write_bomb(&trace, 5, 30);
    assert_stopped("bomb", "too large at byte offset");
}
END_TEST

START_TEST(a_record_of_millions_of_empty_functions_is_refused)
{
    enum { PIECE_BYTES = 60000, PIECES = 100 };
    handmade trace = begin("Blockpipe", 1);
    handmade_type(&trace, 2, "Blockpipe", 2, "", NULL);
    begin_events(&trace);
    for (size_t piece = 1; piece <= PIECES; piece++) {
        bp_buffer_put(&trace.body, (uint8_t[]){0x81, piece < PIECES ? 2 : 1, 0}, 3);
        bp_buffer_put_varint(&trace.body, PIECE_BYTES + 2);
        bp_buffer_put_u16(&trace.body, PIECE_BYTES);
        for (size_t size = 0; size < PIECE_BYTES; size += 2)
            bp_buffer_put_u16(&trace.body, 0x22); /* field 4, with no content */
    }
    write_bomb(&trace, 2, 1);
    assert_stopped("bomb", "more memory than the limit");
}
END_TEST

/* Each unload makes the deep stack worth looking up again. */
START_TEST(a_deep_stack_cannot_be_made_to_cost_again_and_again)
{
    enum { DEPTH = BP_WRITER_MAX_FRAMES };
    uint64_t *addresses = test_keep(bp_allocate(NULL, DEPTH * sizeof *addresses));
    for (size_t index = 0; index < DEPTH; index++)
        addresses[index] = 0x100 + index;
    bp_writer draft;
    draft_begin(&draft);
    uint32_t stack = bp_writer_stack(&draft, addresses, DEPTH);
    for (uint64_t ms = 0; ms < 100000; ms++) {
        bp_write_sample(&draft, &(bp_writer_sample){1, draft_ticks(ms), stack, false, 0});
        draft_method(&draft, ms, METHOD_UNLOAD, "Gone", 0x100);
    }
    draft_save(&draft, "trace");
    test_run_ok("gzip trace");
    assert_stopped("trace.gz", "more memory than the limit");
}
END_TEST

START_TEST(claimed_sizes_reserve_nothing)
{
    static const char *const names[] = {"StackBlock", "SPBlock", "EventBlock", "MetadataBlock"};
    handmade trace = {.version = 4, .pointer_size = 8};
    handmade_begin(&trace);
    for (size_t count = 0; count < 8; count++)
        bp_buffer_put_u32(&trace.body, UINT32_MAX);
    handmade_block(&trace, names[_i], 0);
    handmade_end(&trace);
    test_write_bytes("trace", trace.bytes.bytes, trace.bytes.size);
    bp_buffer_fini(&trace.bytes);
    assert_stopped("trace", "damaged at byte offset");
}
END_TEST

START_TEST(a_stack_too_deep_to_write_is_merged_as_cut)
{
    enum { DEPTH = 100000 };
    uint64_t *addresses = test_keep(bp_allocate(NULL, DEPTH * sizeof *addresses));
    handmade trace = begin("Microsoft-DotNETCore-SampleProfiler", 0);
    bp_buffer_put_u32(&trace.payload, 2);
    handmade_event(&trace, 1, 1, 1, addresses, DEPTH);
    handmade_end(&trace);
    test_write_bytes("trace", trace.bytes.bytes, trace.bytes.size);
    bp_buffer_fini(&trace.bytes);
    test_run_ok(CONFINEMENT "blockpipe merge trace -o sum");
    ck_assert_uint_eq(json_number(test_report("trace"), "cut_stack_samples"), 0);
    ck_assert_uint_eq(json_number(test_report("sum"), "cut_stack_samples"), 1);
}
END_TEST

/* Spelled out, as for an export, these stacks take more than the limit. */
START_TEST(a_report_of_rare_stacks_keeps_few_bytes_of_each)
{
    enum { STACKS = 150000, DEPTH = 25 };
    bp_writer draft;
    draft_begin(&draft);
    uint64_t seed = 1;
    for (uint64_t ms = 0; ms < STACKS; ms++) {
        uint64_t addresses[DEPTH];
        for (size_t level = 0; level < DEPTH; level++)
            addresses[level] = 0x100 * (1 + test_random(&seed) % 4);
        draft_sample(&draft, 1 + ms % 100, ms, false, addresses, DEPTH);
    }
    for (uint64_t method = 1; method <= 4; method++)
        draft_method(&draft, STACKS, METHOD_RUNDOWN, test_format("M%d", (int)method),
                     0x100 * method);
    draft_save(&draft, "trace");
    const cJSON *report = test_json(test_run_ok(SMALL_HEAP "blockpipe report trace --json"));
    ck_assert_uint_eq(json_number(report, "sample_count"), STACKS);
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("limits");
    TCase *tests = test_case(suite, "limits");
    tcase_add_test(tests, a_gzip_bomb_is_stopped);
    tcase_add_loop_test(tests, millions_of_empty_stacks_are_refused, 0, 2);
    tcase_add_test(tests, a_record_of_millions_of_empty_functions_is_refused);
    tcase_add_test(tests, a_deep_stack_cannot_be_made_to_cost_again_and_again);
    tcase_add_loop_test(tests, claimed_sizes_reserve_nothing, 0, 4);
    tcase_add_test(tests, a_stack_too_deep_to_write_is_merged_as_cut);
    tcase_add_test(tests, a_report_of_rare_stacks_keeps_few_bytes_of_each);
    return suite;
}
