#include "server/profile/record_functions.h"

#include "base/hash.h"

char *records_text(const char *text)
{
    return catalog_text(text, strlen(text));
}

profile_counts records_counts(Bp__Counts counts)
{
    if (counts == BP__COUNTS__COUNTS_NONE)
        return PROFILE_COUNTS_NONE;
    return counts == BP__COUNTS__COUNTS_BLOCKS ? PROFILE_COUNTS_BLOCKS : PROFILE_COUNTS_CALLS;
}

bool records_find_types(const profile_builder *builder, const uint64_t *ids, size_t count,
                        profile_indexes *types)
{
    for (size_t index = 0; index < count; index++)
        if ((*bp_array_push(types) =
                 index_for_id(&builder_process(builder)->record_types, ids[index])) == PROFILE_NONE)
            return false;
    return true;
}

/* ---- Functions ---- */

static bool is_rising(const uint32_t *offsets, size_t count, bool strictly)
{
    for (size_t index = 1; index < count; index++)
        if (offsets[index] < offsets[index - 1] + (uint64_t)strictly)
            return false;
    return true;
}

static size_t text_size(const profile_builder *builder, const profile_function *function)
{
    const profile_module *module = &builder->records.known.content->modules.items[function->module];
    return strlen(function->name) + strlen(module->path) + strlen(module->name) +
           (function->source_path ? strlen(function->source_path) : 0);
}

static bool is_flow_valid(const Bp__Function *record)
{
    for (size_t index = 0; index + 2 < record->n_flow; index += 3)
        if (index > 0 && record->flow[index] < record->flow[index - 3])
            return false;
    return record->n_flow % 3 == 0;
}

static void add_flow(profile_function *function, const Bp__Function *record)
{
    for (const uint32_t *way = record->flow; way < record->flow + record->n_flow; way += 3) {
        profile_way_kind kind = way[2] <= PROFILE_WAY_WAYPOINT ? way[2] : PROFILE_WAY_FLOW;
        *bp_array_push(&function->flow) = (profile_way){way[0], way[1], kind};
        if (kind >= PROFILE_WAY_ARM_PROBED)
            bp_array_push(&function->arm_counts);
    }
}

static void add_function(profile_builder *builder, const Bp__Function *record, uint32_t module)
{
    profile_function *function = bp_array_push(&builder->records.known.content->functions);
    *function = (profile_function){
        .module = module,
        .name = records_text(record->name),
        .source_path = record->source_path[0] ? records_text(record->source_path) : NULL,
        .kind = record->native ? PROFILE_FUNCTION_NATIVE : PROFILE_FUNCTION_CODE,
        .line = record->line,
        .position = record->position,
        .token = record->token,
        .code_hash = record->code_hash,
        .code_size = record->code_size,
        .covered = builder->records.known.content->covered,
        .counts = records_counts(record->counts)};
    add_flow(function, record);
    for (size_t index = 0; index < record->n_line_offsets; index++)
        *bp_array_push(&function->lines) =
            (profile_line){record->line_offsets[index], record->line_numbers[index]};
    for (size_t index = 0; index < record->n_block_offsets; index++) {
        uint32_t offset = record->block_offsets[index];
        uint32_t kind = index < record->n_block_kinds ? record->block_kinds[index] : 0;
        *bp_array_push(&function->blocks) =
            (profile_block){.offset = offset,
                            .line = profile_function_line_at(function, offset),
                            .kind = kind <= PROFILE_BLOCK_LOOP_HEAD ? kind : PROFILE_BLOCK_OTHER};
    }
    builder->spent +=
        2 * (sizeof *function + text_size(builder, function) + record->n_flow * sizeof(uint64_t) +
             function->lines.count * sizeof(profile_line) +
             function->blocks.count * sizeof(profile_block));
}

