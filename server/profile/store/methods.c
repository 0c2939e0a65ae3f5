#include "server/profile/store/methods.h"

#include "base/text.h"
#include "server/profile/catalog.h"
#include "server/profile/store/allowance.h"

void methods_fini(method_names *names)
{
    for (size_t index = 0; index < names->modules.count; index++)
        bp_free(NULL, names->modules.items[index].path);
    bp_array_fini(&names->modules);
    bp_array_fini(&names->free_modules);
    bp_intern_fini(&names->methods);
    bp_buffer_fini(&names->scratch);
}

/* A method may refer to its module before any event has named that. */
uint32_t methods_module(method_names *names, bp_map *ids, uint64_t id)
{
    uint32_t index = index_for_id(ids, id);
    if (index != PROFILE_NONE)
        return index;
    profile_indexes *free_ones = &names->free_modules;
    index = free_ones->count > 0 ? free_ones->items[--free_ones->count]
                                 : (uint32_t)names->modules.count;
    bp_array_fill_to(&names->modules, (size_t)index + 1);
    *bp_map_insert(ids, id) = index;
    return index;
}

static named_module *name_module(method_names *names, bp_map *ids, uint64_t id, char *path)
{
    uint32_t index = methods_module(names, ids, id);
    const char *known = names->modules.items[index].path;
    if (known && strcmp(known, path) != 0) { /* the id of an unloaded module was used again */
        bp_map_remove(ids, id);
        index = methods_module(names, ids, id);
    }
    named_module *module = &names->modules.items[index];
    allowance_spend(module->path ? 0 : strlen(path) * module->method_count);
    bp_free(NULL, module->path);
    module->path = path;
    return module;
}

void methods_on_module(method_names *names, traced_process *process, bp_decoded_module module)
{
    bp_buffer *path = &names->scratch;
    bp_buffer_clear(path);
    bp_utf16_read(&module.path, path);
    named_module *named =
        name_module(names, &process->modules, module.id, catalog_text(path->bytes, path->size));
    if (profile_is_debug_id(module.debug_id))
        memcpy(named->debug_id, module.debug_id, sizeof named->debug_id);
}

/* Beside .NET, records and standard events number their modules apart. */
void methods_on_gone(method_names *names, traced_process *process, const Bp__Record *record)
{
    for (size_t gone = 0; process->is_ours && gone < record->n_gone_modules; gone++) {
        uint32_t index = index_for_id(&process->modules, record->gone_modules[gone]);
        if (index == PROFILE_NONE || names->modules.items[index].method_count > 0)
            continue;
        bp_map_remove(&process->modules, record->gone_modules[gone]);
        bp_free(NULL, names->modules.items[index].path);
        names->modules.items[index] = (named_module){0};
        *bp_array_push(&names->free_modules) = index;
    }
}

void methods_on_mapping(method_names *names, traced_process *process, bp_decoded_range mapping)
{
    name_module(names, &process->mappings, mapping.mapping_id,
                catalog_text(mapping.name.next, mapping.name.left));
}

static bp_buffer *begin_key(method_names *names, uint32_t module, uint32_t token)
{
    bp_buffer *key = &names->scratch;
    bp_buffer_clear(key);
    bp_buffer_put(key, &(named_method){module, token}, sizeof(named_method));
    return key;
}

static uint32_t enter_key(method_names *names, const bp_buffer *key)
{
    size_t longest = sizeof(named_method) + CATALOG_MAX_TEXT_BYTES + 1; /* one more shows the cut */
    size_t size = key->size < longest ? key->size : longest;
    bool added = false;
    uint32_t method = bp_intern_add(&names->methods, key->bytes, size, &added);
    if (!added)
        return method;
    named_module *module = &names->modules.items[((const named_method *)key->bytes)->module];
    module->method_count++;
    /* It may become a function, for which views repeat its module's path. */
    allowance_spend(size + sizeof(profile_function) + (module->path ? strlen(module->path) : 0));
    return method;
}

/* As TraceEvent displays it: the type, a dot, the name, and the signature from its parenthesis. */
uint32_t methods_name(method_names *names, uint32_t module, const bp_decoded_method *method)
{
    bp_decoded_method texts = *method;
    bp_buffer *key = begin_key(names, module, method->token);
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
    return enter_key(names, key);
}

void methods_on_method(method_names *names, sample_timeline *timeline, traced_process *process,
                       const bp_event *event)
{
    const bp_decoded_method *method = &event->method;
    code_range code = {.first = method->address,
                       .last = method->address + method->size - 1,
                       .method_id = method->id,
                       .version = method->version,
                       .method = PROFILE_NONE};
    if (method->size == 0 || code.last < code.first)
        return;
    if (!bp_map_find(&process->record_functions, method->id))
        code.method = methods_name(
            names, methods_module(names, &process->modules, method->module_id), method);
    timeline_hold_code(timeline, process, event->time_ns, code,
                       event->kind == BP_DECODED_METHOD_UNLOAD);
}

void methods_on_symbol(method_names *names, sample_timeline *timeline, traced_process *process,
                       const bp_event *event)
{
    const bp_decoded_range *symbol = &event->range;
    /* A kernel that hides its addresses yields symbols that start at 0 and cover everything. */
    if (symbol->first == 0 || symbol->last < symbol->first)
        return;
    bp_buffer *key =
        begin_key(names, methods_module(names, &process->mappings, symbol->mapping_id), 0);
    bp_utf8_put_repaired(key, symbol->name.next, symbol->name.left);
    code_range code = {symbol->first, symbol->last, .method = enter_key(names, key)};
    timeline_hold_code(timeline, process, event->time_ns, code, false);
}
