/* Every measure in every view, and the spans and gauges beside them. */
#include <stdio.h>

#include "base/text.h"
#include "schema/memory_events.h"
#include "server/profile/trace_file.h"
#include "tests/profile/drafts.h"

enum { MAIN = 0x1000, LOAD = 0x2000, DRAW = 0x3000 };

static void begin_shop(bp_writer *draft)
{
    static const char *const names[] = {"main", "load", "draw"};
    draft_begin(draft);
    draft_session(draft, BP__COUNTS__COUNTS_BLOCKS);
    draft_module(draft, 1, "/src/shop.lua", 0);
    for (uint32_t index = 0; index < BP_COUNT_OF(names); index++) {
        Bp__Function function = draft_function(index + 1, names[index], 10 * (index + 1));
        draft_describe(draft, &function);
    }
}

static uint64_t figure_of(const char *arguments, const char *function, const char *key)
{
    return json_number(report_function(report_of(arguments), function), key);
}

/* ---- The table ---- */

static void put_amount(bp_writer *draft, bp_writer_amount amount, uint64_t ms, uint64_t leaf)
{
    amount.samples = amount.thread = 1;
    amount.ticks = draft_ticks(ms);
    amount.stack = bp_writer_stack(draft, STACK(leaf, MAIN));
    bp_write_amount(draft, &amount);
}

/* The time goes to draw. Of the measure, load has `load` and draw has 1,000. */
static void save_shop(const char *path, measure_id measure, uint64_t load)
{
    bp_writer draft;
    begin_shop(&draft);
    draft_sample(&draft, 1, 0, false, STACK(DRAW, MAIN));
    draft_sample(&draft, 1, 50, false, NULL, 0);
    Bp__Measure number = (Bp__Measure)measure;
    put_amount(&draft, (bp_writer_amount){number, load, .type = "Order"}, 10, LOAD);
    put_amount(&draft, (bp_writer_amount){number, 1000, .type = "Sprite"}, 30, DRAW);
    put_amount(&draft, (bp_writer_amount){(Bp__Measure)1000, .value = 7}, 30, DRAW);
    draft_save(&draft, path);
}

START_TEST(a_measure_is_in_every_view)
{
    const measure_row *row = &measure_table[_i];
    const char *option = test_format("--measure %s", row->name);
    const char *self = test_format("self_%s", row->json_key);
    save_shop("shop", (measure_id)_i, 3000);
    ck_assert_uint_eq(figure_of("shop", "load", self), 3000);
    ck_assert_uint_eq(figure_of("shop", "main", test_format("total_%s", row->json_key)), 4000);
    ck_assert_uint_eq(figure_of(test_format("shop %s", option), "draw", "self_ns"), 50 * MS);
    assert_contains(test_run_ok("blockpipe report shop"), test_format("see %s", option));

    const char *text = test_run_ok("blockpipe report shop %s", option);
    assert_contains(text, "75.0%");
    ck_assert(strstr(text, "75.0%") < strstr(text, "load"));
    ck_assert(strstr(text, "load") < strstr(text, "draw"));
    if (row->tag_name)
        assert_contains(text, test_format("%s  Order", measure_text((measure_id)_i, 3000).text));
    assert_contains(test_run("blockpipe annotate shop load %s", option).out, "75.0%   75.0%");
    ck_assert_str_eq(test_run_ok("blockpipe export shop -f folded %s", option),
                     "shop.lua!main;shop.lua!draw 1000\nshop.lua!main;shop.lua!load 3000\n");
    assert_contains(test_run_ok("blockpipe export shop -f flamegraph %s", option),
                    "\"ns\":[4000,4000,1000,3000]");
    assert_contains(test_run_ok("blockpipe export shop -f pprof %s | gunzip | tr -d '\\0'", option),
                    row->pprof_type);

    test_run_ok("blockpipe merge shop shop -o twice");
    ck_assert_uint_eq(figure_of("twice", "load", self), 6000);
}
END_TEST

START_TEST(a_measure_gates_a_diff)
{
    const char *diff = test_format("blockpipe diff base new --measure %s", measure_table[_i].name);
    save_shop("base", (measure_id)_i, 3000);
    save_shop("new", (measure_id)_i, 3800);
    test_run_ok("%s --measure-threshold 21", diff);
    test_result over = test_run("%s --measure-threshold 19", diff);
    ck_assert_int_eq(over.status, 3);
    assert_contains(over.out, "load (shop.lua:20) grew by 20.00% of the base's total");
    assert_lacks(over.out, "draw (shop.lua:30) grew");
    assert_one_line_error(test_run("%s --time-threshold 1", diff), 2, "--measure-threshold");
}
END_TEST