/* Descriptions add up only if they agree in all that gives a count its meaning. */
static uint32_t find_function(profile_builder *builder, const Bp__Function *record, uint32_t module)
{
    bp_buffer *key = &builder->names.scratch;
    uint32_t numbers[] = {module,        record->line,   record->position,
                          record->token, record->native, records_counts(record->counts)};
    bp_buffer_clear(key);
    bp_buffer_put(key, numbers, sizeof numbers);
    bp_buffer_put_u64(key, record->code_hash);
    bp_buffer_put(key, record->name, strlen(record->name) + 1);
    bp_buffer_put_u64(key, bp_hash_bytes(record->flow, record->n_flow * sizeof(uint32_t)));
    bp_buffer_put(key, record->block_offsets, record->n_block_offsets * sizeof(uint32_t));
    bool added = false;
    uint32_t index = bp_intern_add(&builder->records.functions, key->bytes, key->size, &added);
    if (added) {
        builder->spent += key->size;
        add_function(builder, record, module);
    }
    return index;
}

static profile_function *function_at(const profile_builder *builder, uint32_t index)
{
    return &builder->records.known.content->functions.items[index];
}

/* NULL if the id was never described. */
static const described_function *find_described(const profile_builder *builder, uint64_t id)
{
    uint32_t index = index_for_id(&builder_process(builder)->record_functions, id);
    return index == PROFILE_NONE ? NULL : &builder->records.described.items[index];
}

typedef enum { PLACE_SITE, PLACE_IN_BLOCK, PLACE_EDGE } place_kind;

/* The place's index in its function's array, which is `count` if it must be added. */
static uint32_t find_place(profile_builder *builder, place_kind kind, uint32_t function,
                           uint32_t first, uint32_t second, size_t count)
{
    record_data *records = &builder->records;
    uint32_t key[] = {kind, function, first, second};
    bool added = false;
    uint32_t number = bp_intern_add(&records->places, key, sizeof key, &added);
    if (added) {
        *bp_array_push(&records->place_indexes) = (uint32_t)count;
        builder->spent += 2 * (sizeof key + sizeof(profile_site));
    }
    return records->place_indexes.items[number];
}

static uint32_t find_site(profile_builder *builder, uint32_t inlinee, uint32_t caller,
                          uint32_t offset)
{
    profile_function *function = function_at(builder, inlinee);
    uint32_t index =
        find_place(builder, PLACE_SITE, inlinee, caller, offset, function->sites.count);
    if (index == function->sites.count) {
        profile_site *site = bp_array_push(&function->sites);
        *site = (profile_site){.caller = caller, .offset = offset};
        while (site->block_counts.count < function->blocks.count)
            bp_array_push(&site->block_counts);
        builder->spent += 2 * function->blocks.count * sizeof(uint64_t) +
                          function->lines.count * sizeof(profile_line) +
                          text_size(builder, function) +
                          text_size(builder, function_at(builder, caller));
    }
    return index;
}

static void add_aliases(profile_builder *builder, const Bp__Function *record, uint32_t function)
{
    for (size_t index = 0; index < record->n_alias_modules && index < record->n_alias_lines;
         index++) {
        profile_alias alias = {
            index_for_id(&builder_process(builder)->record_modules, record->alias_modules[index]),
            record->alias_lines[index]};
        if (alias.module != PROFILE_NONE)
            catalog_add_alias(&builder->records.known, function, alias);
        builder->spent += BYTES_PER_ID;
    }
}

static int claim_counters(profile_builder *builder, const Bp__Function *record, uint32_t described)
{
    profile_counts counts = records_counts(record->counts);
    if (counts == PROFILE_COUNTS_NONE)
        return 0;
    uint64_t first = record->first_counter;
    size_t arms = function_at(builder, builder->records.described.items[described].function)
                      ->arm_counts.count;
    uint64_t last = first + (counts == PROFILE_COUNTS_BLOCKS ? record->n_block_offsets + arms : 0);
    range_tree *counters = &builder_process(builder)->counters;
    if (last < first || range_tree_find(counters, first, last))
        return builder_damaged(builder, "two functions claim the same counter");
    range_tree_add(counters, (range_entry){first, last, described});
    return 0;
}

static void claim_addresses(profile_builder *builder, const Bp__Function *record)
{
    code_range code = {.first = record->address,
                       .last = record->address + (record->code_size ? record->code_size - 1 : 0),
                       .method_id = record->id,
                       .method = PROFILE_NONE,
                       .process = builder->process};
    if (code.first != 0 && code.last >= code.first)
        timeline_hold_code(builder, builder->now_ns, code, false);
}

