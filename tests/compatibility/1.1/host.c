/* A host as release 1.1 knew it, which calls every function that this release added. It has a clock
 * of its own. With an argument it only offers its heap, and without one it does all the rest. */
#include <blockpipe/memory.h>
#include <blockpipe/observer.h>
#include <blockpipe/provider.h>
#include <stdio.h>
#include <stdlib.h>

#define MS UINT64_C(1000000)
#define EXPECT(condition) expect((condition), #condition)

/* Far more than the sampling interval, so each block is sampled and stands for itself. */
#define BLOCK_BYTES (64 << 20)

typedef struct {
    bp_provider *provider;
    bp_vm *vm;
    bp_function *choose;
    bp_sampler *sampler;
    bp_memory_probes memory;
    uint64_t now_ns;
    int gatherings;
    char blocks[3][16]; /* their addresses stand for blocks of the heap */
} host;

static void expect(bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "not true: %s\n", condition);
    exit(EXIT_FAILURE);
}

/* ---- Callbacks ---- */

static uint64_t read_clock(void *user)
{
    return ((host *)user)->now_ns;
}

static void do_nothing(void *user)
{
    EXPECT(user);
}

static void switch_probes(void *user, const bp_probes *probes)
{
    EXPECT(user && probes->covering == 0);
}

static void gather_counters(void *user)
{
    ((host *)user)->gatherings++;
}

static void switch_memory(void *user, const bp_memory_probes *probes)
{
    ((host *)user)->memory = *probes;
}

static void walk_stack(void *user, bp_stack *stack)
{
    bp_stack_set_thread(stack, 0);
    bp_stack_push(stack, ((host *)user)->choose, 0);
}

static void walk_observed_stack(void *user, bp_stack *stack)
{
    bp_stack_set_execution(stack, BP_EXECUTION_COMPILED);
    bp_stack_set_cpu_time(stack, 100 * MS);
    walk_stack(user, stack);
}

static void walk_heap(void *user, bp_heap *heap)
{
    const host *self = user;
    uint32_t box = bp_heap_type(heap, "Box", 3);
    EXPECT(bp_heap_add_object(heap, self->blocks[0], 100, bp_heap_type(heap, "Shelf", 5)));
    bp_heap_add_reference(heap, self->blocks[1], bp_heap_field(heap, "top", 3));
    EXPECT(bp_heap_add_object(heap, self->blocks[1], 20, box));
    EXPECT(bp_heap_add_object(heap, self->blocks[2], 3, box));
    bp_heap_add_dependent(heap, self->blocks[1], self->blocks[2]);
    bp_heap_add_root(heap, self->blocks[0], "globals");
    bp_heap_mark_incomplete(heap, "the attic was locked");
}

/* ---- Setting up ---- */

static void open_provider(host *self)
{
    bp_provider_options options = {.size = sizeof options,
                                   .runtime_name = "Old",
                                   .runtime_version = "1.1",
                                   .driver = BP_DRIVER_HOST,
                                   .default_counts = BP_COUNTS_BLOCKS,
                                   .most_counts = BP_COUNTS_BLOCKS,
                                   .no_listener = true,
                                   .clock_ns = read_clock,
                                   .user = self,
                                   .can_cover = true};
    bp_vm_options hooks = {.size = sizeof hooks,
                           .interrupt = do_nothing,
                           .switch_probes = switch_probes,
                           .user = self,
                           .sampling = BP_SAMPLE_ON_OWN_TIMER,
                           .cover_again = do_nothing,
                           .gather_counters = gather_counters};
    bp_memory_options memory = {sizeof memory, switch_memory, walk_stack, walk_heap, self};
    bp_sampler_options thread = {
        .size = sizeof thread, .walk_stack = walk_observed_stack, .user = self};
    EXPECT(bp_provider_create(&options, &self->provider) == 0);
    EXPECT(bp_vm_create(self->provider, &hooks, &self->vm) == 0);
    EXPECT(bp_vm_watch_memory(self->vm, &memory) == 0);
    EXPECT(bp_sampler_create(self->vm, &thread, &self->sampler) == 0);
    bp_vm_poll(self->vm);
}

