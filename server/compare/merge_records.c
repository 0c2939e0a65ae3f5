/* Encodes the merged modules, types and functions. An id is an index plus one; the ids of
 * inlining sites follow those of the functions. */
#include "server/compare/merge_state.h"

/* Addresses below the first function's stay unresolved. */
enum { FIRST_ADDRESS = 0x10000, BATCH_BYTES = 30000 };

/* Packed records that follow each other read as one, so they are gathered into a few events. */
typedef struct {
    merge_state *state;
    bp_buffer packed;
    uint64_t next_counter;
} record_batch;

typedef BP_ARRAY(uint64_t) id_list;

static void flush_batch(record_batch *batch)
{
    bp_write_packed_record(&batch->state->writer, batch->state->now_ticks, &batch->packed);
    bp_buffer_fini(&batch->packed);
    merge_drain(batch->state);
}

static void add_record(record_batch *batch, const Bp__Record *record)
{
    bp_record_pack(&batch->packed, record);
    if (batch->packed.size >= BATCH_BYTES)
        flush_batch(batch);
}

static uint64_t id_of(uint32_t index)
{
    return index == PROFILE_NONE ? 0 : (uint64_t)index + 1;
}

static id_list ids_of(const profile_indexes *indexes)
{
    id_list ids = {0};
    for (size_t index = 0; index < indexes->count; index++)
        *bp_array_push(&ids) = id_of(indexes->items[index]);
    return ids;
}

uint64_t merge_counters_of(const profile_function *function)
{
    if (function->counts == PROFILE_COUNTS_BLOCKS)
        return 1 + function->blocks.count + function->arm_counts.count;
    return function->counts == PROFILE_COUNTS_CALLS;
}

/* ---- Descriptions ---- */

static void describe_module(record_batch *batch, uint32_t index)
{
    static const uint8_t no_debug_id[sizeof((profile_module){0}.debug_id)];
    profile_module *module = &batch->state->merged->modules.items[index];
    Bp__Module message = BP__MODULE__INIT;
    message.id = id_of(index);
    message.path = module->path;
    message.name = module->name;
    message.source_hash = module->source_hash;
    if (memcmp(module->debug_id, no_debug_id, sizeof no_debug_id) != 0)
        message.debug_id = (ProtobufCBinaryData){sizeof no_debug_id, module->debug_id};
    Bp__Record record = BP__RECORD__INIT;
    record.n_modules = 1;
    record.modules = (Bp__Module *[]){&message};
    add_record(batch, &record);
}

static void describe_type(record_batch *batch, uint32_t index)
{
    const profile_type *type = &batch->state->merged->types.items[index];
    id_list arguments = ids_of(&type->arguments);
    Bp__Type message = BP__TYPE__INIT;
    message.id = id_of(index);
    message.module = id_of(type->module);
    message.token = type->token;
    message.element_type = type->element_type;
    message.name = type->name;
    message.n_arguments = arguments.count;
    message.arguments = arguments.items;
    Bp__Record record = BP__RECORD__INIT;
    record.n_types = 1;
    record.types = (Bp__Type *[]){&message};
    add_record(batch, &record);
    bp_array_fini(&arguments);
}

/* The message's lists are allocated here. */
static void list_schema(Bp__Function *message, const profile_function *function, size_t aliases)
{
    size_t blocks = message->n_block_offsets = message->n_block_kinds = function->blocks.count;
    size_t lines = message->n_line_offsets = message->n_line_numbers = function->lines.count;
    message->n_alias_modules = message->n_alias_lines = aliases;
    message->n_flow = 3 * function->flow.count;
    message->block_offsets = bp_allocate(
        NULL, (2 * (blocks + lines) + aliases + message->n_flow + 1) * sizeof(uint32_t));
    message->block_kinds = message->block_offsets + blocks;
    message->line_offsets = message->block_kinds + blocks;
    message->line_numbers = message->line_offsets + lines;
    message->alias_lines = message->line_numbers + lines;
    message->flow = message->alias_lines + aliases;
    for (size_t index = 0; index < function->flow.count; index++) {
        const profile_way *way = &function->flow.items[index];
        memcpy(&message->flow[3 * index], (uint32_t[]){way->from_offset, way->to_offset, way->kind},
               3 * sizeof(uint32_t));
    }
    message->alias_modules = bp_allocate(NULL, (aliases + 1) * sizeof(uint64_t));
    for (size_t index = 0; index < blocks; index++) {
        message->block_offsets[index] = function->blocks.items[index].offset;
        message->block_kinds[index] = function->blocks.items[index].kind;
    }
    for (size_t index = 0; index < lines; index++) {
        message->line_offsets[index] = function->lines.items[index].offset;
        message->line_numbers[index] = function->lines.items[index].line;
    }
    for (size_t index = 0; index < aliases; index++) {
        message->alias_modules[index] = id_of(function->aliases.items[index].module);
        message->alias_lines[index] = function->aliases.items[index].line;
    }
}