int records_apply_function(profile_builder *builder, const Bp__Function *record)
{
    traced_process *process = builder_process(builder);
    uint32_t module = index_for_id(&process->record_modules, record->module);
    const described_function *caller = find_described(builder, record->inlined_into);
    if (module == PROFILE_NONE || (record->inlined_into && !caller))
        return builder_damaged(builder, "a function refers to something that was never described");
    if (record->n_line_offsets != record->n_line_numbers ||
        !is_rising(record->line_offsets, record->n_line_offsets, false) ||
        !is_rising(record->block_offsets, record->n_block_offsets, true) || !is_flow_valid(record))
        return builder_damaged(builder, "a function's blocks or lines are out of order");
    described_function described = {find_function(builder, record, module), PROFILE_NONE,
                                    record->address};
    if (record->inlined_into)
        described.site =
            find_site(builder, described.function, caller->function, record->inlined_at);
    add_aliases(builder, record, described.function);
    uint32_t index = (uint32_t)builder->records.described.count;
    *bp_array_push(&builder->records.described) = described;
    *bp_map_insert(&process->record_functions, record->id) = index;
    builder->spent += sizeof described + BYTES_PER_ID + RANGE_TREE_BYTES_PER_RANGE;
    claim_addresses(builder, record);
    return claim_counters(builder, record, index);
}

/* ---- Snapshots ---- */

static void add_to_label(profile_builder *builder, profile_label *label, profile_change change)
{
    if (!label)
        return;
    *bp_array_push(&label->changes) = change;
    builder->spent += 2 * sizeof change;
}

static void add_to_counter(profile_builder *builder, const described_function *described,
                           uint64_t counter, uint64_t increase)
{
    profile_function *function = function_at(builder, described->function);
    *profile_function_counter(function, counter) += increase;
    if (described->site == PROFILE_NONE || counter > function->blocks.count)
        return;
    profile_site *site = &function->sites.items[described->site];
    *(counter == 0 ? &site->calls : &site->block_counts.items[counter - 1]) += increase;
}

static bool apply_changes(profile_builder *builder, profile_label *label, ProtobufCBinaryData bytes)
{
    bp_cursor changes = bp_cursor_over(bytes.data, bytes.len);
    const range_entry *owner = NULL;
    for (uint64_t counter = 0; changes.left > 0; counter++) {
        counter += bp_cursor_varint(&changes);
        uint64_t increase = bp_cursor_varint(&changes);
        if (!owner || counter < owner->first || counter > owner->last)
            owner = range_tree_find(&builder_process(builder)->counters, counter, counter);
        if (!owner || changes.failed)
            return false;
        const described_function *described = &builder->records.described.items[owner->value];
        uint32_t number = (uint32_t)(counter - owner->first);
        add_to_counter(builder, described, number, increase);
        add_to_label(builder, label,
                     (profile_change){described->function, PROFILE_COUNTER, number, increase});
    }
    return true;
}

static bool apply_places(profile_builder *builder, profile_label *label, profile_change_kind kind,
                         Bp__EarlyExit *const *records, size_t count)
{
    for (size_t item = 0; item < count; item++) {
        const Bp__EarlyExit *record = records[item];
        const described_function *described = find_described(builder, record->function);
        if (!described)
            return false;
        profile_function *function = function_at(builder, described->function);
        profile_places *places = profile_function_places(function, kind);
        uint32_t index = find_place(builder, PLACE_IN_BLOCK, described->function, record->offset,
                                    kind, places->count);
        if (index == places->count)
            bp_array_push(places)->offset = record->offset;
        places->items[index].count += record->count;
        add_to_label(builder, label,
                     (profile_change){described->function, kind, record->offset, record->count});
    }
    return true;
}

