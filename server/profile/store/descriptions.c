#include "server/profile/store/descriptions.h"

#include "server/profile/function_key.h"
#include "server/profile/sorted.h"
#include "server/profile/store/allowance.h"

#define NEVER_DESCRIBED "a function refers to something that was never described"

void descriptions_init(description_table *table)
{
    *table = (description_table){.unloaded = PROFILE_NONE};
    catalog_init(&table->known);
}

void descriptions_fini(description_table *table)
{
    profile_destroy(catalog_finish(&table->known));
    bp_intern_fini(&table->functions);
    bp_array_fini(&table->serials);
    bp_free(NULL, table->forgotten_marks);
    bp_array_fini(&table->described);
    bp_array_fini(&table->free_descriptions);
    bp_intern_fini(&table->sites);
    bp_array_fini(&table->site_indexes);
    bp_buffer_fini(&table->key);
}

static char *text_of(const char *text)
{
    return catalog_text(text, strlen(text));
}

const described_function *descriptions_find(const description_table *table,
                                            const traced_process *process, uint64_t id)
{
    uint32_t index = index_for_id(&process->record_functions, id);
    return index == PROFILE_NONE ? NULL : &table->described.items[index];
}

static profile_function *function_at(const description_table *table, uint32_t index)
{
    return &table->known.content->functions.items[index];
}

/* ---- Modules and types ---- */

/* One file is one module, however its absolute path was spelled: drops "//", "/./" and "dir/..". */
static char *tidy_path(char *path)
{
    if (path[0] != '/')
        return path;
    char *end = path;
    for (const char *part = path; *(part += strspn(part, "/"));) {
        size_t size = strcspn(part, "/");
        if (size == 2 && strncmp(part, "..", 2) == 0) {
            while (end > path && *--end != '/')
                continue;
        } else if (size != 1 || part[0] != '.') {
            *end++ = '/';
            end = (char *)memmove(end, part, size) + size;
        }
        part += size;
    }
    end[end == path] = '\0';
    return path;
}

static void add_module(description_table *table, traced_process *process, const Bp__Module *record)
{
    profile_module module = {.path = tidy_path(text_of(record->path)),
                             .name = text_of(record->name),
                             .source_hash = record->source_hash};
    if (record->debug_id.len == sizeof module.debug_id)
        memcpy(module.debug_id, record->debug_id.data, sizeof module.debug_id);
    *bp_map_insert(&process->record_modules, record->id) =
        catalog_add_module(&table->known, &module);
    bp_free(NULL, module.path);
    bp_free(NULL, module.name);
}

/* Appends the types that have these ids. False if one was never described. */
static bool find_types(const traced_process *process, const uint64_t *ids, size_t count,
                       profile_indexes *types)
{
    for (size_t index = 0; index < count; index++)
        if ((*bp_array_push(types) = index_for_id(&process->record_types, ids[index])) ==
            PROFILE_NONE)
            return false;
    return true;
}

static const char *add_type(description_table *table, traced_process *process,
                            const Bp__Type *record)
{
    profile_type type = {.module = index_for_id(&process->record_modules, record->module),
                         .token = record->token,
                         .element_type = (uint8_t)record->element_type,
                         .name = text_of(record->name)};
    bool whole = find_types(process, record->arguments, record->n_arguments, &type.arguments);
    if (whole)
        *bp_map_insert(&process->record_types, record->id) = catalog_add_type(&table->known, &type);
    bp_free(NULL, type.name);
    bp_array_fini(&type.arguments);
    return whole ? NULL : "a type refers to one that was never described";
}

/* ---- Functions ---- */

static bool is_rising(const uint32_t *numbers, size_t count, size_t step, bool strictly)
{
    for (size_t index = step; index < count; index += step)
        if (numbers[index] < numbers[index - step] + (uint64_t)strictly)
            return false;
    return count % step == 0;
}

