/* <blockpipe/memory.h>, from a scripted host. Tests that loop run under both drivers. */
#include <blockpipe/memory.h>
#include <errno.h>

#include "schema/memory_events.h"
#include "server/heap/trace_reader.h"
#include "tests/provider/tool.h"

static struct {
    bp_memory_probes probes;
    bp_function *running;
    size_t heap_objects;
    char blocks[1 << 20]; /* whose addresses stand for blocks */
} host;

static void switch_memory(void *user, const bp_memory_probes *probes)
{
    (void)user;
    host.probes = *probes;
}

static void walk_stack(void *user, bp_stack *stack)
{
    (void)user;
    bp_stack_set_coroutine(stack, rig.coroutine);
    bp_stack_push(stack, host.running, 0);
}

/* The first object refers to all the others. */
static void walk_heap(void *user, bp_heap *heap)
{
    const char *first = user;
    bp_heap_add_root(heap, first, "root");
    bool has_room = bp_heap_add_object(heap, first, 8, bp_heap_type(heap, "list", 4));
    for (size_t index = 1; index < host.heap_objects; index++)
        bp_heap_add_reference(heap, first + 8 * index, bp_heap_field(heap, (char *)&index, 2));
    for (size_t index = 1; has_room && index < host.heap_objects; index++)
        has_room = bp_heap_add_object(heap, first + 8 * index, 8, bp_heap_type(heap, "item", 4));
}

static void watch(bp_vm *vm, char *first_object)
{
    bp_memory_options options = {sizeof options, switch_memory, walk_stack, walk_heap,
                                 first_object};
    ck_assert_int_eq(bp_vm_watch_memory(vm, &options), 0);
    ck_assert_int_eq(bp_vm_watch_memory(vm, &options), -EINVAL);
}

static void open_host(bp_driver driver)
{
    rig_open(driver);
    host.probes = (bp_memory_probes){0};
    watch(rig.vm, host.blocks);
}

static tool *ask_for(uint64_t keywords)
{
    bp_ipc_collect collect = {.buffer_megabytes = 256};
    bp_ipc_collect_add(&collect, "Microsoft-Windows-DotNETRuntime", keywords, 5, "");
    bp_ipc_collect_add(&collect, "Blockpipe", 0, 4, "counts=none");
    bp_buffer message = {0};
    bp_ipc_put_collect(&message, &collect, 0);
    bp_ipc_collect_fini(&collect);
    tool *client = tool_connect();
    tool_send(client, &message);
    return client;
}

static tool *collect(uint64_t keywords)
{
    tool *client = ask_for(keywords);
    tool_await_session(client);
    return client;
}

static void allocate(size_t block, size_t size)
{
    if (bp_allocations_count_down(host.probes.allocations, size))
        bp_allocations_add(host.probes.allocations, rig.sampler, &host.blocks[16 * block], size,
                           NULL);
}

static void release(size_t block)
{
    if (bp_allocations_may_hold(host.probes.allocations, &host.blocks[16 * block]))
        bp_allocations_remove(host.probes.allocations, &host.blocks[16 * block]);
}

static double total_of(const profile *result, measure_id measure)
{
    return (double)result->measures[measure].sum.value;
}

enum { SURE_BYTES = 100 << 20 }; /* a block so large is always sampled, and stands for itself */

START_TEST(blocks_of_any_size_are_estimated_without_bias)
{
    static const size_t sizes[] = {1000, 50000, 102400, 300000};
    open_host(BP_DRIVER_HOST);
    host.running = rig_function("allocator", 1);
    tool *client = collect(BP_KEYWORD_ALLOCATIONS);
    const size_t count = 2000000000 / sizes[_i];
    for (size_t index = 0; index < count; index++) {
        allocate(0, sizes[_i]);
        release(0);
        if (index % (count / 20) == 0)
            tool_peek(client);
        if (index % (count / 400) == 0)
            rig_serve();
    }
    const profile *result = tool_stop(client);
    ck_assert_double_eq_tol(total_of(result, MEASURE_ALLOC_BYTES), 2e9, 2e9 * 0.04);
    ck_assert_double_eq_tol(total_of(result, MEASURE_ALLOC_OBJECTS), (double)count,
                            (double)count * 0.04);
    ck_assert_double_eq(total_of(result, MEASURE_LIVE_BYTES), 0);
    rig_serve_until(!host.probes.allocations);
    rig_stop();
}
END_TEST