static bool apply_counts(profile_builder *builder, const Bp__Snapshot *snapshot)
{
    profile_label *label =
        snapshot->label[0] ? catalog_label(&builder->records.known, snapshot->label) : NULL;
    builder->spent += 4 * strlen(snapshot->label);
    return apply_changes(builder, label, snapshot->changes) &&
           apply_changes(builder, label, snapshot->arm_changes) &&
           apply_places(builder, label, PROFILE_EARLY_EXIT, snapshot->early_exits,
                        snapshot->n_early_exits) &&
           apply_places(builder, label, PROFILE_LATE_ENTRY, snapshot->late_entries,
                        snapshot->n_late_entries) &&
           apply_places(builder, label, PROFILE_UNFINISHED, snapshot->unfinished,
                        snapshot->n_unfinished);
}

static bool apply_edge(profile_builder *builder, const Bp__Edge *record)
{
    const described_function *described = find_described(builder, record->function);
    if (!described)
        return false;
    profile_function *function = function_at(builder, described->function);
    uint32_t index = find_place(builder, PLACE_EDGE, described->function, record->from_offset,
                                record->to_offset, function->edges.count);
    if (index == function->edges.count)
        *bp_array_push(&function->edges) =
            (profile_edge){record->from_offset, record->to_offset, 0};
    function->edges.items[index].count += record->count;
    return true;
}

static bool apply_instance(profile_builder *builder, const Bp__FunctionInstance *record)
{
    const described_function *described = find_described(builder, record->function);
    if (!described || !record->instance)
        return false;
    profile_instance instance = {
        .owner = index_for_id(&builder_process(builder)->record_types, record->instance->owner)};
    bool whole =
        records_find_types(builder, record->instance->method_arguments,
                           record->instance->n_method_arguments, &instance.method_arguments);
    if (whole)
        catalog_add_instance(&builder->records.known, described->function, &instance);
    builder->spent += 3 * (sizeof instance + instance.method_arguments.count * sizeof(uint32_t));
    bp_array_fini(&instance.method_arguments);
    return whole;
}

int records_apply_snapshot(profile_builder *builder, const Bp__Snapshot *snapshot)
{
    builder->records.counted_ns = builder->now_ns;
    bool whole = true;
    for (size_t index = 0; whole && index < snapshot->n_approximate_functions; index++) {
        const described_function *described =
            find_described(builder, snapshot->approximate_functions[index]);
        if ((whole = described != NULL))
            function_at(builder, described->function)->approximate = true;
    }
    for (size_t index = 0; whole && index < snapshot->n_instances; index++)
        whole = apply_instance(builder, snapshot->instances[index]);
    if (whole && builder_selects_time(builder, builder->now_ns)) {
        bool only_instances = snapshot->n_instances > 0 && snapshot->changes.len == 0;
        builder->records.counted_in_range |= !only_instances || snapshot->n_edges > 0;
        whole = apply_counts(builder, snapshot);
        for (size_t index = 0; whole && index < snapshot->n_edges; index++)
            whole = apply_edge(builder, snapshot->edges[index]);
    }
    return whole ? 0 : builder_damaged(builder, "a snapshot counts what was never described");
}

static void forget_function_counts(profile_function *function)
{
    function->calls = 0;
    for (size_t index = 0; index < function->blocks.count; index++)
        function->blocks.items[index].count = 0;
    for (size_t index = 0; index < function->early_exits.count; index++)
        function->early_exits.items[index].count = 0;
    for (size_t index = 0; index < function->late_entries.count; index++)
        function->late_entries.items[index].count = 0;
    for (size_t index = 0; index < function->unfinished.count; index++)
        function->unfinished.items[index].count = 0;
    for (size_t index = 0; index < function->arm_counts.count; index++)
        function->arm_counts.items[index] = 0;
    for (size_t index = 0; index < function->edges.count; index++)
        function->edges.items[index].count = 0;
    for (size_t index = 0; index < function->sites.count; index++) {
        profile_site *site = &function->sites.items[index];
        site->calls = 0;
        for (size_t block = 0; block < site->block_counts.count; block++)
            site->block_counts.items[block] = 0;
    }
}

void records_forget_counts(record_data *records)
{
    profile *known = records->known.content;
    for (size_t index = 0; index < known->functions.count; index++)
        forget_function_counts(&known->functions.items[index]);
    profile_spans_keep_longest(&known->frames, 0);
    for (size_t index = 0; index < known->labels.count; index++)
        known->labels.items[index].changes.count = 0;
}