START_TEST(the_shares_by_type_add_up)
{
    bp_writer draft;
    begin_shop(&draft);
    put_amount(&draft, (bp_writer_amount){BP__MEASURE__MEASURE_ALLOC_BYTES, 300, .type = "Order"},
               1, LOAD);
    put_amount(&draft, (bp_writer_amount){BP__MEASURE__MEASURE_ALLOC_BYTES, .value = 700}, 2, LOAD);
    draft_save(&draft, "shop");
    assert_contains(test_run_ok("blockpipe report shop --measure alloc_bytes"),
                    "70.0%  700 B  [unknown]");
}
END_TEST

static void save_dotnet(const char *path, uint64_t exceptions)
{
    bp_writer draft;
    draft_begin(&draft);
    draft_method(&draft, 0, METHOD_LOAD, "Parse", LOAD);
    draft_sample(&draft, 1, 1, false, STACK(LOAD));
    if (exceptions > 0)
        put_amount(&draft, (bp_writer_amount){BP__MEASURE__MEASURE_EXCEPTIONS, .value = exceptions},
                   2, LOAD);
    draft_save(&draft, path);
}

START_TEST(a_gate_on_exceptions_holds_from_none_and_to_none)
{
    const char *diff = "blockpipe diff --measure exceptions --measure-threshold 5";
    save_dotnet("calm", 0);
    save_dotnet("throwing", 40);
    test_result worse = test_run("%s calm throwing", diff);
    ck_assert_int_eq(worse.status, 3);
    assert_contains(worse.out, "the whole program grew, and the base has none at all");
    test_result mended = test_run("%s throwing calm", diff);
    assert_one_line_error(mended, 0, "calm has no record of exceptions, which is taken to mean");
    assert_contains(mended.out, "-100.00% in all");
    assert_one_line_error(test_run("%s calm calm", diff), 1, "no record of exceptions");
}
END_TEST

START_TEST(what_was_not_recorded_is_null_and_cannot_be_shown)
{
    save_shop("shop", MEASURE_AWAIT, 1);
    ck_assert(
        cJSON_IsNull(json_member(report_function(test_report("shop"), "load"), "self_live_bytes")));
    ck_assert(cJSON_IsNull(json_member(test_report("shop"), "pause_ns")));
    assert_one_line_error(test_run("blockpipe report shop --measure live_bytes"), 1, "--memory");
    assert_one_line_error(test_run("blockpipe export shop -f pprof-memory"), 1, "--memory");
    assert_one_line_error(test_run("blockpipe report shop --measure bytes"), 2, "alloc_bytes");
}
END_TEST

/* ---- Allocations ---- */

#define HUGE_BYTES (UINT64_C(64) << 20) /* so large that each is sampled */

static void allocate(bp_writer *draft, uint64_t ms, uint64_t leaf, uint64_t address)
{
    uint32_t stack = bp_writer_stack(draft, STACK(leaf, MAIN));
    bp_buffer *payload = bp_writer_begin_payload(draft);
    bp_put_allocation(payload, address, HUGE_BYTES, "table");
    bp_writer_put(draft, &(bp_writer_event){bp_memory_event_type(BP_EVENT_ALLOCATION), 1,
                                            draft_ticks(ms), stack, payload->bytes, payload->size});
}

static void release(bp_writer *draft, uint64_t ms, uint64_t address)
{
    bp_buffer_put_u64(bp_writer_begin_payload(draft), address);
    bp_writer_put_payload(draft, bp_memory_event_type(BP_EVENT_FREED), 2, draft_ticks(ms));
}

