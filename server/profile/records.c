/* Applies the records of the event provider "Blockpipe". docs/format.md has their rules. */
#include "schema/records.pb-c.h"
#include "server/profile/builder_state.h"

#define RECORD_MAX_BYTES (64U << 20)
#define BYTES_PER_ID (2 * sizeof(bp_map_entry))

static char *text_of(const char *text)
{
    return catalog_text(text, strlen(text));
}

static void replace_text(char **kept, const char *text)
{
    bp_free(NULL, *kept);
    *kept = text[0] ? text_of(text) : NULL;
}

static profile_counts counts_of(Bp__Counts counts)
{
    if (counts == BP__COUNTS__COUNTS_NONE)
        return PROFILE_COUNTS_NONE;
    return counts == BP__COUNTS__COUNTS_BLOCKS ? PROFILE_COUNTS_BLOCKS : PROFILE_COUNTS_CALLS;
}

/* ---- Facts ---- */

static void apply_session(profile_builder *builder, const Bp__Session *session)
{
    profile *facts = builder->records.known.content;
    bp_buffer runtime = {0};
    bp_buffer_printf(&runtime, "%s%s%s", session->runtime_name,
                     session->runtime_version[0] ? " " : "", session->runtime_version);
    replace_text(&facts->runtime, bp_buffer_text(&runtime));
    bp_buffer_fini(&runtime);
    replace_text(&facts->notice, session->notice);
    facts->counts = counts_of(session->counts);
    facts->interval_ns = session->interval_ns;
    facts->cpu_clock = session->clock == BP__CLOCK__CLOCK_CPU;
    builder->sampled |= session->interval_ns > 0;
    builder->own_stream = true;
}

static void apply_module(profile_builder *builder, const Bp__Module *record)
{
    profile_module module = {.path = text_of(record->path),
                             .name = text_of(record->name),
                             .source_hash = record->source_hash};
    if (record->debug_id.len == sizeof module.debug_id)
        memcpy(module.debug_id, record->debug_id.data, sizeof module.debug_id);
    *bp_map_insert(&builder_process(builder)->record_modules, record->id) =
        catalog_add_module(&builder->records.known, &module);
    builder->spent += 4 * (strlen(module.path) + strlen(module.name) + BYTES_PER_ID);
    bp_free(NULL, module.path);
    bp_free(NULL, module.name);
}

static bool find_types(const profile_builder *builder, const uint64_t *ids, size_t count,
                       profile_indexes *types)
{
    for (size_t index = 0; index < count; index++)
        if ((*bp_array_push(types) =
                 index_for_id(&builder_process(builder)->record_types, ids[index])) == PROFILE_NONE)
            return false;
    return true;
}

static int apply_type(profile_builder *builder, const Bp__Type *record)
{
    traced_process *process = builder_process(builder);
    profile_type type = {.module = index_for_id(&process->record_modules, record->module),
                         .token = record->token,
                         .element_type = (uint8_t)record->element_type,
                         .name = text_of(record->name)};
    bool whole = find_types(builder, record->arguments, record->n_arguments, &type.arguments);
    if (whole)
        *bp_map_insert(&process->record_types, record->id) =
            catalog_add_type(&builder->records.known, &type);
    builder->spent +=
        4 * (strlen(type.name) + sizeof type + record->n_arguments * sizeof(uint32_t));
    bp_free(NULL, type.name);
    bp_array_fini(&type.arguments);
    return whole ? 0 : builder_damaged(builder, "a type refers to one that was never described");
}

static void apply_thread(profile_builder *builder, const Bp__Thread *record)
{
    uint32_t index = timeline_thread(builder, builder->process, record->id);
    replace_text(&builder->timeline.threads.items[index].name, record->name);
    builder->spent += 2 * strlen(record->name);
}

static void apply_frame(profile_builder *builder, const Bp__Frame *record)
{
    uint64_t start_ns = builder_time_of(builder, record->start);
    if (!builder_selects_time(builder, start_ns))
        return;
    profile_frame frame = {timeline_thread(builder, builder->process, record->thread),
                           text_of(record->name), start_ns,
                           builder_ticks_to_ns(builder, record->duration)};
    traced_thread *thread = &builder->timeline.threads.items[frame.thread];
    thread->frame_count++;
    thread->frame_ns += frame.duration_ns;
    builder->spent += sizeof frame + strlen(frame.name);
    profile *facts = builder->records.known.content;
    *bp_array_push(&facts->frames) = frame;
    if (facts->frames.count >= 2 * PROFILE_MAX_FRAMES)
        profile_keep_slowest_frames(facts, PROFILE_MAX_FRAMES);
}

