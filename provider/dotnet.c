/* The public calls of <blockpipe/dotnet.h>. */
#include <errno.h>

#include "provider/dotnet_state.h"

static void free_values(const bp_allocator *allocator, bp_map *map)
{
    size_t position = 0;
    for (const bp_map_entry *entry; (entry = bp_map_next(map, &position));)
        bp_free(allocator, bp_map_entry_pointer(entry));
    bp_map_fini(map);
}

static void free_state(bp_provider *provider)
{
    bp_dotnet_state *state = provider->extension_state;
    if (!state)
        return;
    free_values(provider->allocator, &state->modules);
    free_values(provider->allocator, &state->methods);
    for (size_t i = 0; i < state->types.count; i++)
        bp_free(provider->allocator, state->types.items[i]);
    for (size_t i = 0; i < state->instances.count; i++)
        bp_free(provider->allocator, state->instances.items[i]);
    bp_array_fini(&state->types);
    bp_array_fini(&state->instances);
    bp_intern_fini(&state->type_keys);
    bp_intern_fini(&state->instance_keys);
    bp_free(provider->allocator, state);
}

static void free_session_state(bp_session *session)
{
    bp_dotnet_session *sent = session->extension_state;
    bp_map_fini(&sent->recorded_modules);
    bp_map_fini(&sent->recorded_types);
    bp_map_fini(&sent->announced_modules);
    bp_map_fini(&sent->announced_types);
    bp_free(session->provider->allocator, sent);
}

const struct bp_extension *bp_dotnet_extension(void)
{
    static const bp_extension extension = {bp_dotnet_write_records, bp_dotnet_write_totals,
                                           free_session_state, free_state};
    return &extension;
}

static bool is_for_dotnet(const bp_module *module)
{
    return module && module->provider->extension == bp_dotnet_extension();
}

static bp_dotnet_state *state_of(bp_provider *provider)
{
    const bp_allocator *allocator = provider->allocator;
    bp_dotnet_state *state = provider->extension_state;
    if (!state && (state = bp_allocate(allocator, sizeof *state))) {
        state->modules.allocator = state->methods.allocator = allocator;
        state->type_keys.allocator = state->instance_keys.allocator = allocator;
        state->types.allocator = state->instances.allocator = allocator;
        provider->extension_state = state;
    }
    return state;
}

static size_t name_size(const char *name)
{
    return strnlen(name, BP_DOTNET_MAX_NAME_BYTES);
}

static const bp_dotnet_module *keep_module(bp_dotnet_state *state, const bp_module *module)
{
    bp_dotnet_module *kept = bp_map_find_pointer(&state->modules, module->id);
    if (kept)
        return kept;
    size_t path_size = strlen(module->path) + 1;
    kept =
        bp_allocate(state->modules.allocator, sizeof *kept + path_size + strlen(module->name) + 1);
    if (!kept || !bp_map_put_pointer(&state->modules, module->id, kept)) {
        bp_free(state->modules.allocator, kept);
        return NULL;
    }
    kept->id = module->id;
    kept->source_hash = module->source_hash;
    if (module->debug_id)
        memcpy(kept->debug_id, module->debug_id, sizeof kept->debug_id);
    memcpy(kept->path, module->path, path_size);
    kept->name = memcpy(kept->path + path_size, module->name, strlen(module->name));
    return kept;
}

static bool are_types(const bp_dotnet_type *const *types, size_t count)
{
    if (count > BP_DOTNET_MAX_ARGUMENTS || (count > 0 && !types))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!types[i])
            return false;
    }
    return true;
}

static void put_ids(bp_buffer *key, const bp_dotnet_type *const *types, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bp_buffer_put_u64(key, types[i]->id);
}

/* Allocates `head_size` bytes followed by the key's, but for its first two words, and numbers the
 * key. Gives -EEXIST with the number if the key is known. Frees the key either way. */
static int add_keyed(bp_intern *keys, bp_buffer *key, size_t head_size, void **item,
                     uint32_t *number)
{
    const size_t skipped = 2 * sizeof(uint64_t);
    int status = -ENOMEM;
    if (!key->failed && (*number = bp_intern_find(keys, key->bytes, key->size)) != BP_INTERN_NONE) {
        status = -EEXIST;
    } else if (!key->failed && (*item = bp_allocate(keys->allocator, head_size + key->size))) {
        memcpy((char *)*item + head_size, key->bytes + skipped, key->size - skipped);
        *number = bp_intern_add(keys, key->bytes, key->size, NULL);
        if (*number != BP_INTERN_NONE)
            status = 0;
        else
            bp_free(keys->allocator, *item);
    }
    bp_buffer_fini(key);
    return status;
}

