/* A tiny bytecode VM that tools can attach to. docs/embedding.md walks through it.
 * `tiny-vm N` prints how many Collatz steps the numbers 1 to N take in all. */
#include <blockpipe/provider.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- The VM: one register, and one function. Each instruction is a basic block. ---- */

typedef enum { RETURN_IF_ONE, JUMP_IF_ODD, HALVE_AND_JUMP, TRIPLE_AND_JUMP } opcode;

typedef struct {
    opcode operation;
    uint32_t target;
} instruction;

enum { CODE_SIZE = 4 };
static const instruction collatz[CODE_SIZE] = {
    {RETURN_IF_ONE, 0}, {JUMP_IF_ODD, 3}, {HALVE_AND_JUMP, 0}, {TRIPLE_AND_JUMP, 0}};

typedef struct {
    uint32_t offset; /* of the instruction that is running */
    bp_vm *vm;
    bp_sampler *sampler;
    bp_function *function;
    atomic_bool is_interrupted;
    bool has_sample_points;
    bp_counts counts;
} machine;

/* ---- What the provider calls ---- */

/* On any thread, so it only leaves a note. */
static void interrupt(void *user)
{
    machine *self = user;
    self->is_interrupted = true;
}

static void switch_probes(void *user, const bp_probes *probes)
{
    machine *self = user;
    self->has_sample_points = probes->sample_points;
    self->counts = bp_function_counts(self->function);
}

/* A VM with nested calls pushes each caller too, until this gives false. */
static void walk_stack(void *user, bp_stack *stack)
{
    const machine *self = user;
    bp_stack_push(stack, self->function, self->offset);
}

/* ---- The interpreter ---- */

/* Goes where functions are entered and loops repeat. */
static void safe_point(machine *self)
{
    if (self->is_interrupted) {
        self->is_interrupted = false;
        bp_vm_poll(self->vm);
    }
    if (self->has_sample_points)
        bp_sample_point(self->sampler);
}

static uint64_t call_collatz(machine *self, uint64_t value)
{
    uint64_t *counters = bp_function_counters(self->function);
    uint64_t steps = 0;
    if (self->counts >= BP_COUNTS_CALLS)
        bp_count(&counters[0]);
    for (self->offset = 0;;) {
        if (self->offset == 0)
            safe_point(self);
        if (self->counts >= BP_COUNTS_BLOCKS)
            bp_count(&counters[1 + self->offset]);
        instruction next = collatz[self->offset++];
        switch (next.operation) {
        case RETURN_IF_ONE:
            if (value == 1)
                return steps;
            steps++;
            break;
        case JUMP_IF_ODD:
            if (value % 2 == 1)
                self->offset = next.target;
            break;
        case HALVE_AND_JUMP:
            value /= 2;
            self->offset = next.target;
            break;
        case TRIPLE_AND_JUMP:
            value = 3 * value + 1;
            self->offset = next.target;
            break;
        }
    }
}

/* ---- Setting up ---- */

static int describe_code(machine *self)
{
    static const bp_block blocks[CODE_SIZE] = {
        {0, BP_BLOCK_LOOP_HEAD}, {1, BP_BLOCK_OTHER}, {2, BP_BLOCK_OTHER}, {3, BP_BLOCK_OTHER}};
    bp_module_info source = {.size = sizeof source, .path = "collatz.tiny"};
    bp_function_info info = {.size = sizeof info,
                             .name = "collatz",
                             .code_hash = bp_hash(0, collatz, sizeof collatz),
                             .code_size = CODE_SIZE,
                             .blocks = blocks,
                             .block_count = CODE_SIZE};
    bp_module *module = NULL;
    int error = bp_module_register(self->vm, &source, &module);
    return error ? error : bp_function_register(module, &info, &self->function);
}

int main(int argc, char **argv)
{
    static machine self;
    bp_provider *provider = NULL;
    bp_provider_options options = {
        .size = sizeof options, .runtime_name = "Tiny", .default_counts = BP_COUNTS_BLOCKS};
    bp_vm_options hooks = {.size = sizeof hooks,
                           .interrupt = interrupt,
                           .switch_probes = switch_probes,
                           .user = &self};
    bp_sampler_options thread = {.size = sizeof thread, .walk_stack = walk_stack, .user = &self};
    if (bp_provider_create(&options, &provider) < 0 ||
        bp_vm_create(provider, &hooks, &self.vm) < 0 ||
        bp_sampler_create(self.vm, &thread, &self.sampler) < 0 || describe_code(&self) < 0) {
        fputs("tiny-vm: cannot set up the provider\n", stderr);
        return EXIT_FAILURE;
    }
    bp_vm_poll(self.vm); /* a session may be open already */

    unsigned long long last = argc > 1 ? strtoull(argv[1], NULL, 10) : 100000;
    unsigned long long steps = 0;
    for (uint64_t start = 1; start <= last; start++)
        steps += call_collatz(&self, start);
    printf("%llu\n", steps);
    bp_provider_destroy(provider);
    return EXIT_SUCCESS;
}
