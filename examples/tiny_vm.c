/* A tiny bytecode VM that tools can attach to. docs/embedding.md walks through it.
 * `tiny-vm N` prints how many Collatz steps the numbers 1 to N take in all. */
#include <blockpipe/provider.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

typedef enum { IF_EQUAL, IF_ODD, JUMP, HALVE, TRIPLE, DECREMENT, CALL, RETURN } opcode;

typedef struct {
    opcode op;
    int operand, target;
    int block; /* 1 + the number of the block that starts here, or 0 */
} instruction;

typedef struct {
    const char *name;
    uint32_t size;
    instruction code[8];
    bp_function *profile;
    uint64_t *calls, *blocks; /* NULL while nobody wants them counted */
} function;

typedef struct frame {
    function *function;
    uint32_t pc;
    struct frame *caller;
} frame;

/* clang-format off */
static function functions[] = {
    {.name = "main", 5, {{IF_EQUAL, 0, 4, 1}, {CALL, 1, 0, 2}, {DECREMENT, 0, 0, 0},
                         {JUMP, 0, 0, 0}, {RETURN, 0, 0, 3}}},
    {.name = "collatz", 7, {{IF_EQUAL, 1, 6, 1}, {IF_ODD, 0, 4, 2}, {HALVE, 0, 0, 3}, {JUMP, 0, 0, 0},
                            {TRIPLE, 0, 0, 4}, {JUMP, 0, 0, 0}, {RETURN, 0, 0, 5}}},
};
/* clang-format on */

static bp_vm *vm;
static bp_sampler *sampler;
static atomic_bool interrupted;
static bool sample_points;
static frame *innermost;

static void interrupt(void *user)
{
    (void)user;
    atomic_store_explicit(&interrupted, true, memory_order_relaxed);
}

static void switch_probes(void *user, const bp_probes *probes)
{
    (void)user;
    sample_points = probes->sample_points;
    for (function *f = functions; f < functions + 2; f++) {
        bp_counts wanted = bp_function_counts(f->profile);
        f->calls = wanted >= BP_COUNTS_CALLS ? bp_function_counters(f->profile) : NULL;
        f->blocks = wanted >= BP_COUNTS_BLOCKS ? f->calls : NULL;
    }
}

static void walk_stack(void *user, bp_stack *stack)
{
    (void)user;
    for (frame *f = innermost; f && bp_stack_push(stack, f->function->profile, f->pc);)
        f = f->caller;
}

static void safe_point(void)
{
    if (atomic_load_explicit(&interrupted, memory_order_relaxed) &&
        atomic_exchange(&interrupted, false))
        bp_vm_poll(vm);
    if (sample_points)
        bp_sample_point(sampler);
}

static uint64_t run(function *callee, uint64_t value)
{
    frame self = {callee, 0, innermost};
    innermost = &self;
    if (callee->calls)
        bp_count(callee->calls);
    for (uint64_t steps = 0;;) {
        const instruction *now = &callee->code[self.pc];
        if (self.pc == 0) /* the entry, and the target of every back-edge */
            safe_point();
        if (callee->blocks && now->block)
            bp_count(&callee->blocks[now->block]);
        if (now->op == RETURN) {
            innermost = self.caller;
            return steps;
        }
        bool jumps = now->op == JUMP || (now->op == IF_ODD && value % 2) ||
                     (now->op == IF_EQUAL && value == (uint64_t)now->operand);
        steps += now->op == CALL ? run(&functions[now->operand], value)
                                 : now->op == HALVE || now->op == TRIPLE;
        value = now->op == HALVE    ? value / 2
                : now->op == TRIPLE ? 3 * value + 1
                                    : value - (now->op == DECREMENT);
        self.pc = jumps ? (uint32_t)now->target : self.pc + 1;
    }
}

static int describe(bp_module *module, function *f)
{
    bp_block blocks[8];
    bp_function_info info = {sizeof info, f->name, .code_size = f->size, .blocks = blocks};
    info.code_hash = bp_hash(0, f->code, f->size * sizeof *f->code);
    for (uint32_t pc = 0; pc < f->size; pc++)
        if (f->code[pc].block)
            blocks[info.block_count++] = (bp_block){pc, pc ? BP_BLOCK_OTHER : BP_BLOCK_LOOP_HEAD};
    return bp_function_register(module, &info, &f->profile);
}

int main(int argc, char **argv)
{
    bp_provider *provider = NULL;
    bp_module *module = NULL;
    bp_provider_options options = {sizeof options, "Tiny", .default_counts = BP_COUNTS_BLOCKS};
    bp_vm_options hooks = {sizeof hooks, .interrupt = interrupt, .switch_probes = switch_probes};
    bp_sampler_options thread = {sizeof thread, .walk_stack = walk_stack};
    bp_module_info source = {sizeof source, .path = "collatz.tiny"};
    if (bp_provider_create(&options, &provider) || bp_vm_create(provider, &hooks, &vm) ||
        bp_sampler_create(vm, &thread, &sampler) || bp_module_register(vm, &source, &module) ||
        describe(module, &functions[0]) || describe(module, &functions[1]))
        return EXIT_FAILURE;
    bp_vm_poll(vm);
    uint64_t steps = run(&functions[0], argc > 1 ? strtoull(argv[1], NULL, 10) : 100000);
    printf("%llu\n", (unsigned long long)steps);
    bp_provider_destroy(provider);
    return EXIT_SUCCESS;
}