static void read_flow(profile_function *function, const Bp__Function *record)
{
    size_t arms = 0;
    (void)bp_array_reserve(&function->flow, record->n_flow / 3);
    profile_way *next = function->flow.items;
    for (size_t index = 0; index < record->n_flow; index += 3) {
        const uint32_t *way = &record->flow[index];
        profile_way_kind kind = way[2] <= PROFILE_WAY_WAYPOINT ? way[2] : PROFILE_WAY_FLOW;
        *next++ = (profile_way){way[0], way[1], kind};
        arms += kind >= PROFILE_WAY_ARM_PROBED;
    }
    function->flow.count = record->n_flow / 3;
    bp_array_fill_to(&function->arm_counts, arms);
}

static void read_blocks(profile_function *function, const Bp__Function *record)
{
    size_t count = record->n_block_offsets, lines = record->n_line_offsets;
    (void)bp_array_reserve(&function->blocks, count);
    profile_block *next = function->blocks.items;
    for (size_t index = 0, passed = 0; index < count; index++) {
        uint32_t offset = record->block_offsets[index];
        while (passed < lines && record->line_offsets[passed] <= offset)
            passed++;
        uint32_t kind = index < record->n_block_kinds ? record->block_kinds[index] : 0;
        *next++ =
            (profile_block){.offset = offset,
                            .line = passed > 0 ? record->line_numbers[passed - 1] : 0,
                            .kind = kind <= PROFILE_BLOCK_LOOP_HEAD ? kind : PROFILE_BLOCK_OTHER};
    }
    function->blocks.count = count;
}

static void read_code(profile_function *function, const Bp__Function *record)
{
    read_flow(function, record);
    read_blocks(function, record);
    (void)bp_array_reserve(&function->lines, record->n_line_offsets);
    for (size_t index = 0; index < record->n_line_offsets; index++)
        function->lines.items[index] =
            (profile_line){record->line_offsets[index], record->line_numbers[index]};
    function->lines.count = record->n_line_offsets;
}

/* What a view prints each time that it names the function. */
static size_t text_size(const description_table *table, const profile_function *function)
{
    const profile_module *module = &table->known.content->modules.items[function->module];
    return strlen(function->name) + strlen(module->path) + strlen(module->name) +
           (function->source_path ? strlen(function->source_path) : 0);
}

/* Descriptions add up only if they agree in all that gives a count its meaning. */
uint32_t descriptions_enter(description_table *table, profile_function *function, uint64_t serial)
{
    const uint32_t setting[] = {function->module, function->counts, function->covered};
    bp_buffer_clear(&table->key);
    bp_buffer_put(&table->key, setting, sizeof setting);
    function_key_put(&table->key, function, KEY_VERSION);
    bool added = false;
    uint32_t index = bp_intern_add(&table->functions, table->key.bytes, table->key.size, &added);
    if (added) {
        *bp_array_push(&table->known.content->functions) = *function;
        *bp_array_push(&table->serials) = serial;
        *function = (profile_function){0};
    }
    return index;
}

uint32_t descriptions_with_serial(const description_table *table, uint64_t serial)
{
    const uint64_t *serials = table->serials.items;
    if (serial < table->serials.count && serials[serial] == serial)
        return (uint32_t)serial;
    size_t low =
        sorted_search(serials, table->serials.count, sizeof *serials, 0, sizeof *serials, serial);
    return low < table->serials.count && serials[low] == serial ? (uint32_t)low : PROFILE_NONE;
}

