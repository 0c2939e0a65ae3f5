/* Prints the place and size of each member, and the value of each constant, that 1.1 added. */
#include <blockpipe/memory.h>
#include <blockpipe/provider.h>
#include <stdio.h>

typedef struct {
    const char *name;
    size_t offset_or_value;
    size_t size;
} fact;

/* clang-format off */
#define MEMBER(type, name) {#type "." #name, offsetof(type, name), sizeof(__typeof__(((type *)0)->name))}
#define ELEMENT(type) {#type, 0, sizeof(type)}
#define CONSTANT(name) {#name, name, 0}
/* clang-format on */

static const fact facts[] = {
    MEMBER(bp_provider_options, can_cover),
    MEMBER(bp_provider_options, finish_on_sigterm),
    MEMBER(bp_provider_options, beside_dotnet),
    MEMBER(bp_provider_options, no_samples),
    MEMBER(bp_probes, covering),
    MEMBER(bp_probes, inherits),
    MEMBER(bp_vm_options, cover_again),
    MEMBER(bp_vm_options, gather_counters),
    MEMBER(bp_vm_options, tell_frames),
    MEMBER(bp_edge, from),
    MEMBER(bp_edge, to),
    MEMBER(bp_edge, kind),
    MEMBER(bp_function_info, edges),
    MEMBER(bp_function_info, edge_count),
    MEMBER(bp_sampler_options, walk_blocked_stack),
    MEMBER(bp_value, size),
    MEMBER(bp_value, measure),
    MEMBER(bp_value, amount),
    MEMBER(bp_value, start_ns),
    MEMBER(bp_value, type),
    MEMBER(bp_value, task_name),
    MEMBER(bp_value, sampler),
    MEMBER(bp_value, walk_stack),
    MEMBER(bp_value, user),
    MEMBER(bp_allocations, countdown),
    MEMBER(bp_allocations, slots),
    MEMBER(bp_memory_probes, allocations),
    MEMBER(bp_memory_probes, pauses),
    MEMBER(bp_memory_options, size),
    MEMBER(bp_memory_options, switch_memory),
    MEMBER(bp_memory_options, walk_stack),
    MEMBER(bp_memory_options, walk_heap),
    MEMBER(bp_memory_options, user),
    ELEMENT(bp_edge),
    CONSTANT(BP_SAMPLE_NEVER),
    CONSTANT(BP_EDGE_FLOW),
    CONSTANT(BP_EDGE_SAME_RUN),
    CONSTANT(BP_EDGE_ERROR),
    CONSTANT(BP_EDGE_ARM),
    CONSTANT(BP_EDGE_ARM_PROBED),
    CONSTANT(BP_EDGE_ARM_REST),
    CONSTANT(BP_EDGE_WAYPOINT),
    CONSTANT(BP_EXECUTION_UNKNOWN),
    CONSTANT(BP_EXECUTION_COMPILED),
    CONSTANT(BP_EXECUTION_INTERPRETED),
    CONSTANT(BP_MEASURE_AWAIT),
    CONSTANT(BP_MEASURE_EXCEPTIONS),
    CONSTANT(BP_MEASURE_CONTENTION),
    CONSTANT(BP_ALLOCATION_SLOTS),
};

int main(void)
{
    for (size_t index = 0; index < sizeof facts / sizeof *facts; index++)
        printf("%s %zu %zu\n", facts[index].name, facts[index].offset_or_value, facts[index].size);
    return 0;
}
