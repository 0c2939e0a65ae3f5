#include "schema/runtime_decode.h"

#include "base/array.h"
#include "base/text.h"
#include "schema/dotnet_pgo_companions.h"
#include "schema/event_sources.h"
#include "schema/meter_events.h"

enum { CODE_I32 = 9, CODE_U32, CODE_I64, CODE_U64 };

static const struct {
    const char *provider;
    const char *name; /* NULL if the event is known by its id */
    uint32_t event_id;
    bp_decoded_kind kind;
} known_events[] = {
    {BP_SOURCE_SAMPLES, NULL, 0, BP_DECODED_SAMPLE},
    {BP_SOURCE_EVENT_PIPE, NULL, 1, BP_DECODED_PROCESS_INFO},
    {BP_SOURCE_RUNTIME, NULL, 143, BP_DECODED_METHOD},
    {BP_SOURCE_RUNTIME, NULL, 144, BP_DECODED_METHOD_UNLOAD},
    {BP_SOURCE_RUNTIME, NULL, 152, BP_DECODED_MODULE},
    {BP_SOURCE_RUNTIME, NULL, 153, BP_DECODED_MODULE},
    {BP_SOURCE_RUNTIME, NULL, BP_PGO_EVENT_COUNTS, BP_DECODED_PGO_COUNTS},
    {BP_SOURCE_RUNTIME, NULL, BP_PGO_EVENT_TYPES, BP_DECODED_PGO_TYPES},
    {BP_SOURCE_RUNTIME, NULL, BP_PGO_EVENT_METHOD_DETAILS, BP_DECODED_PGO_METHOD_DETAILS},
    {BP_SOURCE_RUNTIME, NULL, 303, BP_DECODED_ALLOCATION},
    {BP_SOURCE_RUNTIME, NULL, 10, BP_DECODED_ALLOCATION_TICK},
    {BP_SOURCE_RUNTIME, NULL, 1, BP_DECODED_COLLECTION},
    {BP_SOURCE_RUNTIME, NULL, 2, BP_DECODED_COLLECTION},
    {BP_SOURCE_RUNTIME, NULL, 21, BP_DECODED_SURVIVORS},
    {BP_SOURCE_RUNTIME, NULL, 22, BP_DECODED_SURVIVORS},
    {BP_SOURCE_RUNTIME, NULL, 23, BP_DECODED_SURVIVORS},
    {BP_SOURCE_RUNTIME, NULL, 18, BP_DECODED_HEAP},
    {BP_SOURCE_RUNTIME, NULL, 9, BP_DECODED_PAUSE_BEGIN},
    {BP_SOURCE_RUNTIME, NULL, 3, BP_DECODED_PAUSE_END},
    {BP_SOURCE_RUNTIME, NULL, 80, BP_DECODED_EXCEPTION},
    {BP_SOURCE_RUNTIME, NULL, 81, BP_DECODED_CONTENTION_BEGIN},
    {BP_SOURCE_RUNTIME, NULL, 91, BP_DECODED_CONTENTION_END},
    {BP_SOURCE_RUNDOWN, NULL, 146, BP_DECODED_RUNDOWN_END},
    {BP_SOURCE_RUNDOWN, NULL, 143, BP_DECODED_METHOD},
    {BP_SOURCE_RUNDOWN, NULL, 144, BP_DECODED_METHOD},
    {BP_SOURCE_RUNTIME, NULL, 190, BP_DECODED_IL_MAP},
    {BP_SOURCE_RUNDOWN, NULL, 150, BP_DECODED_IL_MAP},
    {BP_SOURCE_RUNDOWN, NULL, 153, BP_DECODED_MODULE},
    {BP_SOURCE_RUNDOWN, NULL, 154, BP_DECODED_MODULE},
    {BP_SOURCE_BLOCKPIPE, NULL, 1, BP_DECODED_RECORD},
    {BP_SOURCE_BLOCKPIPE, NULL, 2, BP_DECODED_RECORD_PIECE},
    {BP_SOURCE_BLOCKPIPE, NULL, 3, BP_DECODED_AMOUNT},
    {BP_SOURCE_BLOCKPIPE, NULL, 4, BP_DECODED_FREED},
    {"Universal.Events", "cpu", 0, BP_DECODED_MACHINE_CPU},
    {"Universal.Events", "cswitch", 0, BP_DECODED_MACHINE_SWITCH},
    {"Universal.System", "ProcessMapping", 0, BP_DECODED_MACHINE_MAPPING},
    {"Universal.System", "ProcessSymbol", 0, BP_DECODED_MACHINE_SYMBOL},
    {"Universal.System", "ProcessCreate", 0, BP_DECODED_MACHINE_PROCESS},
    {"Universal.System", "ProcessExit", 0, BP_DECODED_MACHINE_EXIT},
};

bp_decoded_kind bp_decode_kind(const bp_reader_type *type)
{
    for (size_t index = 0; index < BP_COUNT_OF(known_events); index++) {
        const char *name = known_events[index].name;
        if (strcmp(type->provider, known_events[index].provider) == 0 &&
            (name ? strcmp(type->name, name) == 0 : type->event_id == known_events[index].event_id))
            return known_events[index].kind;
    }
    return bp_type_has_readings(type) ? BP_DECODED_READINGS : BP_DECODED_OTHER;
}

bool bp_decode_is_rundown(const bp_reader_type *type)
{
    return strcmp(type->provider, BP_SOURCE_RUNDOWN) == 0;
}