/* ---- Functions ---- */

static bool is_rising(const uint32_t *offsets, size_t count, bool strictly)
{
    for (size_t index = 1; index < count; index++)
        if (offsets[index] < offsets[index - 1] + (uint64_t)strictly)
            return false;
    return true;
}

static void add_function(profile_builder *builder, const Bp__Function *record, uint32_t module)
{
    profile_function *function = bp_array_push(&builder->records.known.content->functions);
    *function = (profile_function){
        .module = module,
        .name = text_of(record->name),
        .source_path = record->source_path[0] ? text_of(record->source_path) : NULL,
        .kind = record->native ? PROFILE_FUNCTION_NATIVE : PROFILE_FUNCTION_CODE,
        .line = record->line,
        .position = record->position,
        .token = record->token,
        .code_hash = record->code_hash,
        .code_size = record->code_size,
        .counts = counts_of(record->counts)};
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
    builder->spent += 2 * (sizeof *function + strlen(function->name) + strlen(record->source_path) +
                           function->lines.count * sizeof(profile_line) +
                           function->blocks.count * sizeof(profile_block));
}

/* Descriptions add up only if they agree in all that gives a count its meaning. */
static uint32_t find_function(profile_builder *builder, const Bp__Function *record, uint32_t module)
{
    bp_buffer *key = &builder->names.scratch;
    uint32_t numbers[] = {module,        record->line,   record->position,
                          record->token, record->native, counts_of(record->counts)};
    bp_buffer_clear(key);
    bp_buffer_put(key, numbers, sizeof numbers);
    bp_buffer_put_u64(key, record->code_hash);
    bp_buffer_put(key, record->name, strlen(record->name) + 1);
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

typedef enum { PLACE_SITE, PLACE_EARLY_EXIT, PLACE_EDGE } place_kind;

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
        builder->spent += 2 * function->blocks.count * sizeof(uint64_t);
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
    profile_counts counts = counts_of(record->counts);
    if (counts == PROFILE_COUNTS_NONE)
        return 0;
    uint64_t first = record->first_counter;
    uint64_t last = first + (counts == PROFILE_COUNTS_BLOCKS ? record->n_block_offsets : 0);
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

static int apply_function(profile_builder *builder, const Bp__Function *record)
{
    traced_process *process = builder_process(builder);
    uint32_t module = index_for_id(&process->record_modules, record->module);
    const described_function *caller = find_described(builder, record->inlined_into);
    if (module == PROFILE_NONE || (record->inlined_into && !caller))
        return builder_damaged(builder, "a function refers to something that was never described");
    if (record->n_line_offsets != record->n_line_numbers ||
        !is_rising(record->line_offsets, record->n_line_offsets, false) ||
        !is_rising(record->block_offsets, record->n_block_offsets, true))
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

static void add_to_counter(profile_builder *builder, const described_function *described,
                           uint64_t counter, uint64_t increase)
{
    profile_function *function = function_at(builder, described->function);
    *(counter == 0 ? &function->calls : &function->blocks.items[counter - 1].count) += increase;
    if (described->site == PROFILE_NONE)
        return;
    profile_site *site = &function->sites.items[described->site];
    *(counter == 0 ? &site->calls : &site->block_counts.items[counter - 1]) += increase;
}

static bool apply_changes(profile_builder *builder, bp_cursor changes)
{
    const range_entry *owner = NULL;
    for (uint64_t counter = 0; changes.left > 0; counter++) {
        counter += bp_cursor_varint(&changes);
        uint64_t increase = bp_cursor_varint(&changes);
        if (!owner || counter < owner->first || counter > owner->last)
            owner = range_tree_find(&builder_process(builder)->counters, counter, counter);
        if (!owner || changes.failed)
            return false;
        add_to_counter(builder, &builder->records.described.items[owner->value],
                       counter - owner->first, increase);
    }
    return true;
}

static bool apply_early_exit(profile_builder *builder, const Bp__EarlyExit *record)
{
    const described_function *described = find_described(builder, record->function);
    if (!described)
        return false;
    profile_function *function = function_at(builder, described->function);
    uint32_t index = find_place(builder, PLACE_EARLY_EXIT, described->function, record->offset, 0,
                                function->early_exits.count);
    if (index == function->early_exits.count)
        bp_array_push(&function->early_exits)->offset = record->offset;
    function->early_exits.items[index].count += record->count;
    return true;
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
    bool whole = find_types(builder, record->instance->method_arguments,
                            record->instance->n_method_arguments, &instance.method_arguments);
    if (whole)
        catalog_add_instance(&builder->records.known, described->function, &instance);
    builder->spent += 3 * (sizeof instance + instance.method_arguments.count * sizeof(uint32_t));
    bp_array_fini(&instance.method_arguments);
    return whole;
}

static int apply_snapshot(profile_builder *builder, const Bp__Snapshot *snapshot)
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
        whole =
            apply_changes(builder, bp_cursor_over(snapshot->changes.data, snapshot->changes.len));
        for (size_t index = 0; whole && index < snapshot->n_early_exits; index++)
            whole = apply_early_exit(builder, snapshot->early_exits[index]);
        for (size_t index = 0; whole && index < snapshot->n_edges; index++)
            whole = apply_edge(builder, snapshot->edges[index]);
    }
    return whole ? 0 : builder_damaged(builder, "a snapshot counts what was never described");
}

