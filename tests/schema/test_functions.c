/* The quick codec of functions, against protobuf-c. */
#include <stdlib.h>

#include "base/array.h"
#include "schema/event_writer.h"
#include "schema/function_record.h"
#include "tests/support/test.h"

enum { ROUNDS = 3000, MOST_NUMBERS = 5000 };

static size_t live_blocks, allocations_left = SIZE_MAX;

static void *allocate(void *unused, size_t size)
{
    (void)unused;
    if (allocations_left == 0)
        return NULL;
    allocations_left--;
    live_blocks++;
    return malloc(size + 1);
}

static void release(void *unused, void *memory)
{
    (void)unused;
    live_blocks--;
    free(memory);
}

static ProtobufCAllocator allocator = {allocate, release, NULL};

/* Of every length, and often 0. */
static uint64_t any_number(uint64_t *seed)
{
    return test_random(seed) % 4 == 0 ? 0 : test_random(seed) >> test_random(seed) % 64;
}

static size_t any_table(uint64_t *seed, uint32_t **numbers)
{
    static uint32_t pool[2 * MOST_NUMBERS];
    for (size_t index = 0; pool[BP_COUNT_OF(pool) - 1] == 0; index++)
        pool[index] = (uint32_t)any_number(seed) | (index + 1 == BP_COUNT_OF(pool));
    *numbers = pool + test_random(seed) % MOST_NUMBERS;
    return test_random(seed) % (test_random(seed) % 100 == 0 ? MOST_NUMBERS : 6);
}

static Bp__Function any_function(uint64_t *seed)
{
    Bp__Function made = BP__FUNCTION__INIT;
    uint64_t *wide[] = {&made.id, &made.module, &made.code_hash, &made.address,
                        &made.first_counter};
    uint32_t *narrow[] = {&made.line, &made.position, &made.code_size, &made.token};
    for (size_t index = 0; index < BP_COUNT_OF(wide); index++)
        *wide[index] = any_number(seed);
    for (size_t index = 0; index < BP_COUNT_OF(narrow); index++)
        *narrow[index] = (uint32_t)any_number(seed);
    if (test_random(seed) % 8 == 0) {
        made.inlined_into = any_number(seed);
        made.inlined_at = (uint32_t)any_number(seed);
    }
    made.name = (char *)"Cart.total" + test_random(seed) % 11;
    made.source_path = (char *)"a.cs" + test_random(seed) % 5;
    made.native = test_random(seed) % 2 == 0;
    made.counts = (Bp__Counts)(test_random(seed) % 3);
    made.n_block_offsets = any_table(seed, &made.block_offsets);
    made.n_block_kinds = any_table(seed, &made.block_kinds);
    made.n_line_offsets = any_table(seed, &made.line_offsets);
    made.n_line_numbers = any_table(seed, &made.line_numbers);
    made.n_flow = any_table(seed, &made.flow);
    return made;
}

static void assert_same_bytes(bp_buffer *ours, bp_buffer *theirs)
{
    ck_assert_uint_eq(ours->size, theirs->size);
    ck_assert(ours->size == 0 || memcmp(ours->bytes, theirs->bytes, ours->size) == 0);
    bp_buffer_fini(ours);
    bp_buffer_fini(theirs);
}

START_TEST(it_packs_the_same_bytes)
{
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        Bp__Function function = any_function(&seed);
        Bp__Record record = BP__RECORD__INIT;
        record.n_functions = 1;
        record.functions = (Bp__Function *[]){&function};
        bp_buffer ours = {0}, theirs = {0};
        bp_function_record_pack(&ours, &function);
        bp_record_pack(&theirs, &record);
        assert_same_bytes(&ours, &theirs);
    }
}
END_TEST

static bp_buffer any_record(uint64_t *seed)
{
    bp_buffer packed = {0};
    Bp__Record gone = BP__RECORD__INIT;
    gone.n_gone_functions = 1;
    gone.gone_functions = (uint64_t[]){any_number(seed)};
    for (int part = 0; part < 3; part++) {
        Bp__Function function = any_function(seed);
        bp_function_record_pack(&packed, &function);
        if (test_random(seed) % 2 == 0)
            bp_record_pack(&packed, &gone);
    }
    return packed;
}

static bp_buffer pack_and_free(Bp__Record *record)
{
    bp_buffer packed = {0};
    bp_record_pack(&packed, record);
    bp__record__free_unpacked(record, &allocator);
    return packed;
}

START_TEST(it_unpacks_the_same_messages_from_whole_and_damaged_bytes)
{
    uint64_t seed = 2;
    size_t refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        bp_buffer packed = any_record(&seed);
        for (int damage = round % 3; damage > 0; damage--)
            packed.bytes[test_random(&seed) % packed.size] = (uint8_t)test_random(&seed);
        Bp__Record *theirs = bp__record__unpack(&allocator, packed.size, packed.bytes);
        Bp__Record *ours =
            bp_record_unpack(&allocator, bp_cursor_over(packed.bytes, packed.size), false);
        ck_assert_msg(!ours == !theirs, "only one of them reads round %d", round);
        refused += !ours;
        if (ours && theirs) {
            bp_buffer our_bytes = pack_and_free(ours), their_bytes = pack_and_free(theirs);
            assert_same_bytes(&our_bytes, &their_bytes);
        }
        ck_assert_uint_eq(live_blocks, 0);
        bp_buffer_fini(&packed);
    }
    ck_assert_uint_gt(refused, ROUNDS / 10);
}
END_TEST

START_TEST(it_leaves_nothing_behind_when_memory_runs_out)
{
    bp_buffer packed = any_record(&(uint64_t){3});
    Bp__Record *record = NULL;
    for (size_t allowed = 0; !record; allowed++) {
        ck_assert_uint_eq(live_blocks, 0);
        allocations_left = allowed;
        record = bp_record_unpack(&allocator, bp_cursor_over(packed.bytes, packed.size), false);
    }
    ck_assert_uint_eq(record->n_functions, 3);
    bp__record__free_unpacked(record, &allocator);
    bp_buffer_fini(&packed);
}
END_TEST

/* The codec names each field, so a new one must be added there too. */
START_TEST(it_knows_every_field)
{
    ck_assert_uint_eq(bp__function__descriptor.n_fields, 22);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("function records");
    TCase *codec = test_case(suite, "codec");
    tcase_add_test(codec, it_packs_the_same_bytes);
    tcase_add_test(codec, it_unpacks_the_same_messages_from_whole_and_damaged_bytes);
    tcase_add_test(codec, it_leaves_nothing_behind_when_memory_runs_out);
    tcase_add_test(codec, it_knows_every_field);
    return suite;
}