bool bp_decode_amount(bp_cursor payload, bp_decoded_amount *amount)
{
    bp_cursor data = bp_cursor_slice(&payload, bp_cursor_u16(&payload));
    amount->measure = bp_cursor_varint(&data);
    amount->value = bp_cursor_varint(&data);
    amount->samples = bp_cursor_varint(&data);
    amount->thread = bp_cursor_varint(&data);
    amount->task = bp_cursor_varint(&data);
    amount->type = bp_cursor_slice(&data, bp_cursor_u16(&data));
    return !data.failed;
}

bool bp_decode_allocation_tick(const bp_reader_event *event, uint32_t pointer_size,
                               bp_decoded_allocation *allocation)
{
    bp_cursor payload = event->payload;
    bp_cursor_take(&payload, 4 + 4 + 2); /* a narrow amount, the kind of heap, the instance */
    uint64_t amount = bp_cursor_u64(&payload);
    bp_cursor_take(&payload, pointer_size); /* the type's id */
    *allocation = (bp_decoded_allocation){bp_utf16_take(&payload), .size = amount, .objects = 1};
    if (event->type->version >= BP_TICK_VERSION_WITH_SIZE) {
        bp_cursor_take(&payload, 4 + pointer_size); /* the heap, the address */
        allocation->size = bp_cursor_u64(&payload);
        allocation->objects = (double)amount / (double)allocation->size;
    }
    return !payload.failed && allocation->size > 0;
}

bool bp_decode_contention_end(bp_cursor payload, double *waited_ns)
{
    bp_cursor_take(&payload, 1 + 2); /* flags, the instance */
    uint64_t bits = bp_cursor_u64(&payload);
    memcpy(waited_ns, &bits, sizeof bits);
    return !payload.failed;
}

bool bp_decode_method(bp_cursor payload, bp_decoded_method *method)
{
    method->id = bp_cursor_u64(&payload);
    method->module_id = bp_cursor_u64(&payload);
    method->address = bp_cursor_u64(&payload);
    method->size = bp_cursor_u32(&payload);
    method->token = bp_cursor_u32(&payload);
    bp_cursor_u32(&payload); /* flags */
    method->type_name = bp_utf16_take(&payload);
    method->name = bp_utf16_take(&payload);
    method->signature = bp_utf16_take(&payload);
    bool is_whole = !payload.failed;
    bp_cursor_u16(&payload);
    method->version = bp_cursor_u64(&payload); /* a first compilation's event ends before it */
    return is_whole;
}

bool bp_decode_il_map(bp_cursor payload, bp_decoded_il_map *map)
{
    map->method_id = bp_cursor_u64(&payload);
    map->version = bp_cursor_u64(&payload);
    bp_cursor_u8(&payload); /* which part of the method */
    size_t size = bp_cursor_u16(&payload) * sizeof(uint32_t);
    map->il_offsets = bp_cursor_slice(&payload, size);
    map->native_offsets = bp_cursor_slice(&payload, size);
    return !payload.failed;
}

bool bp_decode_module(bp_cursor payload, bp_decoded_module *module)
{
    *module = (bp_decoded_module){.id = bp_cursor_u64(&payload)};
    module->assembly_id = bp_cursor_u64(&payload);
    bp_cursor_take(&payload, 8); /* flags and a reserved word */
    module->path = bp_utf16_take(&payload);
    if (payload.failed)
        return false;
    bp_utf16_take(&payload); /* the native image's path */
    bp_cursor_u16(&payload);
    const uint8_t *debug_id = bp_cursor_take(&payload, sizeof module->debug_id);
    if (debug_id)
        memcpy(module->debug_id, debug_id, sizeof module->debug_id);
    return true;
}

/* Producers of machine-wide traces differ in the widths of numbers and in whether a mapping names
 * its process, so the type's own description of a field comes first. */
typedef struct {
    const bp_reader_type *type;
    size_t index;
    bp_cursor rest;
} field_walk;

static const bp_reader_field *next_field(const field_walk *walk)
{
    return walk->index < walk->type->field_count ? &walk->type->fields[walk->index] : NULL;
}

static uint64_t take_number(field_walk *walk)
{
    uint32_t code = next_field(walk) ? next_field(walk)->code : 0;
    walk->index++;
    if (code >= CODE_I32 && code <= CODE_U64)
        return bp_cursor_number(&walk->rest, code >= CODE_I64 ? 8 : 4);
    return bp_cursor_varint(&walk->rest);
}

static bool take_name(field_walk *walk, bp_decoded_range *range)
{
    range->name = bp_cursor_slice(&walk->rest, bp_cursor_u16(&walk->rest));
    return !walk->rest.failed;
}

bool bp_decode_mapping(const bp_reader_event *event, bp_decoded_range *mapping)
{
    field_walk walk = {event->type, 0, event->payload};
    mapping->mapping_id = take_number(&walk);
    if (next_field(&walk) && strcmp(next_field(&walk)->name, "ProcessId") == 0)
        take_number(&walk);
    mapping->first = take_number(&walk);
    mapping->last = take_number(&walk);
    take_number(&walk); /* the offset in the file */
    return take_name(&walk, mapping);
}

bool bp_decode_symbol(const bp_reader_event *event, bp_decoded_range *symbol)
{
    field_walk walk = {event->type, 0, event->payload};
    take_number(&walk); /* its own id */
    symbol->mapping_id = take_number(&walk);
    symbol->first = take_number(&walk);
    symbol->last = take_number(&walk);
    return take_name(&walk, symbol);
}

uint64_t bp_decode_weight(const bp_reader_event *event)
{
    field_walk walk = {event->type, 0, event->payload};
    return take_number(&walk);
}