START_TEST(each_session_has_what_was_allocated_in_it_and_is_still_alive)
{
    open_host(_i);
    host.running = rig_function("allocator", 1);
    tool *early = collect(BP_KEYWORD_ALLOCATIONS);
    for (size_t block = 0; block < 5; block++)
        allocate(block, SURE_BYTES);
    rig.now_ns += MS;
    tool *late = collect(BP_KEYWORD_ALLOCATIONS);
    tool *other = tool_collect("");
    release(0);
    ck_assert(
        bp_allocations_defer(host.probes.allocations, &host.blocks[16 * 7], SURE_BYTES, "kept"));
    ck_assert(
        bp_allocations_defer(host.probes.allocations, &host.blocks[16 * 8], SURE_BYTES, "gone"));
    release(8);
    allocate(8, SURE_BYTES);
    while (bp_allocations_settle(host.probes.allocations, NULL))
        continue;
    const profile *results[] = {tool_stop(early), tool_stop(late), tool_stop(other)};
    ck_assert_double_eq(total_of(results[0], MEASURE_ALLOC_BYTES), 8.0 * SURE_BYTES);
    ck_assert_double_eq(total_of(results[0], MEASURE_LIVE_BYTES), 6.0 * SURE_BYTES);
    ck_assert_double_eq(total_of(results[1], MEASURE_ALLOC_BYTES), 3.0 * SURE_BYTES);
    ck_assert_double_eq(total_of(results[1], MEASURE_LIVE_BYTES), 2.0 * SURE_BYTES);
    ck_assert(!results[2]->measures[MEASURE_ALLOC_BYTES].recorded);
    rig_stop();
}
END_TEST

START_TEST(a_stalled_reader_loses_allocations_but_no_freeing)
{
    open_host(BP_DRIVER_HOST);
    host.running = rig_function("allocator", 1);
    tool *client = collect(BP_KEYWORD_ALLOCATIONS);
    for (size_t step = 0; step < 120000; step++) {
        step < 60000 ? allocate(step, SURE_BYTES) : release(step - 60000);
        if (step % 100 == 0)
            bp_provider_pump(rig.provider);
    }
    const profile *result = tool_stop(client);
    ck_assert_uint_gt(result->lost_events, 0);
    ck_assert_double_eq(
        total_of(result, MEASURE_ALLOC_BYTES) / SURE_BYTES + (double)result->lost_events, 60000);
    ck_assert_double_eq(total_of(result, MEASURE_LIVE_BYTES), 0);
    rig_stop();
}
END_TEST

START_TEST(values_and_pauses_add_up)
{
    open_host(_i);
    host.running = rig_function("waiter", 1);
    tool *client = collect(BP_KEYWORD_GC);
    ck_assert(host.probes.pauses && !host.probes.allocations);
    bp_value value = {sizeof value, BP_MEASURE_AWAIT, 7 * MS, .walk_stack = walk_stack};
    for (int round = 0; round < 1000; round++) {
        uint64_t begun = bp_pause_begin(rig.vm);
        rig.now_ns += round % 100 == 99 ? 5 * MS : MS / 100;
        bp_pause_end(rig.vm, rig.sampler, begun);
        rig.now_ns += MS / 100;
        ck_assert_int_eq(bp_vm_add_value(rig.vm, &value), 0);
    }
    value.measure = 99;
    ck_assert_int_eq(bp_vm_add_value(rig.vm, &value), -EINVAL);
    const profile *result = tool_stop(client);
    ck_assert_double_eq(total_of(result, MEASURE_AWAIT), 7000.0 * MS);
    ck_assert_uint_eq(result->pause_ns, 50 * MS + 990 * MS / 100);
    ck_assert_uint_lt(result->pause_count, 100); /* the short ones come as sums */
    rig_stop();
}
END_TEST

/* NULL if there is none. */
static heap_graph *read_snapshot(tool *client)
{
    heap_trace_reader *reader = heap_trace_reader_create();
    heap_graph *graph = NULL;
    bp_error error;
    for (bool is_closed = false; !is_closed && !heap_trace_reader_has_all(reader); rig_serve()) {
        is_closed = tool_receive(client);
        ck_assert_int_eq(
            heap_trace_reader_feed(reader, client->received.bytes, client->received.size, &error),
            0);
        bp_buffer_clear(&client->received);
    }
    heap_trace_reader_finish(reader, &graph, &error);
    heap_trace_reader_destroy(reader);
    return graph;
}

