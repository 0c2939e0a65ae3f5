/* The payloads of .NET's instrumentation event and its companions. */
#include <errno.h>

#include "base/text.h"
#include "schema/dotnet_pgo_companions.h"
#include "tests/support/test.h"

/* What the runtime sent for counts of 1973, 987 and 986 at offsets 0, 4 and 6. */
static const uint8_t fibonacci[] = {0x0C, 0x80, 0x82, 0x02, 0x8F, 0x6A, 0x02, 0x08,
                                    0xB8, 0x4D, 0x02, 0x04, 0x7F, 0x04, 0xBF, 0x7F};

static void write_list(bp_buffer *data, const bp_pgo_count *counts, size_t size, bool wide)
{
    bp_pgo_history history = {0};
    for (size_t i = 0; i < size; i++)
        bp_pgo_count_write(data, &history, &counts[i], wide);
    bp_pgo_counts_end(data, &history);
}

static void assert_list(const void *bytes, size_t size, const bp_pgo_count *counts, size_t count)
{
    bp_cursor data = bp_cursor_over(bytes, size);
    bp_pgo_history history = {0};
    bp_pgo_count read;
    for (size_t i = 0; i < count; i++) {
        ck_assert(bp_pgo_count_read(&data, &history, &read) == 1 &&
                  read.is_edge == counts[i].is_edge && read.offset == counts[i].offset &&
                  read.target == counts[i].target && read.count == counts[i].count);
    }
    ck_assert_int_eq(bp_pgo_count_read(&data, &history, &read), 0);
    ck_assert_uint_eq(data.left, 0);
}

START_TEST(records_are_the_runtimes_byte_for_byte)
{
    const bp_pgo_count counts[] = {{false, 0, 0, 1973}, {false, 4, 0, 987}, {false, 6, 0, 986}};
    assert_list(fibonacci, sizeof fibonacci, counts, 3);
    bp_buffer data = {0};
    write_list(&data, counts, 3, false);
    ck_assert_uint_eq(data.size, sizeof fibonacci);
    ck_assert_mem_eq(data.bytes, fibonacci, sizeof fibonacci);
    bp_buffer_fini(&data);
}
END_TEST

START_TEST(every_width_of_difference_survives)
{
    bool wide = _i;
    const uint64_t steps[] = {63,
                              64,
                              65,
                              8191,
                              8192,
                              8193,
                              INT32_MAX,
                              3000000000U,
                              UINT32_MAX,
                              wide ? UINT64_MAX : 1,
                              wide ? UINT64_C(1) << 63 : 2};
    bp_pgo_count counts[2 * BP_COUNT_OF(steps)];
    for (uint32_t i = 0; i < BP_COUNT_OF(counts); i++)
        counts[i] =
            (bp_pgo_count){i % 3 == 0, i * i * 50, i % 3 == 0 ? 7 : 0, i % 2 ? 0 : steps[i / 2]};
    bp_buffer data = {0};
    write_list(&data, counts, BP_COUNT_OF(counts), wide);
    assert_list(data.bytes, data.size, counts, BP_COUNT_OF(counts));
    bp_buffer_fini(&data);
}
END_TEST

START_TEST(unknown_kinds_are_skipped_by_their_value_type)
{
    const uint8_t data[] = {
        0x0C, 0x22, 0x04, 0x0A, 0x0A, /* kind 17: two numbers, which leave 10 behind */
        0x04, 0x04, 0x50, 0x50,       /* kind 19: two type handles, a family of their own */
        0x04, 0x1A,                   /* kind 32: no values */
        0x0C, 0x42, 0x7F, 0x02,       /* kind 65: one more than the last number */
        0x04, 0xBF, 0x7F};
    assert_list(data, sizeof data, &(bp_pgo_count){.count = 11}, 1);
}
END_TEST

START_TEST(a_list_without_its_end_is_malformed)
{
    for (size_t size = 0; size < sizeof fibonacci; size++) {
        bp_cursor data = bp_cursor_over(fibonacci, size);
        bp_pgo_history history = {0};
        bp_pgo_count count;
        int status = 1;
        while (status == 1)
            status = bp_pgo_count_read(&data, &history, &count);
        ck_assert_int_eq(status, -EBADMSG);
    }
}
END_TEST

START_TEST(long_data_is_cut_into_chunks)
{
    const size_t sizes[] = {BP_PGO_CHUNK_BYTES, BP_PGO_CHUNK_BYTES + 1, 2 * BP_PGO_CHUNK_BYTES};
    const bp_pgo_method method = {5, 6, 0x06000007, "Big", "Größe", "void  ()"};
    bp_buffer data = {0};
    for (uint64_t seed = 1; data.size < sizes[_i];)
        bp_buffer_put_u8(&data, (uint8_t)test_random(&seed));
    bp_buffer joined = {0};
    bp_pgo_chunk chunk = {0};
    for (uint32_t index = 0; !chunk.last; index++) {
        bp_buffer payload = {0};
        bp_buffer name = {0};
        bool more = bp_pgo_chunk_encode(&payload, &method, &data, index);
        ck_assert_int_eq(bp_pgo_chunk_decode(payload.bytes, payload.size - 1, &chunk), -EBADMSG);
        ck_assert_int_eq(bp_pgo_chunk_decode(payload.bytes, payload.size, &chunk), 0);
        ck_assert(chunk.index == index && chunk.last == !more && chunk.token == method.token);
        ck_assert(chunk.data.left > 0 && chunk.data.left <= BP_PGO_CHUNK_BYTES);
        bp_utf16_read(&chunk.name, &name);
        ck_assert_str_eq(bp_buffer_text(&name), method.name);
        bp_buffer_put(&joined, chunk.data.next, chunk.data.left);
        bp_buffer_fini(&name);
        bp_buffer_fini(&payload);
    }
    ck_assert(joined.size == data.size && memcmp(joined.bytes, data.bytes, data.size) == 0);
    bp_buffer_fini(&joined);
    bp_buffer_fini(&data);
}
END_TEST

START_TEST(companions_cannot_claim_more_arguments_than_they_hold)
{
    const uint64_t ids[] = {8, 9};
    bp_pgo_method_details details = {1, 2, 0x06000003, 4, bp_cursor_over(ids, sizeof ids)};
    bp_buffer payload = {0};
    bp_pgo_method_details_encode(&payload, &details);
    ck_assert_int_eq(bp_pgo_method_details_decode(payload.bytes, payload.size, &details), 0);
    ck_assert(details.owner_id == 2 && details.arguments.left == sizeof ids);
    bp_buffer_patch_u32(&payload, 20, UINT32_MAX);
    ck_assert_int_eq(bp_pgo_method_details_decode(payload.bytes, payload.size, &details), -EBADMSG);
    bp_buffer_fini(&payload);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pgo events");
    TCase *tests = test_case(suite, "payloads");
    tcase_add_test(tests, records_are_the_runtimes_byte_for_byte);
    tcase_add_loop_test(tests, every_width_of_difference_survives, 0, 2);
    tcase_add_test(tests, unknown_kinds_are_skipped_by_their_value_type);
    tcase_add_test(tests, a_list_without_its_end_is_malformed);
    tcase_add_loop_test(tests, long_data_is_cut_into_chunks, 0, 3);
    tcase_add_test(tests, companions_cannot_claim_more_arguments_than_they_hold);
    return suite;
}