START_TEST(live_memory_is_a_level_as_of_the_selections_end)
{
    bp_writer draft;
    begin_shop(&draft);
    release(&draft, 25, 0xB); /* written before its allocation, by another thread */
    allocate(&draft, 10, LOAD, 0xA);
    allocate(&draft, 20, DRAW, 0xB);
    allocate(&draft, 30, DRAW, 0xC);
    allocate(&draft, 40, LOAD, 0xC);
    release(&draft, 50, 0xD);
    draft_save(&draft, "shop");
    ck_assert_uint_eq(figure_of("shop", "draw", "self_alloc_bytes"), 2 * HUGE_BYTES);
    ck_assert_uint_eq(figure_of("shop", "draw", "self_live_bytes"), 0);
    ck_assert_uint_eq(figure_of("shop", "load", "self_live_objects"), 2);
    const char *range = "shop --from 15ms --until 22ms --measure live_bytes";
    ck_assert_uint_eq(figure_of(range, "main", "total_live_bytes"), 2 * HUGE_BYTES);
    ck_assert_uint_eq(figure_of(range, "main", "total_alloc_bytes"), HUGE_BYTES);
}
END_TEST

static profile_store *store_after(profile_store *earlier, bp_writer *draft)
{
    profile_store *store = profile_store_create(false);
    if (earlier)
        profile_store_inherit(store, earlier);
    profile_store_destroy(earlier);
    bp_cursor bytes = draft_bytes(draft);
    ck_assert_int_eq(profile_store_feed(store, bytes.next, bytes.left, NULL), 0);
    return store;
}

START_TEST(live_objects_pass_from_one_interval_to_the_next)
{
    bp_writer draft;
    begin_shop(&draft);
    allocate(&draft, 10, LOAD, 0xA);
    allocate(&draft, 20, DRAW, 0xB);
    profile_store *store = store_after(NULL, &draft);
    begin_shop(&draft);
    store = store_after(store, &draft);
    begin_shop(&draft);
    release(&draft, 5, 0xB);
    store = store_after(store, &draft);
    profile *live = profile_store_query(store, &(profile_selection){.measure = MEASURE_LIVE_BYTES});
    ck_assert_uint_eq(function_named(live, "load")->self.value, HUGE_BYTES);
    ck_assert_uint_eq(live->whole.value, HUGE_BYTES);
    ck_assert_uint_eq(live->measures[MEASURE_ALLOC_BYTES].sum.value, 0);
    profile_destroy(live);
    profile_store_destroy(store);
}
END_TEST

START_TEST(the_older_allocation_event_is_called_biased)
{
    static const bp_writer_type tick = {"Microsoft-Windows-DotNETRuntime", 10, .version = 4};
    bp_writer draft;
    draft_begin(&draft);
    draft_method(&draft, 0, METHOD_LOAD, "Fill", 0x100);
    uint32_t stack = bp_writer_stack(&draft, STACK(0x100));
    bp_buffer *payload = bp_writer_begin_payload(&draft);
    bp_buffer_put_zeros(payload, 4 + 4 + 2);
    bp_buffer_put_u64(payload, 102400);
    bp_buffer_put_zeros(payload, 8);
    bp_utf16_put(payload, "Shop.Order");
    bp_buffer_put_zeros(payload, 4 + 8);
    bp_buffer_put_u64(payload, 32);
    bp_writer_put(
        &draft, &(bp_writer_event){&tick, 1, draft_ticks(1), stack, payload->bytes, payload->size});
    draft_save(&draft, "old");
    ck_assert_uint_eq(figure_of("old", "App.Type.Fill()", "self_alloc_objects"), 3200);
    ck_assert_ptr_null(json_member(test_report("old"), "threads")->child); /* none was sampled */
    test_result result = test_run("blockpipe report old --measure alloc_bytes");
    assert_one_line_error(result, 0, ".NET 10 samples without bias");
    assert_contains(result.out, "100 KiB  Shop.Order");
    test_run_ok("blockpipe merge old -o merged");
    assert_contains(test_run("blockpipe report merged").err, "allocations are biased");
}
END_TEST

/* ---- Spans and tasks ---- */

START_TEST(a_pause_is_shown_in_the_frame_that_it_slowed)
{
    bp_writer draft;
    begin_shop(&draft);
    draft_sample(&draft, 1, 0, false, STACK(DRAW, MAIN));
    draft_sample(&draft, 1, 200, false, NULL, 0);
    bp_write_pause(&draft, 1, draft_ticks(5), draft_ticks(11));
    bp_write_pause(&draft, 1, draft_ticks(20), draft_ticks(80));
    bp_write_pause(&draft, 2, draft_ticks(90), draft_ticks(95)); /* of another VM */
    draft_frame(&draft, 1, "tick", 10, 92);
    draft_save(&draft, "shop");
    const char *text = test_run_ok("blockpipe report shop --slowest 1");
    assert_contains(text, "3, 71.0 ms in all (35.5% of the time), 60.0 ms at most");
    assert_contains(text, "took 61.0 ms of this frame's 92.0 ms");
    ck_assert_uint_eq(json_number(report_of("shop --from 15ms --thread 1"), "pause_ns"), 60 * MS);
    assert_contains(test_run_ok("blockpipe export shop -f chrome"),
                    "\"cat\":\"gc\",\"ts\":20000.000,\"dur\":60000.000");
}
END_TEST

