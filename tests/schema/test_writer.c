/* What the writer writes, the reader reads. */
#include <errno.h>
#include <time.h>

#include "schema/event_writer.h"
#include "schema/nettrace_reader.h"
#include "tests/support/failing_allocator.h"
#include "tests/support/test.h"

enum { EVENTS = 20000, MAX_DEPTH = 60 };

static const bp_writer_header header = {1700000000123, 1000, 1000000000, .pid = 42};
static const bp_writer_type types[] = {{"First", .event_id = 1}, {"Second", 7, .name = "Named"}};

typedef struct {
    size_t type;
    uint64_t thread;
    uint64_t ticks;
    size_t depth;
    uint64_t addresses[MAX_DEPTH];
    size_t payload_size;
    uint64_t payload[2];
} made_event;

/* Fields often repeat and time often steps back, as the header compression must bear both. */
static made_event make_event(uint64_t *seed)
{
    made_event event = {.type = test_random(seed) % 8 == 0};
    event.thread = test_random(seed) % 4 ? 1 : test_random(seed) % 5 << 33;
    event.ticks = 1000 + test_random(seed) % 1000000;
    event.depth = test_random(seed) % MAX_DEPTH;
    uint64_t base = test_random(seed) % 1000;
    for (size_t index = 0; index < event.depth; index++)
        event.addresses[index] = base * 1000 + index;
    event.payload_size = test_random(seed) % 3 * 8;
    event.payload[0] = test_random(seed);
    return event;
}

static int check_event(void *seed, const bp_reader_event *event)
{
    made_event made = make_event(seed);
    bool is_same = strcmp(event->type->provider, types[made.type].provider) == 0 &&
                   event->thread == made.thread && event->ticks == made.ticks && event->sorted &&
                   event->stack && event->stack->depth == made.depth &&
                   memcmp(event->stack->addresses, made.addresses, made.depth * 8) == 0 &&
                   event->payload.left == made.payload_size &&
                   memcmp(event->payload.next, made.payload, made.payload_size) == 0;
    return is_same ? 0 : -EILSEQ;
}

static int write_events(bp_writer *writer, uint64_t seed, size_t count)
{
    for (size_t index = 1; index <= count; index++) {
        made_event made = make_event(&seed);
        uint32_t stack = bp_writer_stack(writer, made.addresses, made.depth);
        bp_writer_put(writer, &(bp_writer_event){&types[made.type], made.thread, made.ticks, stack,
                                                 made.payload, made.payload_size});
        if (index % 1000 == 0)
            bp_writer_lose(writer, made.thread, 3);
        if (index % 77 == 0)
            bp_writer_flush(writer);
    }
    return bp_writer_finish(writer);
}

static bp_reader_progress read_back(const bp_writer *writer, bp_reader_handlers handlers)
{
    bp_reader *reader = bp_reader_create(&handlers);
    bp_error error = {0};
    int status = bp_reader_feed(reader, writer->output.bytes, writer->output.size, &error);
    ck_assert_msg(status == 0, "%d: %s", status, error.message);
    bp_reader_progress progress = bp_reader_get_progress(reader);
    bp_reader_destroy(reader);
    return progress;
}

static int check_header(void *user, const bp_reader_header *read)
{
    (void)user;
    ck_assert_uint_eq(read->start_unix_ns, UINT64_C(1700000000123000000));
    ck_assert_uint_eq(read->pid, 42);
    return 0;
}

START_TEST(random_events_come_back_as_they_were)
{
    uint64_t seed = 1 + (uint64_t)_i;
    bp_writer writer;
    bp_writer_init(&writer, NULL, &header);
    ck_assert_int_eq(write_events(&writer, seed, EVENTS), 0);
    bp_reader_progress progress = read_back(
        &writer,
        (bp_reader_handlers){.on_header = check_header, .on_event = check_event, .user = &seed});
    ck_assert(progress.ended);
    ck_assert_uint_eq(progress.events, EVENTS);
    ck_assert_uint_eq(progress.lost_events, EVENTS / 1000 * 3);
    bp_writer_fini(&writer);
}
END_TEST

