/* Describes the merged modules, types and functions. */
#include "server/compare/merge_state.h"

/* Addresses below the first function's stay unresolved. */
enum { FIRST_ADDRESS = 0x10000, BATCH_BYTES = 30000 };

#define FIRST_SITE_ID (UINT64_C(1) << 32)

/* Packed records that follow each other read as one, so they are gathered into a few events. */
typedef struct {
    merge_state *state;
    bp_buffer packed;
} record_batch;

typedef BP_ARRAY(uint64_t) id_list;

static void flush_batch(record_batch *batch)
{
    bp_write_packed_record(&batch->state->writer, MERGE_FIRST_TICKS, &batch->packed);
    bp_buffer_fini(&batch->packed);
    merge_drain(batch->state);
}

/* `record` needs only its members set. */
static void add_record(record_batch *batch, Bp__Record record)
{
    record.base = ((Bp__Record)BP__RECORD__INIT).base;
    bp_record_pack(&batch->packed, &record);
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

static uint64_t counters_of(const profile_function *function)
{
    if (function->counts == PROFILE_COUNTS_BLOCKS)
        return 1 + function->blocks.count + function->arm_counts.count;
    return function->counts == PROFILE_COUNTS_CALLS;
}

static void describe_module(record_batch *batch, uint32_t index)
{
    profile_module *module = &batch->state->merged->modules.items[index];
    Bp__Module message = BP__MODULE__INIT;
    message.id = id_of(index);
    message.path = module->path;
    message.name = module->name;
    message.source_hash = module->source_hash;
    if (profile_is_debug_id(module->debug_id))
        message.debug_id = (ProtobufCBinaryData){sizeof module->debug_id, module->debug_id};
    add_record(batch, (Bp__Record){.n_modules = 1, .modules = (Bp__Module *[]){&message}});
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
    add_record(batch, (Bp__Record){.n_types = 1, .types = (Bp__Type *[]){&message}});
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
    message.address = site ? 0 : batch->state->entries.items[id - 1].address;
    message.code_size = function->code_size;
    message.native = function->kind == PROFILE_FUNCTION_NATIVE;
    message.counts = (Bp__Counts)function->counts;
    message.first_counter = batch->state->described.next_counter;
    message.token = function->token;
    if (function->source_path)
        message.source_path = function->source_path;

    message.inlined_into = site ? id_of(site->caller) : 0;
    message.inlined_at = site ? site->offset : 0;
    list_schema(&message, function, site ? 0 : function->aliases.count);
    add_record(batch, (Bp__Record){.n_functions = 1, .functions = (Bp__Function *[]){&message}});
    batch->state->described.next_counter += counters_of(function);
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
    units_text line =
        function->line > 0 ? units_format("(line %u)", function->line) : (units_text){""};
    size_t signature = is_dotnet ? strcspn(text, "(") : strlen(text);
    text[signature] = '\0';
    char *dot = strrchr(text, '.');
    if (dot)
        *dot = '\0';
    const bp_writer_method method = {.id = id_of(index),
                                     .module = id_of(function->module),
                                     .address = state->entries.items[index].address,
                                     .size = function->code_size > 0 ? function->code_size : 1,
                                     .token = function->token,
                                     .name_space = is_dotnet && !dot ? "" : text,
                                     .name = !is_dotnet ? function->name
                                             : dot      ? dot + 1
                                                        : text,
                                     .signature =
                                         is_dotnet ? function->name + signature : line.text};
    bp_write_method(&state->writer, MERGE_FIRST_TICKS, BP_WRITER_AT_LOAD, &method);
    bp_free(NULL, text);
}

uint64_t merge_name_function(merge_state *state, uint32_t function)
{
    merge_entry *entry = &state->entries.items[function];
    if (!entry->is_named)
        write_method_event(state, function);
    entry->is_named = true;
    return entry->address;
}

uint64_t merge_describe_site(merge_state *state, uint32_t function, uint32_t caller,
                             uint32_t offset)
{
    merge_table *sites = &state->described.sites;
    size_t count = sites->values.count;
    uint32_t key[] = {function, caller, offset};
    uint64_t first_counter = *merge_table_at(sites, key, sizeof key, state->described.next_counter);
    if (sites->values.count > count) {
        record_batch batch = {.state = state};
        describe_function(&batch, &state->merged->functions.items[function], FIRST_SITE_ID + count,
                          &(profile_site){.caller = caller, .offset = offset});
        flush_batch(&batch);
    }
    return first_counter;
}

static void name_module(merge_state *state, uint32_t index)
{
    const profile_module *module = &state->merged->modules.items[index];
    bp_write_module(&state->writer, MERGE_FIRST_TICKS, BP_WRITER_AT_LOAD,
                    &(bp_writer_module){.id = id_of(index),
                                        .path = module->path[0] ? module->path : module->name});
}

/* After the first run there is news only from a file that has grown since the first reading. */
void merge_describe_news(merge_state *state)
{
    const profile *merged = state->merged;
    record_batch batch = {.state = state};
    for (; state->described.modules < merged->modules.count; state->described.modules++) {
        describe_module(&batch, (uint32_t)state->described.modules);
        name_module(state, (uint32_t)state->described.modules);
    }
    while (state->described.types < merged->types.count)
        describe_type(&batch, (uint32_t)state->described.types++);
    while (state->described.functions < merged->functions.count) {
        merge_entry *entry = &state->entries.items[state->described.functions];
        const profile_function *function = &merged->functions.items[state->described.functions++];
        if (entry->is_replaced)
            continue;
        entry->address = FIRST_ADDRESS + state->described.next_address;
        entry->first_counter = state->described.next_counter;
        entry->counter_count = counters_of(function);
        state->described.next_address += (uint64_t)function->code_size + 1;
        describe_function(&batch, function, state->described.functions, NULL);
    }
    flush_batch(&batch);
}