static void put_request(bp_writer *draft, uint64_t task, const char *name, uint64_t ms,
                        uint64_t awaited_ms, uint64_t leaf)
{
    Bp__Task named = BP__TASK__INIT;
    named.id = task;
    named.name = (char *)name;
    Bp__Frame frame = BP__FRAME__INIT;
    frame.thread = 1;
    frame.task = task;
    frame.name = "request";
    frame.start = draft_ticks(ms);
    frame.duration = (10 + awaited_ms) * MS;
    Bp__Record record = BP__RECORD__INIT;
    SET_LIST(record, tasks, Bp__Task *, &named);
    record.n_tasks = name != NULL;
    SET_LIST(record, frames, Bp__Frame *, &frame);
    bp_write_record(draft, draft_ticks(ms), &record);
    uint32_t stack = bp_writer_stack(draft, STACK(leaf, MAIN));
    bp_write_sample(draft, &(bp_writer_sample){1, draft_ticks(ms), stack, false, task});
    put_amount(draft, (bp_writer_amount){BP__MEASURE__MEASURE_AWAIT, awaited_ms * MS, .task = task},
               ms + 10, leaf);
}

START_TEST(interleaved_requests_keep_their_own_time)
{
    bp_writer draft;
    begin_shop(&draft);
    put_request(&draft, 7, "checkout", 0, 200, LOAD);
    put_request(&draft, 8, "Task-41", 10, 50, DRAW);
    put_request(&draft, 9, NULL, 20, 30, DRAW);
    draft_sample(&draft, 1, 30, false, NULL, 0);
    draft_save(&draft, "shop");
    const cJSON *frames = json_member(report_of("shop --slowest 2"), "slowest_frames");
    ck_assert_str_eq(json_text(frames->child, "task"), "checkout");
    ck_assert_uint_eq(json_number(frames->child, "sampled_ns"), 10 * MS);
    ck_assert_uint_eq(json_number(frames->child, "await_ns"), 200 * MS);
    ck_assert_ptr_null(report_find_function(frames->child, "draw"));
    ck_assert_uint_eq(json_number(frames->child->next, "await_ns"), 50 * MS);
    assert_contains(test_run_ok("blockpipe report shop --measure await"), "80.0 ms  Task-*");
    ck_assert_uint_eq(figure_of("shop --task 'Task-*'", "main", "total_ns"), 20 * MS);
    ck_assert_uint_eq(figure_of("shop --task 8", "main", "total_await_ns"), 50 * MS);
    ck_assert_uint_eq(json_number(report_of("shop --task checkout"), "frame_count"), 1);
}
END_TEST

/* ---- Gauges ---- */

static const cJSON *gauge_of(const char *arguments, int index)
{
    return cJSON_GetArrayItem(json_member(report_of(arguments), "gauges"), index);
}

START_TEST(gauges_are_summed_up_narrowed_and_merged)
{
    const bp_writer_instrument heap = {"s", "Toy", "toy.heap", "By", "", false};
    const bp_writer_instrument runs = {"s", "Toy", "toy.runs", "{run}", "", true};
    static const uint64_t sizes[] = {2048, 8192, 5120};
    bp_writer draft;
    begin_shop(&draft);
    for (uint64_t index = 0; index < BP_COUNT_OF(sizes); index++) {
        bp_write_measurement(&draft, draft_ticks(10 * index + 10), &heap, sizes[index], 0);
        bp_write_measurement(&draft, draft_ticks(10 * index + 10), &runs, 100 + index, index);
    }
    draft_save(&draft, "shop");
    assert_contains(test_run_ok("blockpipe report shop"),
                    "2.00 KiB  5.00 KiB  8.00 KiB  5.00 KiB          toy.heap");
    ck_assert_uint_eq(json_number(gauge_of("shop", 1), "sum"), 3);
    ck_assert(cJSON_IsNull(json_member(gauge_of("shop", 0), "sum")));
    ck_assert_uint_eq(json_number(gauge_of("shop --from 15ms", 0), "min"), 5120);
    test_run_ok("blockpipe merge shop -o merged");
    ck_assert_uint_eq(json_number(gauge_of("merged", 0), "mean"), 5120);
    ck_assert_uint_eq(json_number(gauge_of("merged", 1), "sum"), 3);
}
END_TEST

