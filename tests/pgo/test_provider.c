/* <blockpipe/dotnet.h>: wrong calls, a lack of memory, and the counts in .NET's own events. */
#include <blockpipe/dotnet.h>
#include <errno.h>

#include "schema/dotnet_pgo_companions.h"
#include "schema/nettrace_reader.h"
#include "tests/pgo/workloads.h"
#include "tests/support/failing_allocator.h"

/* Enough for more than one chunk of the counts event. */
#define BLOCKS 12000

static void ignore_interrupt(void *user)
{
    (void)user;
}

static void ignore_probes(void *user, const bp_probes *probes)
{
    (void)user, (void)probes;
}

typedef struct {
    bp_provider *provider;
    bp_vm *vm;
    bp_module *module;
    bp_function *function;
} host;

static int start_host(host *self, bp_provider_options options, size_t block_count)
{
    static bp_block blocks[BLOCKS];
    for (uint32_t i = 0; i < BLOCKS; i++)
        blocks[i].offset = 3 * i;
    options.size = sizeof options;
    options.runtime_name = "Made";
    options.driver = BP_DRIVER_HOST;
    options.most_counts = BP_COUNTS_BLOCKS;
    options.no_listener = true;
    bp_vm_options vm = {
        .size = sizeof vm, .interrupt = ignore_interrupt, .switch_probes = ignore_probes};
    bp_module_info module = {.size = sizeof module, .path = "/made/Made.dll"};
    bp_function_info function = {.size = sizeof function,
                                 .name = "Big.F()",
                                 .token = 0x06000001,
                                 .code_size = 3 * BLOCKS,
                                 .blocks = blocks,
                                 .block_count = block_count};
    *self = (host){0};
    int status = bp_provider_create(&options, &self->provider);
    if (status == 0)
        status = bp_vm_create(self->provider, &vm, &self->vm);
    if (status == 0)
        status = bp_module_register(self->vm, &module, &self->module);
    return status < 0 ? status : bp_function_register(self->module, &function, &self->function);
}

static int describe(const host *self)
{
    const bp_dotnet_type *owner = NULL;
    bp_dotnet_type_info type = {sizeof type, 0x02000002, 0x12, "Big", NULL, 0};
    int status = bp_dotnet_type_register(self->module, &type, &owner);
    bp_dotnet_method_info method = {sizeof method, owner, "F", "generic void  ()"};
    if (status == 0)
        status = bp_dotnet_method_describe(self->function, &method);
    const bp_dotnet_type *argument = owner;
    for (int i = 0; status == 0 && i < 2; i++) {
        status = bp_dotnet_method_add_instance(self->function, owner, &argument, 1);
        type = (bp_dotnet_type_info){sizeof type, 0x02000003, 0x11, "Cell`1", &owner, 1};
        if (status == 0)
            status = bp_dotnet_type_register(self->module, &type, &argument);
    }
    return status;
}

START_TEST(the_calls_need_the_extension)
{
    host self;
    ck_assert_int_eq(start_host(&self, (bp_provider_options){0}, 1), 0);
    ck_assert_int_eq(describe(&self), -EINVAL);
    bp_provider_destroy(self.provider);
}
END_TEST

START_TEST(every_allocation_may_fail)
{
    size_t failures = 0;
    for (size_t failing = 1;; failing++) {
        failing_allocator memory;
        failing_allocator_init(&memory, SIZE_MAX);
        host self;
        bp_provider_options options = {.extension = bp_dotnet_extension(),
                                       .reallocate = memory.allocator.reallocate,
                                       .user = memory.allocator.user};
        ck_assert_int_eq(start_host(&self, options, 1), 0);
        memory.failing = memory.requests + failing;
        int status = describe(&self);
        memory.failing = SIZE_MAX;
        ck_assert(status == 0 || status == -ENOMEM);
        ck_assert_int_eq(describe(&self), 0);
        bp_provider_destroy(self.provider);
        ck_assert_uint_eq(memory.unfreed, 0);
        if (status == 0)
            break;
        failures++;
    }
    ck_assert_uint_gt(failures, 10);
}
END_TEST

