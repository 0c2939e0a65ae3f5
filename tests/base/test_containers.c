#include <stdlib.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/map.h"
#include "tests/support/test.h"

static void *refuse(void *user, void *memory, size_t size)
{
    (void)user, (void)memory, (void)size;
    return NULL;
}

static const bp_allocator refusing = {.reallocate = refuse};

START_TEST(a_map_agrees_with_a_plain_table)
{
    enum { KEYS = 512 };
    uint64_t expected[KEYS] = {0};
    uint64_t seed = 1;
    bp_map map = {0};
    for (uint64_t step = 1; step <= 20000; step++) {
        uint64_t key = test_random(&seed) % KEYS;
        expected[key] = test_random(&seed) % 3 == 0 ? 0 : step;
        if (expected[key])
            *bp_map_insert(&map, key << 40) = step;
        else
            bp_map_remove(&map, key << 40);
    }
    size_t present = 0;
    for (uint64_t key = 0; key < KEYS; key++) {
        const uint64_t *value = bp_map_find(&map, key << 40);
        ck_assert_uint_eq(value ? *value : 0, expected[key]);
        present += value != NULL;
    }
    ck_assert_uint_eq(map.count, present);
    bp_map_fini(&map);
}
END_TEST

START_TEST(keys_that_were_chosen_to_collide_do_not_pile_up)
{
    enum { KEYS = 2000, SLOTS = 4096 };
    bp_map map = {0};
    for (uint64_t key = 0; map.count < KEYS; key++)
        if (bp_hash_number(bp_hash_number(key)) % SLOTS == 0)
            *bp_map_insert(&map, key) = key;
    size_t position = 0;
    size_t longest_run = 0;
    for (size_t run = 0, last = 0; bp_map_next(&map, &position); last = position) {
        run = position == last + 1 ? run + 1 : 1;
        longest_run = run > longest_run ? run : longest_run;
    }
    ck_assert_uint_eq(map.capacity, SLOTS);
    ck_assert_uint_lt(longest_run, KEYS / 4);
    bp_map_fini(&map);
}
END_TEST

START_TEST(interned_keys_keep_their_numbers)
{
    bp_intern table = {0};
    for (int round = 0; round < 2; round++) {
        for (uint32_t number = 0; number < 1000; number++) {
            const char *key = number > 0 ? test_format("key %u", number) : "";
            bool added = false;
            ck_assert_uint_eq(bp_intern_add(&table, key, strlen(key), &added), number);
            ck_assert(added == (round == 0));
            ck_assert_str_eq(bp_intern_key(&table, number, NULL), key);
        }
    }
    ck_assert_uint_eq(bp_intern_find(&table, "absent", 6), BP_INTERN_NONE);
    bp_intern_fini(&table);
}
END_TEST

START_TEST(a_cursor_reads_what_a_buffer_wrote_and_then_fails)
{
    bp_buffer buffer = {0};
    bp_buffer_put_u16(&buffer, 0x0102);
    bp_buffer_put_varint(&buffer, 300);
    bp_buffer_put_varint(&buffer, UINT64_MAX);
    ck_assert_mem_eq(buffer.bytes, "\x02\x01\xAC\x02", 4);
    bp_cursor cursor = bp_cursor_over(buffer.bytes, buffer.size);
    ck_assert_uint_eq(bp_cursor_u16(&cursor), 0x0102);
    ck_assert_uint_eq(bp_cursor_varint(&cursor), 300);
    ck_assert_uint_eq(bp_cursor_varint(&cursor), UINT64_MAX);
    ck_assert(!cursor.failed);
    ck_assert_uint_eq(bp_cursor_u32(&cursor), 0);
    ck_assert(cursor.failed);
    bp_buffer_fini(&buffer);
}
END_TEST

START_TEST(containers_report_a_failed_allocation)
{
    bp_buffer buffer = {.allocator = &refusing};
    bp_map map = {.allocator = &refusing};
    bp_intern table = {.allocator = &refusing};
    BP_ARRAY(int) array = {.allocator = &refusing};
    bp_buffer_put_text(&buffer, "lost");
    ck_assert(buffer.failed);
    ck_assert_str_eq(bp_buffer_text(&buffer), "");
    ck_assert_ptr_null(bp_map_insert(&map, 1));
    ck_assert_uint_eq(bp_intern_add(&table, "key", 3, NULL), BP_INTERN_NONE);
    ck_assert_ptr_null(bp_array_push(&array));
    ck_assert_uint_eq(array.count, 0);
}
END_TEST

START_TEST(the_fingerprint_is_fnv_1a)
{
    ck_assert_uint_eq(bp_fingerprint(bp_fingerprint(0, "foo", 3), "bar", 3), 0x85944171F73967E8U);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("containers");
    TCase *tests = test_case(suite, "containers");
    tcase_add_test(tests, a_map_agrees_with_a_plain_table);
    tcase_add_test(tests, keys_that_were_chosen_to_collide_do_not_pile_up);
    tcase_add_test(tests, interned_keys_keep_their_numbers);
    tcase_add_test(tests, a_cursor_reads_what_a_buffer_wrote_and_then_fails);
    tcase_add_test(tests, containers_report_a_failed_allocation);
    tcase_add_test(tests, the_fingerprint_is_fnv_1a);
    return suite;
}