/* Line 2 branches to line 3, whose block has line 4 too, or to line 5. */
static void register_code(host *self)
{
    static const bp_block blocks[] = {
        {0, BP_BLOCK_ENTRY}, {2, BP_BLOCK_OTHER}, {4, BP_BLOCK_OTHER}};
    static const bp_line lines[] = {{0, 2}, {2, 3}, {3, 4}, {4, 5}};
    static const bp_edge edges[] = {{1, 2, BP_EDGE_ARM}, {1, 4, BP_EDGE_ARM}};
    static const char *const globs[] = {"ch*"};
    bp_module_info file = {.size = sizeof file, .path = "/old/choose.txt"};
    bp_function_info info = {.size = sizeof info,
                             .name = "choose",
                             .line = 1,
                             .code_size = 5,
                             .blocks = blocks,
                             .block_count = 3,
                             .lines = lines,
                             .line_count = 4,
                             .edges = edges,
                             .edge_count = 2};
    bp_module *module = NULL;
    EXPECT(bp_vm_may_count(self->vm, file.path));
    EXPECT(bp_module_register(self->vm, &file, &module) == 0);
    EXPECT(bp_filters_select(globs, 1, module, &info));
    EXPECT(bp_function_register(module, &info, &self->choose) == 0);
    EXPECT(!bp_function_is_covered(self->choose));
}

/* ---- What it does ---- */

/* Both calls take the first arm, and the second never gets to line 4. */
static void count_calls(const host *self)
{
    uint64_t *counters = bp_function_counters(self->choose);
    EXPECT(bp_vm_set_label(self->vm, "first test") == 0);
    for (int call = 0; call < 2; call++)
        for (int index = 0; index < 3; index++)
            bp_count(&counters[index]);
    bp_function_left_early(self->choose, 2); /* these two cancel out */
    bp_function_resumed(self->choose, 2);
    bp_function_under_way(self->choose, 2);
    EXPECT(bp_vm_set_label(self->vm, NULL) == 0);
}

static void observe(host *self)
{
    uint64_t start_ns = self->now_ns;
    self->now_ns += 110 * MS;
    bp_sampler_add(self->sampler, start_ns, start_ns + 100 * MS);
    bp_sampler_add_torn(self->sampler, start_ns + 100 * MS, self->now_ns);
    bp_frame_add(self->sampler, "request", 0, start_ns, self->now_ns);
    bp_value thrown = {.size = sizeof thrown,
                       .measure = BP_MEASURE_EXCEPTIONS,
                       .amount = 3,
                       .type = "Oops",
                       .sampler = self->sampler};
    EXPECT(bp_vm_add_value(self->vm, &thrown) == 0);
}

/* Of two blocks, one is freed. */
static void allocate(host *self)
{
    bp_allocations *allocations = self->memory.allocations;
    EXPECT(allocations && self->memory.pauses);
    bp_allocations_set_thread(allocations, 77);
    EXPECT(bp_allocations_count_down(allocations, BLOCK_BYTES));
    bp_allocations_walk(allocations);
    bp_allocations_add(allocations, NULL, self->blocks[0], BLOCK_BYTES, "Shelf");
    EXPECT(bp_allocations_count_down(allocations, BLOCK_BYTES));
    EXPECT(bp_allocations_defer(allocations, self->blocks[1], BLOCK_BYTES, "Box"));
    EXPECT(bp_allocations_settle(allocations, self->sampler));
    EXPECT(bp_allocations_may_hold(allocations, self->blocks[1]));

    uint64_t begun = bp_pause_begin(self->vm);
    bp_allocations_remove(allocations, self->blocks[1]);
    self->now_ns += 7 * MS;
    bp_pause_end(self->vm, self->sampler, begun);
}

static void offer_heap(const host *self)
{
    EXPECT(!bp_vm_owes_heap(self->vm));
    bp_vm_list_heap(self->vm);
    bp_vm_offer_last_heap(self->vm);
    bp_provider_before_exec(self->provider);
    bp_provider_after_failed_exec(self->provider);
    EXPECT(bp_vm_excuse(self->vm, true));
}

static void run(host *self)
{
    register_code(self);
    count_calls(self);
    observe(self);
    allocate(self);
    EXPECT(self->gatherings > 0);
}

int main(int count, char **arguments)
{
    static host self = {.now_ns = 1000 * MS};
    open_provider(&self);
    if (count > 1 && arguments[1])
        offer_heap(&self);
    else
        run(&self);
    bp_vm_before_fork(self.vm);
    bp_provider_destroy(self.provider);
    return 0;
}
