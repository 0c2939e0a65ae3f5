/* Prints the place and size of every member, and the value of every constant, of release 1.0. */
#include <blockpipe/dotnet.h>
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
    MEMBER(bp_provider_options, size),
    MEMBER(bp_provider_options, runtime_name),
    MEMBER(bp_provider_options, runtime_version),
    MEMBER(bp_provider_options, driver),
    MEMBER(bp_provider_options, default_counts),
    MEMBER(bp_provider_options, most_counts),
    MEMBER(bp_provider_options, counts_hint),
    MEMBER(bp_provider_options, ports),
    MEMBER(bp_provider_options, output),
    MEMBER(bp_provider_options, no_listener),
    MEMBER(bp_provider_options, reallocate),
    MEMBER(bp_provider_options, clock_ns),
    MEMBER(bp_provider_options, user),
    MEMBER(bp_provider_options, warn),
    MEMBER(bp_provider_options, extension),
    MEMBER(bp_probes, sample_points),
    MEMBER(bp_probes, samples),
    MEMBER(bp_probes, counts),
    MEMBER(bp_probes, interval_ns),
    MEMBER(bp_probes, shadow_stack),
    MEMBER(bp_vm_options, size),
    MEMBER(bp_vm_options, name),
    MEMBER(bp_vm_options, interrupt),
    MEMBER(bp_vm_options, switch_probes),
    MEMBER(bp_vm_options, refresh_counters),
    MEMBER(bp_vm_options, heap_bytes),
    MEMBER(bp_vm_options, user),
    MEMBER(bp_vm_options, sampling),
    MEMBER(bp_vm_options, answer_timeout_ms),
    MEMBER(bp_module_info, size),
    MEMBER(bp_module_info, path),
    MEMBER(bp_module_info, name),
    MEMBER(bp_module_info, source_hash),
    MEMBER(bp_module_info, debug_id),
    MEMBER(bp_block, offset),
    MEMBER(bp_block, kind),
    MEMBER(bp_line, offset),
    MEMBER(bp_line, line),
    MEMBER(bp_function_info, size),
    MEMBER(bp_function_info, name),
    MEMBER(bp_function_info, line),
    MEMBER(bp_function_info, position),
    MEMBER(bp_function_info, code_hash),
    MEMBER(bp_function_info, code_size),
    MEMBER(bp_function_info, flags),
    MEMBER(bp_function_info, blocks),
    MEMBER(bp_function_info, block_count),
    MEMBER(bp_function_info, lines),
    MEMBER(bp_function_info, line_count),
    MEMBER(bp_function_info, token),
    MEMBER(bp_function_info, source_path),
    MEMBER(bp_sampler, countdown),
    MEMBER(bp_sampler, threshold),
    MEMBER(bp_sampler_options, size),
    MEMBER(bp_sampler_options, name),
    MEMBER(bp_sampler_options, thread_id),
    MEMBER(bp_sampler_options, walk_stack),
    MEMBER(bp_sampler_options, user),
    MEMBER(bp_region_options, size),
    MEMBER(bp_region_options, path),
    MEMBER(bp_region_options, counts),
    MEMBER(bp_region_options, interval_ns),
    MEMBER(bp_shadow_stack_options, size),
    MEMBER(bp_shadow_stack_options, report),
    MEMBER(bp_shadow_stack_options, interval_ns),
    MEMBER(bp_shadow_stack_options, filter),
    MEMBER(bp_shadow_stack_options, user),
    MEMBER(bp_dotnet_type_info, size),
    MEMBER(bp_dotnet_type_info, token),
    MEMBER(bp_dotnet_type_info, element_type),
    MEMBER(bp_dotnet_type_info, name),
    MEMBER(bp_dotnet_type_info, arguments),
    MEMBER(bp_dotnet_type_info, argument_count),
    MEMBER(bp_dotnet_method_info, size),
    MEMBER(bp_dotnet_method_info, owner),
    MEMBER(bp_dotnet_method_info, name),
    MEMBER(bp_dotnet_method_info, signature),
    ELEMENT(bp_block),
    ELEMENT(bp_line),
    CONSTANT(BP_COUNTS_NONE),
    CONSTANT(BP_COUNTS_CALLS),
    CONSTANT(BP_COUNTS_BLOCKS),
    CONSTANT(BP_DRIVER_THREAD),
    CONSTANT(BP_DRIVER_HOST),
    CONSTANT(BP_SAMPLE_AT_POINTS),
    CONSTANT(BP_SAMPLE_ON_INTERRUPT),
    CONSTANT(BP_SAMPLE_ON_OWN_TIMER),
    CONSTANT(BP_BLOCK_OTHER),
    CONSTANT(BP_BLOCK_ENTRY),
    CONSTANT(BP_BLOCK_LOOP_HEAD),
    CONSTANT(BP_FUNCTION_NATIVE),
    CONSTANT(BP_FUNCTION_APPROXIMATE),
    CONSTANT(BP_FUNCTION_UNCOUNTED),
    CONSTANT(BP_INLINE_BY_SITE),
    CONSTANT(BP_INLINE_SKIP_SINGLE_BLOCK),
};

int main(void)
{
    for (size_t index = 0; index < sizeof facts / sizeof *facts; index++)
        printf("%s %zu %zu\n", facts[index].name, facts[index].offset_or_value, facts[index].size);
    return 0;
}