START_TEST(after_any_failed_allocation_the_output_is_whole_blocks)
{
    int status = -ENOMEM;
    size_t failing = 0;
    while (status < 0) {
        uint64_t seed = 5;
        failing_allocator memory;
        failing_allocator_init(&memory, ++failing);
        bp_writer writer;
        bp_writer_init(&writer, &memory.allocator, &header);
        status = write_events(&writer, seed, 200);
        bp_reader_progress progress =
            read_back(&writer, (bp_reader_handlers){.on_event = check_event, .user = &seed});
        ck_assert_uint_eq(progress.whole_bytes, writer.output.size);
        ck_assert(progress.ended == (status == 0));
        bp_writer_fini(&writer);
    }
    ck_assert_uint_gt(failing, 20);
}
END_TEST

static int gather_piece(void *packed, const bp_reader_event *event)
{
    bp_cursor payload = event->payload;
    uint16_t size = bp_cursor_u16(&payload);
    ck_assert(size == payload.left && size <= 32767);
    bp_buffer_put(packed, payload.next, size);
    return event->type->event_id == 2 && size != 32767 ? -EILSEQ : 0;
}

START_TEST(a_long_record_is_cut_into_pieces)
{
    bp_counter_changes changes = {0};
    for (uint64_t counter = 0; counter < 50000; counter++)
        bp_counter_changes_add(&changes, 3 * counter, 1);
    ck_assert_uint_eq(changes.bytes.size, 100000);
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    snapshot.changes = (ProtobufCBinaryData){changes.bytes.size, changes.bytes.bytes};
    Bp__Record record = BP__RECORD__INIT;
    record.snapshot = &snapshot;
    bp_writer writer;
    bp_writer_init(&writer, NULL, &header);
    bp_write_record(&writer, 2000, &record);
    ck_assert_int_eq(bp_writer_finish(&writer), 0);

    bp_buffer packed = {0};
    bp_reader_handlers handlers = {.on_event = gather_piece, .user = &packed};
    ck_assert_uint_eq(read_back(&writer, handlers).events, 4);
    Bp__Record *read = bp__record__unpack(NULL, packed.size, packed.bytes);
    ck_assert_uint_eq(read->snapshot->changes.len, changes.bytes.size);
    ck_assert_mem_eq(read->snapshot->changes.data, changes.bytes.bytes, changes.bytes.size);
    bp__record__free_unpacked(read, NULL);
    bp_buffer_fini(&packed);
    bp_buffer_fini(&changes.bytes);
    bp_writer_fini(&writer);
}
END_TEST

static int keep_header(void *kept, const bp_reader_header *given)
{
    *(bp_reader_header *)kept = *given;
    return 0;
}

/* The step is a day less a little, so it meets every date up to 2103, at changing times. */
START_TEST(the_date_agrees_with_the_c_library)
{
    size_t disagreements = 0;
    for (int64_t unix_ms = 0; unix_ms < INT64_C(4200000000000); unix_ms += 86398997) {
        bp_writer writer;
        bp_reader_header read = {0};
        bp_reader *reader = bp_reader_create(&(bp_reader_handlers){keep_header, .user = &read});
        bp_writer_init(&writer, NULL, &(bp_writer_header){unix_ms, 0, 1, .pid = 42});
        bp_reader_feed(reader, writer.output.bytes, writer.output.size, NULL);
        struct tm date;
        gmtime_r(&(time_t){unix_ms / 1000}, &date);
        int parts[] = {date.tm_year + 1900, date.tm_mon + 1, date.tm_wday, date.tm_mday,
                       date.tm_hour,        date.tm_min,     date.tm_sec,  (int)(unix_ms % 1000)};
        for (size_t index = 0; index < BP_COUNT_OF(parts); index++)
            disagreements += read.date[index] != parts[index];
        disagreements += read.start_unix_ns != (uint64_t)unix_ms * 1000000;
        bp_reader_destroy(reader);
        bp_writer_fini(&writer);
    }
    ck_assert_uint_eq(disagreements, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("writer");
    TCase *tests = test_case(suite, "writer");
    tcase_add_loop_test(tests, random_events_come_back_as_they_were, 0, 3);
    tcase_add_test(tests, after_any_failed_allocation_the_output_is_whole_blocks);
    tcase_add_test(tests, the_date_agrees_with_the_c_library);
    tcase_add_test(tests, a_long_record_is_cut_into_pieces);
    return suite;
}