/* `site` is NULL for the function itself, which alone has addresses and aliases. */
static void describe_function(record_batch *batch, const profile_function *function, uint64_t id,
                              const profile_site *site)
{
    Bp__Function message = BP__FUNCTION__INIT;
    message.id = id;
    message.module = id_of(function->module);
    message.name = function->name;
    message.line = function->line;
    message.position = function->position;
    message.code_hash = function->code_hash;
    message.address = site ? 0 : batch->state->addresses.items[id - 1];
    message.code_size = function->code_size;
    message.native = function->kind == PROFILE_FUNCTION_NATIVE;
    message.counts = (Bp__Counts)function->counts;
    message.first_counter = batch->next_counter;
    message.token = function->token;
    if (function->source_path)
        message.source_path = function->source_path;

    message.inlined_into = site ? id_of(site->caller) : 0;
    message.inlined_at = site ? site->offset : 0;
    list_schema(&message, function, site ? 0 : function->aliases.count);
    Bp__Record record = BP__RECORD__INIT;
    record.n_functions = 1;
    record.functions = (Bp__Function *[]){&message};
    add_record(batch, &record);
    batch->next_counter += merge_counters_of(function);
    bp_free(NULL, message.block_offsets);
    bp_free(NULL, message.alias_modules);
}

/* For stock tools, which show "namespace.name" and the signature from its "(" on. */
static void write_method_event(merge_state *state, uint32_t index)
{
    const profile_function *function = &state->merged->functions.items[index];
    bool is_dotnet = function->token != 0 || function->code_size == 0;
    char *text = bp_copy_string(
        NULL, is_dotnet ? function->name : state->merged->modules.items[function->module].name);
    char line[32] = "";
    if (function->line > 0)
        snprintf(line, sizeof line, "(line %u)", function->line);
    size_t signature = is_dotnet ? strcspn(text, "(") : strlen(text);
    text[signature] = '\0';
    char *dot = strrchr(text, '.');
    if (dot)
        *dot = '\0';
    const bp_writer_method method = {.id = id_of(index),
                                     .module = id_of(function->module),
                                     .address = state->addresses.items[index],
                                     .size = function->code_size > 0 ? function->code_size : 1,
                                     .token = function->token,
                                     .name_space = is_dotnet && !dot ? "" : text,
                                     .name = !is_dotnet ? function->name
                                             : dot      ? dot + 1
                                                        : text,
                                     .signature = is_dotnet ? function->name + signature : line};
    bp_write_method(&state->writer, state->now_ticks, BP_WRITER_AT_LOAD, &method);
    bp_free(NULL, text);
}

static void write_standard_names(merge_state *state)
{
    const profile *merged = state->merged;
    for (uint32_t index = 0; index < merged->modules.count; index++) {
        const profile_module *module = &merged->modules.items[index];
        bp_write_module(&state->writer, state->now_ticks, BP_WRITER_AT_LOAD,
                        &(bp_writer_module){.id = id_of(index),
                                            .path = module->path[0] ? module->path : module->name});
    }
    for (uint32_t index = 0; index < merged->functions.count; index++) {
        if (merged->functions.items[index].total.samples > 0)
            write_method_event(state, index);
        merge_drain(state);
    }
}

void merge_write_descriptions(merge_state *state)
{
    const profile *merged = state->merged;
    record_batch batch = {.state = state};
    for (uint32_t index = 0; index < merged->modules.count; index++)
        describe_module(&batch, index);
    for (uint32_t index = 0; index < merged->types.count; index++)
        describe_type(&batch, index);
    uint64_t address = FIRST_ADDRESS;
    for (uint32_t index = 0; index < merged->functions.count; index++) {
        *bp_array_push(&state->addresses) = address;
        address += (uint64_t)merged->functions.items[index].code_size + 1;
        describe_function(&batch, &merged->functions.items[index], id_of(index), NULL);
    }
    uint64_t last_id = merged->functions.count;
    for (size_t index = 0; index < merged->functions.count; index++) {
        const profile_function *function = &merged->functions.items[index];
        for (size_t site = 0; site < function->sites.count; site++)
            describe_function(&batch, function, ++last_id, &function->sites.items[site]);
    }
    flush_batch(&batch);
    write_standard_names(state);
}
