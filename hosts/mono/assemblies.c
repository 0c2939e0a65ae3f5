#include "hosts/mono/assemblies.h"

#include <mono/metadata/blob.h>
#include <mono/metadata/metadata.h>

#include "hosts/mono/names.h"

static host_assembly *add_assembly(mono_host *host, MonoImage *image, bp_module_info info)
{
    info.size = sizeof info;
    info.path = mono_image_get_filename(image);
    info.name = mono_image_get_name(image);
    bp_module *module;
    if (bp_module_register(host->vm, &info, &module) < 0)
        return NULL;
    host_assembly *assembly = bp_allocate(NULL, sizeof *assembly);
    assembly->image = image;
    assembly->module = module;
    bp_map_put_pointer(&host->assemblies, (uintptr_t)image, assembly);
    return assembly;
}

host_assembly *assembly_of(mono_host *host, MonoImage *image)
{
    host_assembly *known = bp_map_find_pointer(&host->assemblies, (uintptr_t)image);
    if (known || mono_image_is_dynamic(image))
        return known;
    return add_assembly(host, image, (bp_module_info){0});
}

/* The provider keeps its functions, which a stack or a session may still refer to. */
void assembly_forget(mono_host *host, MonoImage *image)
{
    host_assembly *assembly = bp_map_find_pointer(&host->assemblies, (uintptr_t)image);
    if (!assembly)
        return;
    bp_map_remove(&host->assemblies, (uintptr_t)image);
    bp_map_fini(&assembly->functions);
    bp_map_fini(&assembly->types);
    bp_map_fini(&assembly->unread);
    bp_free(NULL, assembly);
}

const bp_dotnet_type *assembly_type(host_assembly *assembly, uint32_t token,
                                    bp_dotnet_type_info info)
{
    bp_buffer name = {0};
    type_name_put(&name, assembly->image, token);
    uint32_t index = mono_metadata_token_index(token) - 1;
    info.size = sizeof info;
    info.token = index < assembly->copy.type_count ? assembly->copy.type_tokens[index] : token;
    info.name = bp_buffer_text(&name);
    const bp_dotnet_type *type = NULL;
    bp_dotnet_type_register(assembly->module, &info, &type);
    bp_buffer_fini(&name);
    return type;
}

static const bp_dotnet_type *type_definition(host_assembly *assembly, uint32_t token)
{
    const bp_dotnet_type *type = bp_map_find_pointer(&assembly->types, token);
    if (!type) {
        bool is_struct = type_is_struct(assembly->image, token);
        type = assembly_type(assembly, token,
                             (bp_dotnet_type_info){.element_type = is_struct ? MONO_TYPE_VALUETYPE
                                                                             : MONO_TYPE_CLASS});
        bp_map_put_pointer(&assembly->types, token, (void *)type);
    }
    return type;
}

static bp_function *add_function(host_assembly *assembly, uint32_t token, bp_function_info info,
                                 method_names *names)
{
    info.name = bp_buffer_text(&names->full_name);
    bp_function *function = NULL;
    if (bp_function_register(assembly->module, &info, &function) < 0)
        return NULL;
    bp_map_put_pointer(&assembly->functions, token, function);
    return function;
}

bp_function *assembly_function(host_assembly *assembly, uint32_t token)
{
    bp_function *function = bp_map_find_pointer(&assembly->functions, token);
    if (function)
        return function;
    bp_function_info info = {
        .size = sizeof info,
        .token = assembly->copy.image ? 0 : token, /* a copy's tokens are its own */
        .code_size = 1,
        .flags = BP_FUNCTION_UNCOUNTED,
    };
    method_names names;
    method_names_init(&names, assembly->image, token);
    function = add_function(assembly, token, info, &names);
    method_names_fini(&names);
    return function;
}

bp_function *assembly_native_function(host_assembly *assembly, uint32_t owner, const char *name)
{
    bp_buffer full_name = {0};
    type_name_put(&full_name, assembly->image, owner);
    bp_buffer_printf(&full_name, ".%s", name);
    bp_function_info info = {.size = sizeof info,
                             .name = bp_buffer_text(&full_name),
                             .flags = BP_FUNCTION_NATIVE | BP_FUNCTION_UNCOUNTED};
    bp_function *function = NULL;
    bp_function_register(assembly->module, &info, &function);
    bp_buffer_fini(&full_name);
    return function;
}

