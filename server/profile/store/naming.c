#include "server/profile/store/naming.h"

#include <stdlib.h>

#include "schema/dotnet_pgo.h"
#include "server/profile/wording.h"
#include "server/support/path.h"

#define TYPE_MAX_DEPTH 64
#define OWN_SIGNATURE "(line "

void naming_fini(method_naming *naming)
{
    bp_map_fini(&naming->modules);
    bp_map_fini(&naming->functions);
    bp_map_fini(&naming->counted);
    bp_map_fini(&naming->types);
    bp_intern_fini(&naming->names);
    bp_array_fini(&naming->named_functions);
    bp_intern_fini(&naming->probed_names);
    bp_array_fini(&naming->probed_functions);
}

/* As TraceEvent displays it. */
static char *module_name_of(const char *path)
{
    const char *name = profile_file_name(path);
    size_t size = strlen(name);
    if (size > 4 && (path_has_suffix(name, ".dll") || path_has_suffix(name, ".exe")))
        size -= 4;
    return size > 0 ? catalog_text(name, size) : bp_copy_string(NULL, "ManagedModule");
}

static uint32_t module_for(method_naming *naming, uint32_t named)
{
    uint32_t index = index_for_id(&naming->modules, named);
    if (index != PROFILE_NONE || named == PROFILE_NONE)
        return index;
    const named_module *source = &naming->data->names->modules.items[named];
    profile_module module = {.path = source->path ? source->path : ""};
    module.name = module_name_of(module.path);
    memcpy(module.debug_id, source->debug_id, sizeof module.debug_id);
    index = catalog_add_module(naming->target, &module);
    bp_free(NULL, module.name);
    *bp_map_insert(&naming->modules, named) = index;
    return index;
}

/* In standard events our providers call a function "stem.name(line 4)" after its module's stem,
 * or "stem.name()" if it has no line. This gives back the name and the line. */
static void restore_own_name(profile_function *function, const profile_module *module)
{
    const char *file = profile_file_name(module->path);
    const char *extension = strrchr(file, '.');
    size_t stem = extension && extension > file ? (size_t)(extension - file) : strlen(file);
    char *signature = strrchr(function->name, '(');
    bool is_assembly = strcmp(file, module->name) != 0;
    if (is_assembly || strncmp(function->name, file, stem) != 0 || function->name[stem] != '.' ||
        !signature || signature <= function->name + stem)
        return;
    if (strncmp(signature, OWN_SIGNATURE, strlen(OWN_SIGNATURE)) == 0)
        function->line = (uint32_t)strtoul(signature + strlen(OWN_SIGNATURE), NULL, 10);
    else if (strcmp(signature, "()") != 0 || (stem == strlen(file) && file[0] != '['))
        return;
    *signature = '\0';
    memmove(function->name, function->name + stem + 1, strlen(function->name + stem));
    function->token = 0;
    function->kind =
        file[0] == '[' && function->line == 0 ? PROFILE_FUNCTION_NATIVE : PROFILE_FUNCTION_CODE;
}

static profile_function describe(method_naming *naming, uint32_t method)
{
    size_t size = 0;
    const named_method *named = bp_intern_key(&naming->data->names->methods, method, &size);
    return (profile_function){.module = module_for(naming, named->module),
                              .name = catalog_text(named->name, size - sizeof *named),
                              .token = named->token & 0xFFFFFF ? named->token : 0};
}

static uint64_t token_key(uint32_t module, uint32_t token)
{
    return (uint64_t)module << 32 | token;
}

/* Takes the description's name. */
static uint32_t add_function(method_naming *naming, profile_function description, bool is_ours)
{
    profile *content = naming->target->content;
    if (is_ours)
        restore_own_name(&description, &content->modules.items[description.module]);
    *bp_array_push(&content->functions) = description;
    return (uint32_t)content->functions.count - 1;
}