/* ---- Records ---- */

static int apply_record(profile_builder *builder, const Bp__Record *record)
{
    int status = 0;
    if (record->session)
        apply_session(builder, record->session);
    for (size_t index = 0; index < record->n_modules; index++)
        apply_module(builder, record->modules[index]);
    for (size_t index = 0; status == 0 && index < record->n_types; index++)
        status = apply_type(builder, record->types[index]);
    for (size_t index = 0; status == 0 && index < record->n_functions; index++)
        status = apply_function(builder, record->functions[index]);
    for (size_t index = 0; status == 0 && index < record->n_threads; index++)
        apply_thread(builder, record->threads[index]);
    if (status == 0 && record->snapshot)
        status = apply_snapshot(builder, record->snapshot);
    for (size_t index = 0; status == 0 && index < record->n_frames; index++)
        apply_frame(builder, record->frames[index]);
    if (record->end && record->end->cut_reason[0])
        replace_text(&builder->records.known.content->cut_reason, record->end->cut_reason);
    return status;
}

/* Two bytes of protobuf can ask for a whole struct, so unpacking draws on the allowance. */
static void *allocate_within(void *user, size_t size)
{
    uint64_t *allowance = user;
    uint64_t cost = (uint64_t)size + 16;
    *allowance = cost < *allowance ? *allowance - cost : 0;
    return *allowance > 0 ? bp_reallocate(NULL, NULL, 1, size) : NULL;
}

static void free_within(void *user, void *memory)
{
    (void)user;
    bp_free(NULL, memory);
}

static int unpack_record(profile_builder *builder, bp_cursor packed)
{
    uint64_t allowance = builder_allowance(builder);
    ProtobufCAllocator allocator = {allocate_within, free_within, &allowance};
    Bp__Record *record = bp__record__unpack(&allocator, packed.left, packed.next);
    if (!record)
        return allowance == 0 ? builder_refuse_cost(builder)
                              : builder_damaged(builder, "a Blockpipe record is malformed");
    int status = apply_record(builder, record);
    bp__record__free_unpacked(record, &allocator);
    return status;
}

int records_on_piece(profile_builder *builder, const bp_reader_event *event, bool last)
{
    bp_cursor payload = event->payload;
    bp_cursor piece = bp_cursor_slice(&payload, bp_cursor_u16(&payload));
    bp_buffer *pieces = &builder_process(builder)->record_pieces;
    if (piece.failed)
        return builder_damaged(builder, "a Blockpipe record overruns its event");
    if (last && pieces->size == 0)
        return unpack_record(builder, piece);
    if (pieces->size + piece.left > RECORD_MAX_BYTES)
        return bp_reader_refuse(builder->reader, -E2BIG, "a record exceeds the limit of 64 MiB");
    bp_buffer_put(pieces, piece.next, piece.left);
    builder->spent += piece.left;
    if (!last)
        return 0;
    int status = unpack_record(builder, bp_cursor_over(pieces->bytes, pieces->size));
    bp_buffer_fini(pieces);
    return status;
}

static void forget_function_counts(profile_function *function)
{
    function->calls = 0;
    for (size_t index = 0; index < function->blocks.count; index++)
        function->blocks.items[index].count = 0;
    for (size_t index = 0; index < function->early_exits.count; index++)
        function->early_exits.items[index].count = 0;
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
    profile_keep_slowest_frames(known, 0);
}

void records_fini(record_data *records)
{
    profile_destroy(catalog_finish(&records->known));
    bp_intern_fini(&records->functions);
    bp_array_fini(&records->described);
    bp_intern_fini(&records->places);
    bp_array_fini(&records->place_indexes);
}
