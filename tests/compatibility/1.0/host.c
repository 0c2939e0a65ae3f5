/* A host as release 1.0 knew it, which calls every function of provider.h and dotnet.h. It records
 * to whole.nettrace and region.nettrace by a clock of its own, and prints what callbacks gave it.
 */
#include <blockpipe/dotnet.h>
#include <blockpipe/provider.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MS UINT64_C(1000000)
#define EXPECT(condition) expect((condition), #condition)

typedef struct {
    bp_provider *provider;
    bp_vm *vm;
    bp_module *module;
    bp_function *outer, *inner, *native;
    bp_sampler *sampler;
    bp_probes probes;
    bp_function *running;
    uint64_t now_ns;
    int allocations, interrupts, refreshes, heap_readings;
} host;

static void expect(bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "not true: %s\n", condition);
    exit(EXIT_FAILURE);
}

/* ---- Callbacks ---- */

static void *reallocate(void *user, void *memory, size_t size)
{
    ((host *)user)->allocations++;
    if (size > 0)
        return realloc(memory, size);
    free(memory);
    return NULL;
}

static uint64_t read_clock(void *user)
{
    return ((host *)user)->now_ns;
}

static void warn(void *user, const char *message)
{
    EXPECT(user && *message);
    puts("warned");
}

static void interrupt(void *user)
{
    ((host *)user)->interrupts++;
}

static void switch_probes(void *user, const bp_probes *probes)
{
    ((host *)user)->probes = *probes;
}

static void refresh_counters(void *user, bool boundary)
{
    ((host *)user)->refreshes += boundary;
}

static uint64_t heap_bytes(void *user)
{
    ((host *)user)->heap_readings++;
    return 4096;
}

static void walk_stack(void *user, bp_stack *stack)
{
    const host *self = user;
    bp_stack_set_coroutine(stack, 5);
    if (self->running == self->native)
        bp_stack_set_waiting(stack);
    EXPECT(bp_stack_push(stack, self->running, 0) && bp_stack_push(stack, self->outer, 4));
}

static void report_call(void *user, const char *name, uint64_t start_ns, uint64_t end_ns)
{
    EXPECT(user);
    printf("%s took %" PRIu64 " ms\n", name, (end_ns - start_ns) / MS);
}

/* ---- Setting up ---- */

static void open_provider(host *self)
{
    bp_provider_options options = {.size = sizeof options,
                                   .runtime_name = "Old",
                                   .runtime_version = "1.0",
                                   .driver = BP_DRIVER_HOST,
                                   .default_counts = BP_COUNTS_BLOCKS,
                                   .most_counts = BP_COUNTS_BLOCKS,
                                   .counts_hint = "ask for less",
                                   .ports = "nonsense://address,nosuspend",
                                   .output = "whole.nettrace",
                                   .no_listener = true,
                                   .reallocate = reallocate,
                                   .clock_ns = read_clock,
                                   .user = self,
                                   .warn = warn,
                                   .extension = bp_dotnet_extension()};
    bp_vm_options hooks = {.size = sizeof hooks,
                           .name = "old vm",
                           .interrupt = interrupt,
                           .switch_probes = switch_probes,
                           .refresh_counters = refresh_counters,
                           .heap_bytes = heap_bytes,
                           .user = self,
                           .sampling = BP_SAMPLE_AT_POINTS,
                           .answer_timeout_ms = 60000};
    bp_sampler_options thread = {.size = sizeof thread,
                                 .name = "old thread",
                                 .thread_id = 77,
                                 .walk_stack = walk_stack,
                                 .user = self};
    EXPECT(bp_provider_create(&options, &self->provider) == 0);
    EXPECT(!bp_provider_is_suspended(self->provider));
    EXPECT(bp_provider_descriptor(self->provider) >= 0);
    EXPECT(bp_provider_pump(self->provider) >= 0);
    EXPECT(bp_vm_create(self->provider, &hooks, &self->vm) == 0);
    EXPECT(bp_sampler_create(self->vm, &thread, &self->sampler) == 0);
    bp_vm_poll(self->vm);
    EXPECT(self->probes.sample_points && self->probes.samples && !self->probes.shadow_stack);
    EXPECT(self->probes.counts == BP_COUNTS_BLOCKS && self->probes.interval_ns == MS);
}

static bp_function *add_function(const host *self, const char *name, uint32_t line)
{
    const bp_block blocks[] = {{0, BP_BLOCK_ENTRY}, {4, BP_BLOCK_LOOP_HEAD}, {8, BP_BLOCK_OTHER}};
    const bp_line lines[] = {{0, line + 1}, {4, line + 2}, {8, line + 3}};
    bp_function_info info = {.size = sizeof info,
                             .name = name,
                             .line = line,
                             .position = 1,
                             .code_hash = line,
                             .code_size = 12,
                             .blocks = blocks,
                             .block_count = 3,
                             .lines = lines,
                             .line_count = 3,
                             .token = 0x06000000 + line,
                             .source_path = "/srv/app/App.cs"};
    bp_function *function = NULL;
    EXPECT(bp_function_register(self->module, &info, &function) == 0);
    return function;
}