static uint32_t find_function(description_table *table, const traced_process *process,
                              const Bp__Function *record, uint32_t module)
{
    profile_function function = {
        .module = module,
        .name = text_of(record->name),
        .source_path = record->source_path[0] ? tidy_path(text_of(record->source_path)) : NULL,
        .kind = record->native ? PROFILE_FUNCTION_NATIVE : PROFILE_FUNCTION_CODE,
        .line = record->line,
        .position = record->position,
        .token = record->token,
        .code_hash = record->code_hash,
        .code_size = record->code_size,
        .covered = process->covered,
        .counts = profile_counts_from_wire(record->counts)};
    read_code(&function, record);
    size_t count = table->serials.count;
    uint32_t index = descriptions_enter(table, &function, table->next_serial);
    if (index == count) {
        table->next_serial++;
        function_at(table, index)->approximate =
            descriptions_may_have_forgotten(table, function_at(table, index));
        allowance_spend(2 * text_size(table, function_at(table, index)));
    }
    profile_function_fini(&function);
    return index;
}

static uint32_t find_site(description_table *table, uint32_t inlinee, uint32_t caller,
                          uint32_t offset)
{
    profile_function *function = function_at(table, inlinee);
    const uint32_t key[] = {inlinee, caller, offset};
    uint32_t number = bp_intern_add(&table->sites, key, sizeof key, NULL);
    if (number == table->site_indexes.count) {
        *bp_array_push(&table->site_indexes) = (uint32_t)function->sites.count;
        profile_site *site = bp_array_push(&function->sites);
        *site = (profile_site){.caller = caller, .offset = offset};
        bp_array_fill_to(&site->block_counts, function->blocks.count);
        allowance_spend(function->lines.count * sizeof(profile_line) + text_size(table, function) +
                        text_size(table, function_at(table, caller)));
    }
    return table->site_indexes.items[number];
}

static void add_aliases(description_table *table, const traced_process *process,
                        const Bp__Function *record, uint32_t function)
{
    for (size_t index = 0; index < record->n_alias_modules && index < record->n_alias_lines;
         index++) {
        profile_alias alias = {index_for_id(&process->record_modules, record->alias_modules[index]),
                               record->alias_lines[index]};
        if (alias.module != PROFILE_NONE)
            catalog_add_alias(&table->known, function, alias);
    }
}

static const char *claim_counters(const description_table *table, traced_process *process,
                                  uint32_t index)
{
    const described_function *described = &table->described.items[index];
    const profile_function *function = function_at(table, described->function);
    if (function->counts == PROFILE_COUNTS_NONE)
        return NULL;
    uint64_t first = described->first_counter;
    uint64_t last = first + (function->counts == PROFILE_COUNTS_BLOCKS
                                 ? function->blocks.count + function->arm_counts.count
                                 : 0);
    if (last < first || !range_tree_add(&process->counters, (range_entry){first, last, index}))
        return "two functions claim the same counter";
    return NULL;
}

static const char *add_function(description_table *table, traced_process *process,
                                const Bp__Function *record)
{
    uint32_t module = index_for_id(&process->record_modules, record->module);
    const described_function *caller = descriptions_find(table, process, record->inlined_into);
    if (module == PROFILE_NONE || (record->inlined_into && !caller))
        return NEVER_DESCRIBED;
    if (record->n_line_offsets != record->n_line_numbers ||
        !is_rising(record->line_offsets, record->n_line_offsets, 1, false) ||
        !is_rising(record->block_offsets, record->n_block_offsets, 1, true) ||
        !is_rising(record->flow, record->n_flow, 3, false))
        return "a function's blocks or lines are out of order";
    process->has_odd_counts |= (int)profile_counts_from_wire(record->counts) != (int)record->counts;
    described_function described = {find_function(table, process, record, module),
                                    PROFILE_NONE,
                                    record->address,
                                    record->first_counter,
                                    record->id,
                                    .process = process->index};
    if (record->inlined_into)
        described.site = find_site(table, described.function, caller->function, record->inlined_at);
    add_aliases(table, process, record, described.function);
    profile_indexes *free_ones = &table->free_descriptions;
    uint32_t index = free_ones->count > 0 ? free_ones->items[--free_ones->count]
                                          : (uint32_t)table->described.count;
    bp_array_fill_to(&table->described, (size_t)index + 1);
    table->described.items[index] = described;
    *bp_map_insert(&process->record_functions, record->id) = index;
    return claim_counters(table, process, index);
}