bool assembly_find_probed(const host_assembly *assembly, uint32_t token, probed_method *method)
{
    const uint64_t *unread = bp_map_find(&assembly->unread, token);
    if (!unread)
        return false;
    bp_cursor methods = assembly->copy.methods;
    bp_cursor_take(&methods, methods.left - *unread);
    return probed_method_next(&methods, method);
}

static bool passes_filter(const mono_host *host, const host_assembly *assembly, const char *name)
{
    const word_list *filters = &host->settings.filters;
    for (size_t i = 0; i < filters->count; i++) {
        if (bp_filter_matches(filters->items[i], assembly->module, name))
            return true;
    }
    return filters->count == 0;
}

static void aim_probes(mono_host *host, probed_copy *copy, const probed_method *method,
                       bp_function *function)
{
    uint64_t *counters = function ? bp_function_counters(function) : NULL;
    bool by_block = counters && host->settings.counts == BP_COUNTS_BLOCKS;
    bool shared = method->call_probe == method->block_probes[0];
    for (size_t i = shared; i < method->info.block_count; i++)
        probed_copy_aim(copy, method->block_probes[i], by_block ? counters + 1 + i : NULL,
                        host->settings.atomic);
    probed_copy_aim(copy, method->call_probe, by_block && shared ? counters + 1 : counters,
                    host->settings.atomic);
    if (function)
        *bp_array_push(&host->counted) = (counted_method){function, by_block && shared};
}

/* Methods of one name and code, such as overloads on the return type, differ in their place. */
static uint32_t count_namesakes(bp_intern *names, bp_map *counts, const bp_buffer *name)
{
    uint64_t *count = bp_map_insert(counts, bp_intern_add(names, name->bytes, name->size, NULL));
    return (uint32_t)(*count)++;
}

static void add_probed_method(mono_host *host, host_assembly *assembly, probed_method *method,
                              method_names *names)
{
    bool wanted = passes_filter(host, assembly, bp_buffer_text(&names->full_name));
    method->info.flags = !wanted             ? BP_FUNCTION_UNCOUNTED
                         : host->approximate ? BP_FUNCTION_APPROXIMATE
                                             : 0;
    bp_function *function = add_function(assembly, method->token, method->info, names);
    aim_probes(host, &assembly->copy, method, wanted ? function : NULL);
    if (function && wanted) {
        bp_dotnet_method_info info = {sizeof info, type_definition(assembly, names->owner),
                                      names->name, bp_buffer_text(&names->signature)};
        bp_dotnet_method_describe(function, &info);
    }
}

static bool has_wanted_method(const mono_host *host, const host_assembly *assembly)
{
    bool wanted = false;
    bp_cursor methods = assembly->copy.methods;
    for (probed_method method; !wanted && probed_method_next(&methods, &method);) {
        method_names names;
        method_names_init(&names, assembly->image, method.token);
        wanted = passes_filter(host, assembly, bp_buffer_text(&names.full_name));
        method_names_fini(&names);
    }
    return wanted;
}

bool assembly_add_probed(mono_host *host, MonoImage *image, uint64_t original_hash,
                         const probed_copy *copy, bp_buffer *copy_bytes)
{
    host_assembly *assembly = add_assembly(
        host, image, (bp_module_info){.source_hash = original_hash, .debug_id = copy->debug_id});
    if (!assembly)
        return false;
    assembly->copy = *copy;
    if (!has_wanted_method(host, assembly)) {
        bp_module_release(assembly->module);
        assembly_forget(host, image);
        return false;
    }
    assembly->copy_bytes = *copy_bytes;
    *copy_bytes = (bp_buffer){0};
    bp_intern seen = {0};
    bp_map namesakes = {0};
    bp_cursor methods = copy->methods;
    size_t unread = methods.left;
    for (probed_method method; probed_method_next(&methods, &method); unread = methods.left) {
        *bp_map_insert(&assembly->unread, method.token) = unread;
        method_names names;
        method_names_init(&names, image, method.token);
        method.info.position = count_namesakes(&seen, &namesakes, &names.full_name);
        add_probed_method(host, assembly, &method, &names);
        method_names_fini(&names);
    }
    bp_map_fini(&namesakes);
    bp_intern_fini(&seen);
    return true;
}