static int add_type(bp_dotnet_state *state, const bp_module *module,
                    const bp_dotnet_type_info *info, const bp_dotnet_type **result)
{
    const bp_dotnet_module *kept = state ? keep_module(state, module) : NULL;
    if (!kept || !bp_array_reserve(&state->types, state->types.count + 1))
        return -ENOMEM;
    bp_buffer key = {.allocator = state->types.allocator};
    bp_buffer_put_u64(&key, module->id);
    bp_buffer_put_u32(&key, info->token);
    bp_buffer_put_u16(&key, (uint16_t)info->element_type);
    bp_buffer_put_u16(&key, (uint16_t)info->argument_count);
    put_ids(&key, info->arguments, info->argument_count);
    bp_buffer_put(&key, info->name, name_size(info->name));
    void *memory = NULL;
    uint32_t number = 0;
    int status =
        add_keyed(&state->type_keys, &key, offsetof(bp_dotnet_type, arguments), &memory, &number);
    if (status == -ENOMEM)
        return status;
    if (status == 0) {
        bp_dotnet_type *type = state->types.items[state->types.count++] = memory;
        *type = (bp_dotnet_type){number + 1,
                                 kept,
                                 info->token,
                                 info->element_type,
                                 (char *)(type->arguments + info->argument_count),
                                 info->argument_count};
    }
    *result = state->types.items[number];
    return 0;
}

int bp_dotnet_type_register(bp_module *module, const bp_dotnet_type_info *info,
                            const bp_dotnet_type **type)
{
    bp_dotnet_type_info given;
    if (!is_for_dotnet(module) || !type || !bp_read_options(&given, sizeof given, info) ||
        !given.name || given.element_type > UINT8_MAX ||
        !are_types(given.arguments, given.argument_count))
        return -EINVAL;
    bp_provider *provider = module->provider;
    bp_lock_acquire(provider->lock);
    int status = add_type(state_of(provider), module, &given, type);
    bp_lock_release(provider->lock);
    return status;
}

static int add_method(bp_dotnet_state *state, const bp_function *function,
                      const bp_dotnet_method_info *info)
{
    if (!state || !keep_module(state, function->module))
        return -ENOMEM;
    if (bp_map_find(&state->methods, function->id))
        return 0;
    size_t size = name_size(info->name);
    bp_dotnet_method *method = bp_allocate(state->methods.allocator,
                                           sizeof *method + size + name_size(info->signature) + 2);
    if (!method || !bp_map_put_pointer(&state->methods, function->id, method)) {
        bp_free(state->methods.allocator, method);
        return -ENOMEM;
    }
    method->owner = info->owner;
    memcpy(method->name, info->name, size);
    method->signature =
        memcpy(method->name + size + 1, info->signature, name_size(info->signature));
    return 0;
}

int bp_dotnet_method_describe(bp_function *function, const bp_dotnet_method_info *info)
{
    bp_dotnet_method_info given;
    if (!function || !is_for_dotnet(function->module) || function->token == 0 ||
        !bp_read_options(&given, sizeof given, info) || !given.owner || !given.name ||
        !given.signature)
        return -EINVAL;
    bp_provider *provider = function->module->provider;
    bp_lock_acquire(provider->lock);
    int status = add_method(state_of(provider), function, &given);
    bp_lock_release(provider->lock);
    return status;
}

static int add_instance(bp_dotnet_state *state, const bp_function *function,
                        const bp_dotnet_type *owner, const bp_dotnet_type *const *arguments,
                        size_t argument_count)
{
    bp_dotnet_method *method = state ? bp_map_find_pointer(&state->methods, function->id) : NULL;
    if (!method)
        return -EINVAL;
    if (!bp_array_reserve(&state->instances, state->instances.count + 1))
        return -ENOMEM;
    bp_buffer key = {.allocator = state->instances.allocator};
    bp_buffer_put_u64(&key, function->id);
    bp_buffer_put_u64(&key, owner->id);
    put_ids(&key, arguments, argument_count);
    void *memory = NULL;
    uint32_t number = 0;
    int status = add_keyed(&state->instance_keys, &key, offsetof(bp_dotnet_instance, arguments),
                           &memory, &number);
    if (status < 0)
        return status == -EEXIST ? 0 : status;
    bp_dotnet_instance *instance = state->instances.items[state->instances.count++] = memory;
    *instance = (bp_dotnet_instance){method->last_instance, function->id, function->page->id,
                                     function->slot,        owner->id,    argument_count};
    method->last_instance = instance;
    return 0;
}

int bp_dotnet_method_add_instance(bp_function *function, const bp_dotnet_type *owner,
                                  const bp_dotnet_type *const *arguments, size_t argument_count)
{
    if (!function || !is_for_dotnet(function->module) || !owner ||
        !are_types(arguments, argument_count))
        return -EINVAL;
    bp_provider *provider = function->module->provider;
    bp_lock_acquire(provider->lock);
    int status =
        add_instance(provider->extension_state, function, owner, arguments, argument_count);
    bp_lock_release(provider->lock);
    return status;
}