static void claim_addresses(sample_timeline *timeline, traced_process *process, uint64_t time_ns,
                            const Bp__Function *record)
{
    code_range code = {.first = record->address,
                       .last = record->address + (record->code_size ? record->code_size - 1 : 0),
                       .method_id = record->id,
                       .method = PROFILE_NONE};
    if (code.first != 0 && code.last >= code.first)
        timeline_hold_code(timeline, process, time_ns, code, false);
}

/* ---- What a snapshot describes ---- */

static bool add_instance(description_table *table, const traced_process *process,
                         const Bp__FunctionInstance *record)
{
    const described_function *described = descriptions_find(table, process, record->function);
    if (!described || !record->instance)
        return false;
    profile_instance instance = {.owner =
                                     index_for_id(&process->record_types, record->instance->owner)};
    bool whole = find_types(process, record->instance->method_arguments,
                            record->instance->n_method_arguments, &instance.method_arguments);
    if (whole)
        catalog_add_instance(&table->known, described->function, &instance);
    bp_array_fini(&instance.method_arguments);
    return whole;
}

static bool add_remarks(description_table *table, const traced_process *process,
                        const Bp__Snapshot *snapshot)
{
    for (size_t index = 0; index < snapshot->n_approximate_functions; index++) {
        const described_function *described =
            descriptions_find(table, process, snapshot->approximate_functions[index]);
        if (!described)
            return false;
        function_at(table, described->function)->approximate = true;
    }
    for (size_t index = 0; index < snapshot->n_instances; index++)
        if (!add_instance(table, process, snapshot->instances[index]))
            return false;
    return true;
}

const char *descriptions_add(description_table *table, sample_timeline *timeline,
                             traced_process *process, const bp_event *record_event)
{
    const Bp__Record *record = record_event->record;
    const char *flaw = NULL;
    for (size_t index = 0; index < record->n_modules; index++)
        add_module(table, process, record->modules[index]);
    for (size_t index = 0; !flaw && index < record->n_types; index++)
        flaw = add_type(table, process, record->types[index]);
    for (size_t index = 0; !flaw && index < record->n_functions; index++) {
        if (!allowance_covers(0))
            return NULL;
        if (!(flaw = add_function(table, process, record->functions[index])))
            claim_addresses(timeline, process, record_event->time_ns, record->functions[index]);
    }
    if (!flaw && record->snapshot && !add_remarks(table, process, record->snapshot))
        flaw = "a snapshot counts what was never described";
    return flaw;
}

static void mark_gone(description_table *table, traced_process *process, uint32_t index)
{
    described_function *gone = &table->described.items[index];
    const range_entry *claim =
        range_tree_find(&process->counters, gone->first_counter, gone->first_counter);
    if (claim && claim->value == index)
        range_tree_remove(&process->counters, claim);
    table->gone_count += !gone->is_gone;
    gone->is_gone = true;
}

void descriptions_on_gone(description_table *table, sample_timeline *timeline,
                          traced_process *process, const bp_event *record_event)
{
    const Bp__Record *record = record_event->record;
    for (size_t index = 0; index < record->n_gone_functions; index++) {
        uint32_t gone = index_for_id(&process->record_functions, record->gone_functions[index]);
        if (gone == PROFILE_NONE)
            continue;
        mark_gone(table, process, gone);
        timeline_hold_gone_code(timeline, process, record_event->time_ns,
                                (code_range){table->described.items[gone].address,
                                             .method_id = record->gone_functions[index]});
    }
    for (size_t index = 0; index < record->n_gone_modules; index++)
        bp_map_remove(&process->record_modules, record->gone_modules[index]);
    for (size_t index = 0; index < record->n_gone_tasks; index++) {
        bp_map_remove(&process->tasks, record->gone_tasks[index]);
        bp_map_remove(&process->task_tags, record->gone_tasks[index]);
    }
}
