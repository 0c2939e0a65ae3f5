/* Allocations, pauses and heap snapshots: .NET's events where it has one, and
 * otherwise Blockpipe's. docs/format.md has the layouts.
 *
 * Decoders borrow the payload and give false if it is too short. Their texts are for
 * bp_utf16_read(). */
#ifndef SCHEMA_MEMORY_EVENTS_H
#define SCHEMA_MEMORY_EVENTS_H

#include "schema/nettrace_items.h"
#include "schema/nettrace_writer.h"

/* Keywords of the runtime's provider. */
#define BP_KEYWORD_GC UINT64_C(0x1)
#define BP_KEYWORD_HEAP_DUMP UINT64_C(0x100000)
#define BP_KEYWORD_HEAP_COLLECT UINT64_C(0x800000)
#define BP_KEYWORD_ALLOCATIONS UINT64_C(0x80000000000)
#define BP_KEYWORDS_HEAP_SNAPSHOT UINT64_C(0x1980001) /* what dotnet-gcdump asks for */

#define BP_ALLOCATION_INTERVAL_BYTES 102400

typedef enum {
    BP_EVENT_NOT_MEMORY,
    BP_EVENT_ALLOCATION,
    BP_EVENT_FREED,
    BP_EVENT_PAUSE_BEGIN,
    BP_EVENT_PAUSE_END,
    BP_EVENT_GC_START,
    BP_EVENT_GC_END,
    BP_EVENT_HEAP_NODES,
    BP_EVENT_HEAP_EDGES,
    BP_EVENT_HEAP_DEPENDENTS,
    BP_EVENT_HEAP_ROOTS,
    BP_EVENT_HEAP_STATICS,
    BP_EVENT_HEAP_TYPES,
    BP_EVENT_HEAP_FIELDS,
    BP_EVENT_HEAP_NOTE,
    BP_MEMORY_EVENTS
} bp_memory_event;

const bp_writer_type *bp_memory_event_type(bp_memory_event event);
bp_memory_event bp_memory_event_of(const bp_reader_type *type);

/* ---- Allocations. The payload of BP_EVENT_FREED is a u64, the address. ---- */

void bp_put_allocation(bp_buffer *payload, uint64_t address, uint64_t size, const char *type_name);

typedef struct {
    bp_cursor type_name;
    uint64_t address;
    uint64_t size;
    double objects;        /* how many of this size the sample stands for */
    bool is_freeing_heard; /* BP_EVENT_FREED says when it dies */
} bp_decoded_allocation;

bool bp_decode_allocation(bp_cursor payload, uint32_t pointer_size,
                          bp_decoded_allocation *allocation);

/* ---- Pauses ---- */

void bp_write_pause(bp_writer *writer, uint64_t thread, uint64_t start_ticks, uint64_t end_ticks);

/* Whether a BP_EVENT_PAUSE_BEGIN is the garbage collector's. .NET also stops to take samples. */
bool bp_decode_is_gc_pause(bp_cursor payload);

#endif