/* Compilations of a method add up by name. Takes the description's name. */
static uint32_t function_by_name(method_naming *naming, profile_function description, bool is_ours)
{
    bp_buffer key = {0};
    bp_buffer_put_u32(&key, description.module);
    bp_buffer_put_text(&key, description.name);
    bool added = false;
    uint32_t number = bp_intern_add(&naming->names, key.bytes, key.size, &added);
    bp_buffer_fini(&key);
    if (added)
        *bp_array_push(&naming->named_functions) = add_function(naming, description, is_ours);
    else
        bp_free(NULL, description.name);
    return naming->named_functions.items[number];
}

/* "Ring`1[System.Int32].Add(!0)" becomes "Ring`1.Add(!0)". */
static void drop_type_arguments(char *name)
{
    char *opening = name + strcspn(name, "[(");
    size_t depth = 0;
    for (char *next = opening; *opening == '[' && *next; next++) {
        depth += (size_t)((*next == '[') - (*next == ']'));
        if (depth == 0) {
            memmove(opening, next + 1, strlen(next + 1) + 1);
            return;
        }
    }
}

static void put_probed_key(bp_buffer *key, const profile *content, const profile_function *function)
{
    bp_buffer_clear(key);
    bp_buffer_printf(key, "%s!%s", content->modules.items[function->module].name, function->name);
}

/* Under blockpipe-dotnet the runtime samples a probed copy, which has only its names in common with
 * the original that the records describe. They come first among the functions. */
static uint32_t probed_function(method_naming *naming, profile_function description)
{
    const profile *content = naming->target->content;
    bp_buffer key = {0};
    for (; naming->described_count < content->functions.count; naming->described_count++) {
        const profile_function *function = &content->functions.items[naming->described_count];
        if (function->code_size == 0)
            break;
        bool added = false;
        put_probed_key(&key, content, function);
        if (function->token != 0)
            bp_intern_add(&naming->probed_names, key.bytes, key.size, &added);
        if (added)
            *bp_array_push(&naming->probed_functions) = naming->described_count;
    }
    description.name = bp_copy_string(NULL, description.name);
    drop_type_arguments(description.name);
    put_probed_key(&key, content, &description);
    uint32_t number = bp_intern_find(&naming->probed_names, key.bytes, key.size);
    bp_free(NULL, description.name);
    bp_buffer_fini(&key);
    return number == BP_INTERN_NONE ? PROFILE_NONE : naming->probed_functions.items[number];
}

uint32_t naming_function(method_naming *naming, uint32_t method, bool is_ours)
{
    uint32_t index = index_for_id(&naming->functions, method);
    if (index != PROFILE_NONE)
        return index;
    profile_function description = describe(naming, method);
    index = index_for_id(&naming->counted, token_key(description.module, description.token));
    if (index == PROFILE_NONE && !is_ours && description.module != PROFILE_NONE)
        index = probed_function(naming, description);
    if (index == PROFILE_NONE)
        index = function_by_name(naming, description, is_ours);
    else
        bp_free(NULL, description.name);
    *bp_map_insert(&naming->functions, method) = index;
    return index;
}

/* ---- Counts ---- */

/* All instantiations of a token share its IL, so they add up. */
static profile_function *counted_function(method_naming *naming, const method_counts *counts)
{
    bool is_ours = naming->table->processes.items[counts->process]->is_ours;
    profile *content = naming->target->content;
    profile_function description = describe(naming, counts->method);
    uint64_t key = token_key(description.module, description.token);
    uint32_t index = index_for_id(&naming->counted, key);
    if (index != PROFILE_NONE) {
        if (strcmp(content->functions.items[index].name, description.name) != 0)
            drop_type_arguments(content->functions.items[index].name);
        bp_free(NULL, description.name);
    } else if (description.token == 0) {
        index = function_by_name(naming, description, is_ours);
    } else {
        index = add_function(naming, description, is_ours);
        *bp_map_insert(&naming->counted, key) = index;
    }
    return &content->functions.items[index];
}

