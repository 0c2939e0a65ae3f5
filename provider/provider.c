/* The public calls on a provider as a whole. */
#include <errno.h>

#include "base/hash.h"
#include "provider/catalog.h"
#include "provider/endpoint.h"
#include "provider/extension.h"
#include "provider/pump.h"

/* A host that does not watch the descriptor still answers a tool this soon. */
#define LONGEST_WAIT_NS (250 * BP_MILLISECOND)

uint32_t bp_version(void)
{
    return BP_VERSION;
}

uint64_t bp_hash(uint64_t previous, const void *bytes, size_t size)
{
    return bp_fingerprint(previous, bytes, size);
}

static bp_driver choose_driver(bp_driver preferred)
{
    const char *name = bp_platform_variable("BLOCKPIPE_DRIVER");
    if (bp_platform_is_event_driven || (name && strcmp(name, "host") == 0))
        return BP_DRIVER_HOST;
    return name && strcmp(name, "thread") == 0 ? BP_DRIVER_THREAD : preferred;
}

static bool adopt_options(bp_provider *provider, const bp_provider_options *given)
{
    const bp_allocator *allocator = provider->allocator;
    const char *ports =
        given->ports ? given->ports : bp_platform_variable("DOTNET_DiagnosticPorts");
    const char *output = given->output ? given->output : bp_platform_variable("BLOCKPIPE_OUTPUT");
    const char *version = given->runtime_version ? given->runtime_version : "";
    const char *hint = given->counts_hint;
    bp_provider_options *options = &provider->options;
    *options = *given;
    provider->extension = given->extension;
    options->driver = choose_driver(given->driver);
    if (options->most_counts < options->default_counts)
        options->most_counts = options->default_counts;
    options->runtime_name = bp_copy_label(allocator, given->runtime_name, BP_MAX_NAME_BYTES);
    options->runtime_version = bp_copy_label(allocator, version, BP_MAX_NAME_BYTES);
    options->counts_hint = hint ? bp_copy_label(allocator, hint, BP_MAX_NAME_BYTES) : NULL;
    const char *label = bp_platform_variable("BLOCKPIPE_LABEL");
    provider->count_label = label ? bp_copy_label(allocator, label, BP_MAX_PATH_BYTES) : NULL;
    options->ports = bp_copy_string(allocator, ports ? ports : "");
    options->output = bp_copy_string(allocator, output ? output : "");
    return (!label || provider->count_label) && options->runtime_name && options->runtime_version &&
           !hint == !options->counts_hint && options->ports && options->output;
}

static bool add_stand_ins(bp_provider *provider)
{
    static const char *const names[BP_STAND_INS] = {[BP_STAND_IN_HOST] = "[host]",
                                                    [BP_STAND_IN_NATIVE] = "[native]",
                                                    [BP_STAND_IN_TRUNCATED] = "[truncated]"};
    bp_module *module =
        bp_registry_add_module(&provider->registry, provider, provider, &provider->own_modules,
                               &(bp_module_info){.path = "[runtime]"});
    for (size_t index = 0; module && index < BP_STAND_INS; index++) {
        bp_function_info info = {.name = names[index],
                                 .flags = BP_FUNCTION_NATIVE | BP_FUNCTION_UNCOUNTED};
        provider->stand_ins[index] = bp_registry_add_function(&provider->registry, module, &info);
        if (!provider->stand_ins[index])
            return false;
    }
    return module != NULL;
}