typedef struct {
    size_t events[BP_PGO_EVENT_COUNTS + 1]; /* of .NET's runtime provider, by id */
    bp_buffer data;
} dotnet_events;

static int on_event(void *user, const bp_reader_event *event)
{
    dotnet_events *seen = user;
    if (strcmp(event->type->provider, "Microsoft-Windows-DotNETRuntime") != 0)
        return 0;
    ck_assert_uint_le(event->type->event_id, BP_PGO_EVENT_COUNTS);
    size_t index = seen->events[event->type->event_id]++;
    if (event->type->event_id == BP_PGO_EVENT_COUNTS) {
        bp_pgo_chunk chunk;
        ck_assert_int_eq(bp_pgo_chunk_decode(event->payload.next, event->payload.left, &chunk), 0);
        ck_assert_uint_eq(chunk.index, index);
        bp_buffer_put(&seen->data, chunk.data.next, chunk.data.left);
    }
    return 0;
}

static void assert_dotnet_events(const char *trace, uint64_t expected_sum)
{
    dotnet_events seen = {0};
    bp_reader *reader =
        bp_reader_create(&(bp_reader_handlers){.on_event = on_event, .user = &seen});
    size_t size = 0;
    const char *bytes = test_read_file(trace, &size);
    bp_error error;
    ck_assert_int_eq(bp_reader_feed(reader, bytes, size, &error), 0);
    bp_reader_destroy(reader);
    ck_assert_uint_eq(seen.events[BP_PGO_EVENT_ASSEMBLY_LOAD], 1);
    ck_assert_uint_eq(seen.events[BP_PGO_EVENT_TYPES], 2);
    ck_assert_uint_eq(seen.events[BP_PGO_EVENT_METHOD_DETAILS], 2);
    ck_assert_uint_eq(seen.events[BP_PGO_EVENT_JITTING_STARTED], 2);
    ck_assert_uint_gt(seen.events[BP_PGO_EVENT_COUNTS], 1);
    bp_cursor data = bp_cursor_over(seen.data.bytes, seen.data.size);
    bp_pgo_history history = {0};
    uint64_t sum = 0;
    for (bp_pgo_count count; bp_pgo_count_read(&data, &history, &count) == 1;)
        sum += count.count;
    ck_assert_uint_eq(sum, expected_sum);
    bp_buffer_fini(&seen.data);
}

START_TEST(a_long_method_is_sent_in_chunks_and_once_for_all_instances)
{
    test_process *collector =
        test_start("blockpipe collect --listen port.sock --counts blocks --providers "
                   "Microsoft-Windows-DotNETRuntime:0x1F000080018:5 -o run.nettrace");
    test_wait_for_err(collector, "Listening");
    host self;
    bp_provider_options options = {.extension = bp_dotnet_extension(),
                                   .ports = "port.sock,connect,suspend"};
    ck_assert_int_eq(start_host(&self, options, BLOCKS), 0);
    ck_assert_int_eq(describe(&self), 0);
    uint64_t *counters = bp_function_counters(self.function);
    uint64_t sum = 0;
    for (uint64_t i = 0, seed = 1; i < BLOCKS; i++)
        sum += counters[1 + i] = test_random(&seed) >> 30;
    bp_provider_destroy(self.provider);
    test_wait_for_err(collector, "Wrote");
    assert_dotnet_events("run.nettrace", sum);
    ck_assert_uint_eq(block_executions(report_function(test_report("run.nettrace"), "Big.F()")),
                      sum);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pgo provider");
    TCase *tests = test_case(suite, "dotnet.h");
    tcase_add_test(tests, the_calls_need_the_extension);
    tcase_add_test(tests, every_allocation_may_fail);
    tcase_add_test(tests, a_long_method_is_sent_in_chunks_and_once_for_all_instances);
    return suite;
}