#ifdef TEST_SANITIZED /* sanitizers reserve terabytes of addresses */
#define SMALL_HEAP ""
#else
#define SMALL_HEAP "ulimit -d 12000 && "
#endif

/* Every millisecond has two readings, and a task that awaits and ends. */
START_TEST(a_report_keeps_neither_readings_nor_tasks)
{
    enum { STEPS = 300000, PEAK_STEP = 123457 };
    bp_writer draft;
    begin_shop(&draft);
    Bp__Task task = BP__TASK__INIT;
    Bp__Reading reading = BP__READING__INIT;
    reading.name = "queue";
    for (uint64_t step = 1; step <= STEPS; step++) {
        char name[32];
        snprintf(name, sizeof name, "Task-%u", (unsigned)step);
        task.id = step;
        task.name = step == 1 ? "first" : name;
        reading.value = step == PEAK_STEP ? 99 : (double)(step % 10);
        Bp__Record record = BP__RECORD__INIT;
        SET_LIST(record, readings, Bp__Reading *, &reading, &reading);
        SET_LIST(record, tasks, Bp__Task *, &task);
        if (step > 1)
            record.n_gone_tasks = 1;
        record.gone_tasks = (uint64_t[]){step - 1};
        bp_write_record(&draft, draft_ticks(step), &record);
        if (step <= 3)
            put_amount(&draft, (bp_writer_amount){BP__MEASURE__MEASURE_AWAIT, MS, .task = step},
                       step, LOAD);
    }
    draft_save(&draft, "long");
    const char *text = test_run_ok(SMALL_HEAP "blockpipe report long --measure await --json");
    const cJSON *gauge = cJSON_GetArrayItem(json_member(test_json(text), "gauges"), 0);
    ck_assert_uint_eq(json_number(gauge, "readings"), 2 * STEPS);
    ck_assert_uint_eq(json_number(gauge, "max"), 99);
    assert_contains(text, "{\"name\":\"Task-*\",\"value\":2000000},{\"name\":\"first\"");

    trace_file *file = NULL;
    ck_assert_int_eq(trace_file_open("long",
                                     &(trace_file_options){.selection.from_ns = 100000 * MS}, &file,
                                     NULL),
                     0);
    const profile_gauge *part = trace_file_profile(file)->gauges.items;
    ck_assert_uint_eq(part->count, 2 * (STEPS - 99999));
    ck_assert(part->peaks.count >= 150 && part->peaks.count <= 300);
    size_t peaks = 0;
    for (size_t index = 0; index < part->peaks.count; index++)
        peaks += part->peaks.items[index].time_ns == (PEAK_STEP - 100000) * MS;
    ck_assert_uint_eq(peaks, 1);
    trace_file_close(file);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("measures");
    TCase *table = test_case(suite, "table");
    tcase_add_loop_test(table, a_measure_is_in_every_view, MEASURE_TIME + 1, MEASURE_COUNT);
    tcase_add_loop_test(table, a_measure_gates_a_diff, MEASURE_TIME + 1, MEASURE_COUNT);
    tcase_add_test(table, what_was_not_recorded_is_null_and_cannot_be_shown);
    tcase_add_test(table, the_shares_by_type_add_up);
    tcase_add_test(table, a_gate_on_exceptions_holds_from_none_and_to_none);
    TCase *memory = test_case(suite, "memory");
    tcase_add_test(memory, live_memory_is_a_level_as_of_the_selections_end);
    tcase_add_test(memory, live_objects_pass_from_one_interval_to_the_next);
    tcase_add_test(memory, the_older_allocation_event_is_called_biased);
    TCase *spans = test_case(suite, "spans");
    tcase_add_test(spans, a_pause_is_shown_in_the_frame_that_it_slowed);
    tcase_add_test(spans, interleaved_requests_keep_their_own_time);
    tcase_add_test(spans, gauges_are_summed_up_narrowed_and_merged);
    tcase_add_test(spans, a_report_keeps_neither_readings_nor_tasks);
    return suite;
}