static bp_provider *allocate_provider(const bp_provider_options *options)
{
    bp_allocator given = {options->reallocate, options->user};
    bp_provider *provider = bp_allocate(given.reallocate ? &given : NULL, sizeof *provider);
    if (!provider)
        return NULL;
    provider->own_allocator = given;
    provider->allocator = given.reallocate ? &provider->own_allocator : NULL;
    provider->command_line.allocator = provider->queue.bytes.allocator = provider->allocator;
    bp_link *lists[] = {&provider->link,        &provider->connections, &provider->ports,
                        &provider->own_modules, &provider->vms,         &provider->ended_tracks,
                        &provider->sessions,    &provider->regions};
    for (size_t index = 0; index < BP_COUNT_OF(lists); index++)
        bp_list_init(lists[index]);
    bp_registry_init(&provider->registry, provider->allocator);
    provider->registry.forget_function = bp_catalog_forget_function;
    provider->registry.forget_module = bp_catalog_forget_module;
    provider->registry.forget_page = bp_catalog_forget_page;
    return provider;
}

int bp_provider_create(const bp_provider_options *options, bp_provider **provider)
{
    bp_provider_options given;
    if (!provider || !bp_read_options(&given, sizeof given, options) || !given.runtime_name ||
        given.driver > BP_DRIVER_HOST || given.default_counts > BP_COUNTS_BLOCKS ||
        given.most_counts > BP_COUNTS_BLOCKS)
        return -EINVAL;
    bp_provider *created = allocate_provider(&given);
    if (!created)
        return -ENOMEM;
    created->pump_lock = bp_lock_create(created->allocator);
    created->lock = bp_lock_create(created->allocator);
    created->addresses =
        bp_reallocate(created->allocator, NULL, BP_MAX_STACK_FRAMES + 2, sizeof(uint64_t));
    int status = adopt_options(created, &given) && created->pump_lock && created->lock &&
                         created->addresses && add_stand_ins(created)
                     ? bp_endpoint_open(created)
                     : -ENOMEM;
    if (status < 0)
        bp_provider_destroy(created);
    else
        *provider = created;
    return status;
}

void bp_provider_destroy(bp_provider *provider)
{
    if (!provider)
        return;
    bp_allocator own_allocator = provider->own_allocator;
    const bp_allocator *allocator = provider->allocator ? &own_allocator : NULL;
    if (provider->loop || provider->link.next != &provider->link)
        bp_endpoint_close(provider);
    for (bp_vm *vm; (vm = bp_next_vm(provider, NULL));)
        bp_vm_destroy(vm);
    for (void *region; (region = bp_list_take(&provider->regions));)
        bp_free(allocator, region);
    if (provider->extension && provider->extension->free_state)
        provider->extension->free_state(provider);
    if (bp_list_first(&provider->own_modules))
        bp_registry_drop_module(&provider->registry, bp_list_first(&provider->own_modules));
    bp_pump_free_unused(provider, INT64_MAX);
    bp_map_fini(&provider->left_blocks);
    bp_registry_fini(&provider->registry);
    bp_buffer_fini(&provider->command_line);
    const bp_provider_options *options = &provider->options;
    const void *owned[] = {options->runtime_name, options->runtime_version, options->counts_hint,
                           options->ports,        options->output,          provider->addresses,
                           provider->count_label};
    for (size_t index = 0; index < BP_COUNT_OF(owned); index++)
        bp_free(allocator, (void *)owned[index]);
    bp_lock_destroy(allocator, provider->pump_lock);
    bp_lock_destroy(allocator, provider->lock);
    bp_free(allocator, provider);
}

int bp_provider_pump(bp_provider *provider)
{
    int saved_errno = errno;
    bp_endpoint_follow_fork(provider);
    uint64_t wait_ns =
        provider->options.driver == BP_DRIVER_HOST ? bp_pump_try_turn(provider) : BP_NEVER;
    errno = saved_errno;
    return (int)((bp_earlier(wait_ns, LONGEST_WAIT_NS) + BP_MILLISECOND / 2) / BP_MILLISECOND);
}

int bp_provider_descriptor(bp_provider *provider)
{
    bp_endpoint_follow_fork(provider);
    bool has_one = provider->options.driver == BP_DRIVER_HOST && provider->loop;
    return has_one ? bp_loop_descriptor(provider->loop) : -ENOTSUP;
}
