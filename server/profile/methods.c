/* Collects the names of modules and methods from standard events. */
#include "base/text.h"
#include "server/profile/builder_state.h"

#define BYTES_PER_NAME 64

void methods_fini(method_names *names)
{
    for (size_t index = 0; index < names->modules.count; index++)
        bp_free(NULL, names->modules.items[index].path);
    bp_array_fini(&names->modules);
    bp_intern_fini(&names->methods);
    bp_buffer_fini(&names->scratch);
}

/* A method may refer to its module before any event has named that. */
uint32_t methods_module(profile_builder *builder, bp_map *ids, uint64_t id)
{
    uint32_t index = index_for_id(ids, id);
    if (index != PROFILE_NONE)
        return index;
    index = (uint32_t)builder->names.modules.count;
    bp_array_push(&builder->names.modules);
    *bp_map_insert(ids, id) = index;
    builder->spent += sizeof(named_module) + 2 * sizeof(bp_map_entry);
    return index;
}

static named_module *name_module(profile_builder *builder, bp_map *ids, uint64_t id, char *path)
{
    uint32_t index = methods_module(builder, ids, id);
    const char *known = builder->names.modules.items[index].path;
    if (known && strcmp(known, path) != 0) { /* the id of an unloaded module was used again */
        bp_map_remove(ids, id);
        index = methods_module(builder, ids, id);
    }
    named_module *module = &builder->names.modules.items[index];
    builder->spent += module->path ? 0 : strlen(path) * (1 + module->method_count) + BYTES_PER_NAME;
    bp_free(NULL, module->path);
    module->path = path;
    return module;
}

int methods_on_module(profile_builder *builder, const bp_reader_event *event)
{
    static const uint8_t no_debug_id[16];
    bp_decoded_module decoded;
    if (!bp_decode_module(event->payload, &decoded))
        return builder_damaged(builder, "a module event is too short");
    bp_buffer *path = &builder->names.scratch;
    bp_buffer_clear(path);
    bp_utf16_read(&decoded.path, path);
    named_module *module = name_module(builder, &builder_process(builder)->modules, decoded.id,
                                       catalog_text(path->bytes, path->size));
    if (memcmp(decoded.debug_id, no_debug_id, sizeof no_debug_id) != 0)
        memcpy(module->debug_id, decoded.debug_id, sizeof module->debug_id);
    return 0;
}

int methods_on_mapping(profile_builder *builder, const bp_reader_event *event)
{
    bp_decoded_range mapping;
    if (!bp_decode_mapping(event, &mapping))
        return builder_damaged(builder, "a mapping event is too short");
    name_module(builder, &builder_process(builder)->mappings, mapping.mapping_id,
                catalog_text(mapping.name.next, mapping.name.left));
    return 0;
}

static bp_buffer *begin_key(profile_builder *builder, uint32_t module, uint32_t token)
{
    bp_buffer *key = &builder->names.scratch;
    bp_buffer_clear(key);
    bp_buffer_put(key, &(named_method){module, token}, sizeof(named_method));
    return key;
}

static uint32_t enter_key(profile_builder *builder, const bp_buffer *key)
{
    size_t longest = sizeof(named_method) + CATALOG_MAX_TEXT_BYTES + 1; /* one more shows the cut */
    size_t size = key->size < longest ? key->size : longest;
    bool added = false;
    uint32_t method = bp_intern_add(&builder->names.methods, key->bytes, size, &added);
    if (!added)
        return method;
    named_module *module =
        &builder->names.modules.items[((const named_method *)key->bytes)->module];
    module->method_count++;
    builder->spent += 2 * size + BYTES_PER_NAME + sizeof(profile_function) +
                      (module->path ? strlen(module->path) : 0);
    return method;
}

/* As TraceEvent displays it: the type, a dot, the name, and the signature from its parenthesis. */
uint32_t methods_name(profile_builder *builder, uint32_t module, const bp_decoded_method *method)
{
    bp_decoded_method texts = *method;
    bp_buffer *key = begin_key(builder, module, method->token);
    bp_utf16_read(&texts.type_name, key);
    bp_buffer_put_u8(key, '.');
    bp_utf16_read(&texts.name, key);
    size_t name_end = key->size;
    bp_utf16_read(&texts.signature, key);
    const uint8_t *parameters = memchr(key->bytes + name_end, '(', key->size - name_end);
    size_t size = parameters ? (size_t)(key->bytes + key->size - parameters) : 0;
    if (parameters)
        memmove(key->bytes + name_end, parameters, size);
    key->size = name_end + size;
    return enter_key(builder, key);
}

int methods_on_method(profile_builder *builder, const bp_reader_event *event, bool unloading)
{
    bp_decoded_method method;
    if (!bp_decode_method(event->payload, &method))
        return builder_damaged(builder, "a method event is too short");
    traced_process *process = builder_process(builder);
    code_range code = {.first = method.address,
                       .last = method.address + method.size - 1,
                       .method_id = method.id,
                       .method = PROFILE_NONE,
                       .process = builder->process};
    if (method.size == 0 || code.last < code.first)
        return 0;
    if (!bp_map_find(&process->record_functions, method.id))
        code.method = methods_name(
            builder, methods_module(builder, &process->modules, method.module_id), &method);
    timeline_hold_code(builder, builder->now_ns, code, unloading);
    return 0;
}

int methods_on_symbol(profile_builder *builder, const bp_reader_event *event)
{
    bp_decoded_range symbol;
    if (!bp_decode_symbol(event, &symbol))
        return builder_damaged(builder, "a symbol event is too short");
    /* A kernel that hides its addresses yields symbols that start at 0 and cover everything. */
    if (symbol.first == 0 || symbol.last < symbol.first)
        return 0;
    uint32_t module =
        methods_module(builder, &builder_process(builder)->mappings, symbol.mapping_id);
    bp_buffer *key = begin_key(builder, module, 0);
    bp_utf8_put_repaired(key, symbol.name.next, symbol.name.left);
    code_range code = {.first = symbol.first,
                       .last = symbol.last,
                       .method = enter_key(builder, key),
                       .process = builder->process};
    timeline_hold_code(builder, builder->now_ns, code, false);
    return 0;
}