START_TEST(an_object_s_references_may_span_many_events)
{
    open_host(_i);
    host.heap_objects = 60000;
    heap_graph *graph = read_snapshot(collect(BP_KEYWORDS_HEAP_SNAPSHOT));
    ck_assert_pstr_eq(graph->incomplete, NULL);
    ck_assert_uint_eq(graph->root, 60000);
    ck_assert_uint_eq(heap_edge_count(graph, graph->root), 1);
    for (uint32_t edge = 0; edge < 59999; edge++)
        ck_assert(graph->targets.items[edge] == edge + 1 &&
                  heap_label(graph, edge) != HEAP_NO_LABEL);
    heap_graph_destroy(graph);
    rig_stop();
}
END_TEST

static void refuse_to_cover_again(void *user)
{
    (void)user;
    ck_abort_msg("no label has changed");
}

START_TEST(a_snapshot_switches_no_covering_probe_on_again)
{
    rig_prepare(BP_DRIVER_HOST);
    rig.vm_options.cover_again = refuse_to_cover_again;
    rig_start();
    watch(rig.vm, host.blocks);
    host.heap_objects = 10;
    heap_graph *graph = read_snapshot(collect(BP_KEYWORDS_HEAP_SNAPSHOT));
    ck_assert_uint_eq(graph->root, 10);
    heap_graph_destroy(graph);
    rig_stop();
}
END_TEST

START_TEST(a_vm_that_does_not_answer_is_said_to_be_missing)
{
    open_host(BP_DRIVER_HOST);
    bp_vm *silent = NULL;
    rig.vm_options.answer_timeout_ms = 1;
    ck_assert_int_eq(bp_vm_create(rig.provider, &rig.vm_options, &silent), 0);
    watch(silent, NULL);
    host.heap_objects = 10;
    heap_graph *graph = read_snapshot(collect(BP_KEYWORDS_HEAP_SNAPSHOT));
    ck_assert_uint_eq(graph->root, 10);
    assert_contains(graph->incomplete, "some interpreters");
    heap_graph_destroy(graph);
    rig_stop();
}
END_TEST

/* Whatever fails, nothing leaks, and a snapshot that lacks objects says so. */
START_TEST(each_of_the_provider_s_allocations_may_fail)
{
    host.heap_objects = 100;
    for (long long failing = 1, made = 1; failing <= made; failing++) {
        open_host(BP_DRIVER_HOST);
        host.running = rig_function("allocator", 1);
        tool *sampling = collect(BP_KEYWORD_ALLOCATIONS);
        long long before = rig.allocations;
        rig.failing_allocation = before + failing;
        allocate(1, SURE_BYTES);
        bp_allocations_defer(host.probes.allocations, host.blocks, SURE_BYTES, NULL);
        bp_allocations_settle(host.probes.allocations, NULL);
        release(1);
        tool *listing = ask_for(BP_KEYWORDS_HEAP_SNAPSHOT);
        bp_ipc_message reply;
        bool is_accepted = tool_try_reply(listing, &reply) && reply.command == BP_IPC_SUCCESS;
        heap_graph *graph = is_accepted ? read_snapshot(listing) : NULL;
        ck_assert(!graph || graph->incomplete || graph->root == 100);
        heap_graph_destroy(graph);
        made = rig.allocations - before > made ? rig.allocations - before : made;
        tool_close(sampling);
        tool_close(listing);
        rig_stop();
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("provider.memory");
    TCase *tests = test_case(suite, "memory");
    tcase_add_loop_test(tests, blocks_of_any_size_are_estimated_without_bias, 0, 4);
    tcase_add_loop_test(tests, each_session_has_what_was_allocated_in_it_and_is_still_alive, 0, 2);
    tcase_add_test(tests, a_stalled_reader_loses_allocations_but_no_freeing);
    tcase_add_loop_test(tests, values_and_pauses_add_up, 0, 2);
    tcase_add_loop_test(tests, an_object_s_references_may_span_many_events, 0, 2);
    tcase_add_test(tests, a_snapshot_switches_no_covering_probe_on_again);
    tcase_add_test(tests, a_vm_that_does_not_answer_is_said_to_be_missing);
    tcase_add_test(tests, each_of_the_provider_s_allocations_may_fail);
    return suite;
}