static void describe_code(host *self)
{
    static const uint8_t debug_id[16] = {1, 2, 3};
    bp_module_info source = {.size = sizeof source,
                             .path = "/srv/app/App.dll",
                             .name = "App",
                             .source_hash = bp_hash(bp_hash(0, "foo", 3), "bar", 3),
                             .debug_id = debug_id};
    EXPECT(source.source_hash == UINT64_C(0x85944171F73967E8)); /* FNV-1a's own test value */
    EXPECT(bp_module_register(self->vm, &source, &self->module) == 0);
    EXPECT(bp_filter_matches("App!*.Outer", self->module, "Box.Outer"));
    self->outer = add_function(self, "Box.Outer", 10);
    self->inner = add_function(self, "Box.Inner", 20);
    bp_function_info native = {.size = sizeof native,
                               .name = "sleep",
                               .flags = BP_FUNCTION_NATIVE | BP_FUNCTION_UNCOUNTED};
    EXPECT(bp_function_register(self->module, &native, &self->native) == 0);
    EXPECT(bp_function_counts(self->outer) == BP_COUNTS_BLOCKS);
    EXPECT(bp_function_counts(self->native) == BP_COUNTS_NONE);
}

static void describe_for_dotnet(const host *self)
{
    const bp_dotnet_type *box = NULL, *number = NULL, *box_of_numbers = NULL;
    bp_dotnet_type_info type = {
        .size = sizeof type, .token = 0x02000002, .element_type = 0x11, .name = "Number"};
    EXPECT(bp_dotnet_type_register(self->module, &type, &number) == 0);
    type.token = 0x02000003;
    type.element_type = 0x12;
    type.name = "Box`1";
    EXPECT(bp_dotnet_type_register(self->module, &type, &box) == 0);
    type.arguments = &number;
    type.argument_count = 1;
    EXPECT(bp_dotnet_type_register(self->module, &type, &box_of_numbers) == 0);
    bp_dotnet_method_info method = {
        .size = sizeof method, .owner = box, .name = "Outer", .signature = "void  ()"};
    EXPECT(bp_dotnet_method_describe(self->outer, &method) == 0);
    EXPECT(bp_dotnet_method_add_instance(self->outer, box_of_numbers, &number, 1) == 0);
}

/* ---- Running ---- */

static void count(const host *self)
{
    uint64_t *counters = bp_function_counters(self->outer);
    bp_count(&counters[0]);
    bp_count(&counters[1]);
    for (int round = 0; round < 7; round++)
        bp_count_shared(&counters[2]);
    bp_function_left_early(self->outer, 6);

    bp_function *copy = NULL;
    EXPECT(bp_function_inline(self->inner, self->outer, 4,
                              BP_INLINE_BY_SITE | BP_INLINE_SKIP_SINGLE_BLOCK, &copy) == 0);
    EXPECT(copy && copy != self->inner);
    bp_count(bp_function_counters(copy));
    bp_count(bp_function_counters(self->inner));
    bp_function_release(copy);
    bp_function_mark_approximate(self->inner);
}

/* 100 ms in Box.Inner, 50 in sleep, 30 outside, 20 more in sleep that are reported later, and 10
 * that are lost. */
static void spend_time(host *self)
{
    self->running = self->inner;
    bp_frame_begin(self->sampler, "request");
    for (int point = 0; point < 10000; point++) {
        self->now_ns += MS / 100;
        bp_sample_point(self->sampler);
    }
    bp_sampler_poll(self->sampler);
    bp_frame_end(self->sampler);

    self->running = self->native;
    self->now_ns += 50 * MS;
    EXPECT(bp_sampler_is_due(self->sampler));
    bp_sampler_native_returned(self->sampler);
    EXPECT(!bp_sampler_is_due(self->sampler));

    bp_sampler_leave_vm(self->sampler);
    self->now_ns += 30 * MS;
    bp_sampler_enter_vm(self->sampler);

    self->now_ns += 20 * MS;
    bp_sampler_add(self->sampler, self->now_ns - 20 * MS, self->now_ns);
    self->now_ns += 10 * MS;
    bp_sampler_add_lost(self->sampler, self->now_ns - 10 * MS, self->now_ns);
}

static void time_calls(host *self)
{
    bp_shadow_stack_options options = {.size = sizeof options,
                                       .report = report_call,
                                       .interval_ns = MS,
                                       .filter = "*.Outer",
                                       .user = self};
    EXPECT(bp_provider_set_shadow_stack(self->provider, &options) == 0);
    bp_vm_poll(self->vm);
    EXPECT(self->probes.shadow_stack);
    bp_call_enter(self->sampler, self->outer, 1);
    bp_call_enter(self->sampler, self->inner, 2);
    self->now_ns += 5 * MS;
    bp_call_leave(self->sampler, 1);
}

int main(void)
{
    static host self = {.now_ns = 1000 * MS};
    EXPECT(bp_version() >= BP_VERSION && bp_version() >> 16 == BP_VERSION_MAJOR);
    open_provider(&self);
    describe_code(&self);
    describe_for_dotnet(&self);

    bp_region *region = NULL;
    bp_region_options options = {.size = sizeof options,
                                 .path = "region.nettrace",
                                 .counts = "calls",
                                 .interval_ns = 2 * MS};
    EXPECT(bp_region_start(self.vm, &options, &region) == 0);
    count(&self);
    spend_time(&self);
    EXPECT(bp_region_stop(region) == 0);
    time_calls(&self);

    bp_sampler_destroy(self.sampler);
    bp_function_release(self.inner);
    bp_module_release(self.module);
    bp_vm_destroy(self.vm);
    bp_provider_finish(self.provider);
    bp_provider_destroy(self.provider);
    EXPECT(self.allocations && self.interrupts && self.refreshes >= 2 && self.heap_readings);
    return EXIT_SUCCESS;
}
