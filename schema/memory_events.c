#include "schema/memory_events.h"

#include "base/array.h"
#include "base/text.h"
#include "schema/dotnet_pgo_companions.h"
#include "schema/event_sources.h"

#define OWN_EVENT(id, name, list)                                                                  \
    {                                                                                              \
        BP_SOURCE_BLOCKPIPE, (id), (name), 0, 0, BP_LEVEL_INFORMATION, (list), BP_COUNT_OF(list),  \
            NULL, 0                                                                                \
    }
#define RUNTIME_EVENT(id, keywords, version)                                                       \
    {                                                                                              \
        BP_SOURCE_RUNTIME, (id), NULL, (keywords), (version), BP_LEVEL_INFORMATION, NULL, 0, NULL, \
            0                                                                                      \
    }

enum { PAUSE_FOR_GC = 1, PAUSE_FOR_BACKGROUND_GC = 6, FREEING_IS_HEARD = 1 };

static const bp_writer_field freed_fields[] = {{"Address", BP_WRITER_UINT64}};
static const bp_writer_field names_fields[] = {{"Count", BP_WRITER_INT32}};
static const bp_writer_field note_fields[] = {{"Reason", BP_WRITER_TEXT}};

static const bp_writer_type types[BP_MEMORY_EVENTS] = {
    [BP_EVENT_FREED] = OWN_EVENT(4, "Freed", freed_fields),
    [BP_EVENT_HEAP_FIELDS] = OWN_EVENT(5, "HeapFields", names_fields),
    [BP_EVENT_HEAP_NOTE] = OWN_EVENT(6, "HeapIncomplete", note_fields),
    [BP_EVENT_ALLOCATION] = RUNTIME_EVENT(303, BP_KEYWORD_ALLOCATIONS, 0),
    [BP_EVENT_PAUSE_BEGIN] = RUNTIME_EVENT(9, BP_KEYWORD_GC, 1),
    [BP_EVENT_PAUSE_END] = RUNTIME_EVENT(3, BP_KEYWORD_GC, 1),
    [BP_EVENT_GC_START] = RUNTIME_EVENT(1, BP_KEYWORD_GC, 2),
    [BP_EVENT_GC_END] = RUNTIME_EVENT(2, BP_KEYWORD_GC, 1),
    [BP_EVENT_HEAP_TYPES] = RUNTIME_EVENT(15, BP_PGO_KEYWORD_TYPES, 0),
    [BP_EVENT_HEAP_ROOTS] = RUNTIME_EVENT(16, BP_KEYWORD_HEAP_DUMP, 0),
    [BP_EVENT_HEAP_DEPENDENTS] = RUNTIME_EVENT(17, BP_KEYWORD_HEAP_DUMP, 0),
    [BP_EVENT_HEAP_NODES] = RUNTIME_EVENT(18, BP_KEYWORD_HEAP_DUMP, 0),
    [BP_EVENT_HEAP_EDGES] = RUNTIME_EVENT(19, BP_KEYWORD_HEAP_DUMP, 0),
    [BP_EVENT_HEAP_STATICS] = RUNTIME_EVENT(38, BP_KEYWORD_HEAP_DUMP, 0),
};

const bp_writer_type *bp_memory_event_type(bp_memory_event event)
{
    return &types[event];
}

bp_memory_event bp_memory_event_of(const bp_reader_type *type)
{
    for (bp_memory_event event = BP_EVENT_ALLOCATION; event < BP_MEMORY_EVENTS; event++)
        if (types[event].event_id == type->event_id &&
            strcmp(types[event].provider, type->provider) == 0)
            return event;
    return BP_EVENT_NOT_MEMORY;
}

/* ---- Allocations ---- */

void bp_put_allocation(bp_buffer *payload, uint64_t address, uint64_t size, const char *type_name)
{
    bp_buffer_put_zeros(payload, 4 + 2 + 8); /* the kind of heap, the instance, the type's id */
    bp_utf16_put(payload, type_name);
    bp_buffer_put_u64(payload, address);
    bp_buffer_put_u64(payload, size);
    bp_buffer_put_u64(payload, 0); /* the sampled byte's offset */
    bp_buffer_put_u8(payload, FREEING_IS_HEARD);
}

/* Each byte is sampled with the same chance, and a block if any of its bytes is. */
static double chance_of_sampling(uint64_t size)
{
    double missed = 1;
    double power = 1 - 1.0 / BP_ALLOCATION_INTERVAL_BYTES;
    for (; size > 0; size /= 2) {
        missed *= size % 2 ? power : 1;
        power *= power;
    }
    return 1 - missed;
}

bool bp_decode_allocation(bp_cursor payload, uint32_t pointer_size,
                          bp_decoded_allocation *allocation)
{
    bp_cursor_take(&payload, 4 + 2 + pointer_size);
    allocation->type_name = bp_utf16_take(&payload);
    allocation->address = bp_cursor_number(&payload, pointer_size);
    allocation->size = bp_cursor_u64(&payload);
    bp_cursor_u64(&payload);
    allocation->is_freeing_heard = payload.left > 0 && (bp_cursor_u8(&payload) & FREEING_IS_HEARD);
    allocation->objects = 1 / chance_of_sampling(allocation->size ? allocation->size : 1);
    return !payload.failed;
}

/* ---- Pauses ---- */

void bp_write_pause(bp_writer *writer, uint64_t thread, uint64_t start_ticks, uint64_t end_ticks)
{
    bp_buffer *payload = bp_writer_begin_payload(writer);
    bp_buffer_put_u32(payload, PAUSE_FOR_GC);
    bp_buffer_put_zeros(payload, 4 + 2); /* the collection's number, the instance */
    bp_writer_put_payload(writer, &types[BP_EVENT_PAUSE_BEGIN], thread, start_ticks);
    bp_buffer_put_u16(bp_writer_begin_payload(writer), 0);
    bp_writer_put_payload(writer, &types[BP_EVENT_PAUSE_END], thread, end_ticks);
}

bool bp_decode_is_gc_pause(bp_cursor payload)
{
    uint32_t reason = bp_cursor_u32(&payload);
    return reason == PAUSE_FOR_GC || reason == PAUSE_FOR_BACKGROUND_GC;
}