static void add_records(profile_function *function, const bp_buffer *data)
{
    bp_cursor rest = bp_cursor_over(data->bytes, data->size);
    bp_pgo_history history = {0};
    bp_pgo_count record;
    while (bp_pgo_count_read(&rest, &history, &record) > 0) {
        if (record.is_edge) {
            *bp_array_push(&function->edges) =
                (profile_edge){record.offset, record.target, record.count};
            continue;
        }
        bool entry = record.offset == 0;
        *bp_array_push(&function->blocks) =
            (profile_block){.offset = record.offset,
                            .kind = entry ? PROFILE_BLOCK_ENTRY : PROFILE_BLOCK_OTHER,
                            .count = record.count};
        function->counts = PROFILE_COUNTS_BLOCKS;
        function->calls += entry ? record.count : 0;
    }
}

/* ---- Instances ---- */

static uint32_t type_for(method_naming *naming, uint32_t process, uint64_t id, unsigned depth);

static bool types_for(method_naming *naming, uint32_t process, bp_cursor ids, unsigned depth,
                      profile_indexes *types)
{
    while (ids.left > 0) {
        uint32_t type = type_for(naming, process, bp_cursor_u64(&ids), depth);
        if (type == PROFILE_NONE)
            return false;
        *bp_array_push(types) = type;
    }
    return true;
}

/* PROFILE_NONE if it or one of its arguments is unknown, or contains itself. */
static uint32_t type_for(method_naming *naming, uint32_t process, uint64_t id, unsigned depth)
{
    uint32_t named = index_for_id(&naming->table->processes.items[process]->types, id);
    if (named == PROFILE_NONE || depth > TYPE_MAX_DEPTH || bp_map_find(&naming->types, named))
        return index_for_id(&naming->types, named);
    *bp_map_insert(&naming->types, named) = PROFILE_NONE;
    const named_type *source = &naming->data->types.items[named];
    profile_type type = {.module = module_for(naming, source->module),
                         .token = source->token,
                         .element_type = source->element_type,
                         .name = source->name};
    bp_cursor ids = bp_cursor_over(source->argument_ids.bytes, source->argument_ids.size);
    uint32_t index = types_for(naming, process, ids, depth + 1, &type.arguments)
                         ? catalog_add_type(naming->target, &type)
                         : PROFILE_NONE;
    bp_array_fini(&type.arguments);
    *bp_map_insert(&naming->types, named) = index;
    return index;
}

static void add_instance(method_naming *naming, const method_details *details, size_t size)
{
    uint32_t named =
        index_for_id(&naming->table->processes.items[details->process]->types, details->owner_id);
    if (named == PROFILE_NONE)
        return;
    const named_type *owner = &naming->data->types.items[named];
    bp_cursor arguments = bp_cursor_over(details->argument_ids, size - sizeof *details);
    if (owner->argument_ids.size == 0 && arguments.left == 0)
        return;
    uint32_t function = index_for_id(&naming->counted,
                                     token_key(module_for(naming, owner->module), details->token));
    if (function == PROFILE_NONE)
        return;
    profile_instance instance = {.owner = type_for(naming, details->process, details->owner_id, 0)};
    if (instance.owner != PROFILE_NONE &&
        types_for(naming, details->process, arguments, 0, &instance.method_arguments))
        catalog_add_instance(naming->target, function, &instance);
    bp_array_fini(&instance.method_arguments);
}

/* They count from the process's start, so a range that starts later has none of them. */
void naming_add_counts(method_naming *naming, const query_scope *scope)
{
    profile *content = naming->target->content;
    const instrumentation_data *data = naming->data;
    for (size_t index = 0; scope->from_ns == 0 && index < data->counts.count; index++) {
        const method_counts *counts = &data->counts.items[index];
        if (!counts->whole || counts->time_ns > scope->until_ns ||
            !scope->processes.items[counts->process])
            continue;
        if (counts->time_ns > content->counts_until_ns)
            content->counts_until_ns = counts->time_ns;
        profile_function *function = counted_function(naming, counts);
        add_records(function, &counts->data);
        if (function->counts > content->counts)
            content->counts = function->counts;
    }
    for (uint32_t number = 0; naming->counted.count > 0 && number < data->details.count; number++) {
        size_t size = 0;
        const method_details *details = bp_intern_key(&data->details, number, &size);
        add_instance(naming, details, size);
    }
}
