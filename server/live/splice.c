#include "server/live/splice.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "schema/event_sources.h"
#include "schema/event_stream.h"
#include "schema/event_writer.h"
#include "server/live/omissions.h"
#include "server/support/units.h"

#define SPLICE_THREAD 0x7FFFFFFEU
#define SPLICE_TYPE_IDS 1000000
/* No stream defines it, so an event that has it needs no stack block of ours among the others. */
#define NO_STACK 0x7FFFFFFFU
#define END_MARKER 1
/* The runtime delivers its events well within this time, so what is older comes before them all. */
#define DELIVERY_NS (500 * NS_PER_MS)
#define MAX_TRACKED (1U << 20) /* of addresses, and of names */

enum { METHOD_LOAD = 143, MODULE_LOAD = 152 };
enum { METHOD_FLAGS_OFFSET = 32, METHOD_IS_COMPILED = 8, VERSIONS = 4 };

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t module;
} code_range;

struct live_splice {
    bp_event_stream *trace;
    bp_event_stream *rundown;
    bp_event_stream *counts; /* NULL unless a companion's trace is under way */
    bp_buffer early_counts;  /* what it has sent before the runtime's header */
    bool counts_have_ended, counts_were_cut;
    bp_writer writer;
    bool rewrites; /* false before the header, and for a version that passes untouched */
    /* No later event is earlier than this, so ours may claim to be sorted too. */
    uint64_t settled_ticks;
    bp_writer_type method_types[VERSIONS];
    bp_writer_type module_types[VERSIONS];
    bp_map named;
    BP_ARRAY(code_range) ranges;
    bp_map seen_addresses;
    BP_ARRAY(uint64_t) new_addresses;
    live_omissions omissions;
    size_t stubs_before_rundown;
    uint64_t sampled_ticks; /* of the latest sample */
};

/* False if the event is no name, or the trace has that one already. */
static bool learn_name(live_splice *splice, const bp_event *event)
{
    if (event->kind != BP_DECODED_METHOD && event->kind != BP_DECODED_MODULE)
        return false;
    const bp_decoded_method *method = event->kind == BP_DECODED_METHOD ? &event->method : NULL;
    const uint64_t key[] = {method ? method->id : event->module.id,
                            method ? method->module_id : event->module.assembly_id,
                            method ? method->address : 0};
    uint64_t hash = bp_hash_bytes(key, sizeof key);
    if (bp_map_find(&splice->named, hash))
        return false;
    if (splice->named.count >= MAX_TRACKED)
        return true;
    bp_map_insert(&splice->named, hash);
    if (method)
        *bp_array_push(&splice->ranges) =
            (code_range){method->address, method->address + method->size,
                         method->module_id ? method->module_id : 1};
    return true;
}

static void note_addresses(live_splice *splice, bp_reader_stack *stack)
{
    stack->note = 1;
    for (size_t index = 0; index < stack->depth; index++) {
        uint64_t address = bp_reader_stack_address(stack, index);
        if (splice->seen_addresses.count < MAX_TRACKED &&
            (*bp_map_insert(&splice->seen_addresses, address))++ == 0)
            *bp_array_push(&splice->new_addresses) = address;
    }
}

static int compare_ranges(const void *left, const void *right)
{
    return BP_COMPARE(((const code_range *)left)->start, ((const code_range *)right)->start);
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const code_range *range = item;
    return address < range->start ? -1 : address >= range->end;
}

/* The ranges must be sorted. */
static uint64_t find_module(void *user, uint64_t address)
{
    const live_splice *splice = user;
    const code_range *range = splice->ranges.count == 0
                                  ? NULL
                                  : bsearch(&address, splice->ranges.items, splice->ranges.count,
                                            sizeof *range, compare_address);
    return range ? range->module : 0;
}

static void name_stubs(live_splice *splice, size_t count, uint64_t ticks)
{
    bp_array_sort(&splice->ranges, compare_ranges);
    live_omissions_name_stubs(&splice->omissions, count, find_module, splice, &splice->writer,
                              ticks);
    bp_writer_flush(&splice->writer);
}

static int on_trace_header(void *user, const bp_reader_header *header)
{
    live_splice *splice = user;
    splice->rewrites = header->version == 4;
    splice->settled_ticks = header->start_ticks + 1;
    if (!splice->rewrites)
        return 0;
    bp_writer_init(&splice->writer, NULL,
                   &(bp_writer_header){(int64_t)(header->start_unix_ns / NS_PER_MS),
                                       header->start_ticks, header->ticks_per_second, header->pid,
                                       header->processor_count, header->interval_ns,
                                       header->pointer_size});
    splice->writer.type_id_offset = SPLICE_TYPE_IDS;
    splice->writer.own_thread = SPLICE_THREAD;
    splice->writer.empty_stack = NO_STACK;
    return 0;
}

static int settle(void *user, uint64_t ticks)
{
    live_splice *splice = user;
    if (ticks > splice->settled_ticks)
        splice->settled_ticks = ticks;
    return 0;
}

static int on_trace_event(void *user, const bp_event *decoded)
{
    live_splice *splice = user;
    const bp_reader_event *event = decoded->raw;
    if (event->sorted)
        settle(splice, event->ticks);
    learn_name(splice, decoded);
    if (decoded->kind != BP_DECODED_SAMPLE)
        return 0;
    splice->sampled_ticks = event->ticks;
    live_omissions_note_sample(&splice->omissions, event);
    if (event->stack && event->stack->note == 0)
        note_addresses(splice, event->stack);
    return 0;
}

/* Blocks land at other offsets than in the runtime's stream, so they are framed again. */
static int on_trace_block(void *user, const bp_reader_block *block)
{
    static const char *const names[] = {[BP_READER_BLOCK_METADATA] = "MetadataBlock",
                                        [BP_READER_BLOCK_STACKS] = "StackBlock",
                                        [BP_READER_BLOCK_EVENTS] = "EventBlock",
                                        [BP_READER_BLOCK_SEQUENCE_POINT] = "SPBlock",
                                        [BP_READER_BLOCK_END] = NULL};
    live_splice *splice = user;
    if (!splice->rewrites) {
        bp_buffer_put(&splice->writer.output, block->whole.next, block->whole.left);
        return 0;
    }
    if (names[block->kind])
        bp_writer_copy_block(&splice->writer, names[block->kind], block->body.next,
                             block->body.left);
    if (block->kind == BP_READER_BLOCK_EVENTS) {
        live_omissions_name_threads(&splice->omissions, &splice->writer, splice->settled_ticks);
        bp_writer_flush(&splice->writer);
    } else if (block->kind == BP_READER_BLOCK_END) {
        /* The closing rundown is no part of the recorded time, so this name must not extend that.
         */
        name_stubs(splice, splice->omissions.stubs.count, splice->sampled_ticks);
        if (!splice->counts && !splice->counts_were_cut)
            bp_buffer_put_u8(&splice->writer.output, END_MARKER);
    }
    return 0;
}

/* A rundown event would name only what was sampled before it. A load event has the same layout
 * and names what follows too, but TraceEvent heeds it only for compiled code. */
static int on_rundown_event(void *user, const bp_event *decoded)
{
    live_splice *splice = user;
    const bp_reader_event *event = decoded->raw;
    bool is_method = decoded->kind == BP_DECODED_METHOD;
    if (!learn_name(splice, decoded))
        return 0;
    bp_buffer *payload = bp_writer_begin_payload(&splice->writer);
    bp_buffer_put(payload, event->payload.next, event->payload.left);
    if (is_method)
        payload->bytes[METHOD_FLAGS_OFFSET] |= METHOD_IS_COMPILED;
    uint32_t version = event->type->version < VERSIONS ? event->type->version : VERSIONS - 1;
    const bp_writer_type *types = is_method ? splice->method_types : splice->module_types;
    bp_writer_put_payload(&splice->writer, &types[version], SPLICE_THREAD, splice->settled_ticks);
    return 0;
}

/* Both traces have the system's monotonic clock, in nanoseconds. */
static int on_counts_event(void *user, const bp_event *event)
{
    live_splice *splice = user;
    if (event->kind != BP_DECODED_RECORD)
        return 0;
    settle(splice, event->raw->ticks > DELIVERY_NS ? event->raw->ticks - DELIVERY_NS : 0);
    bp_write_record(&splice->writer, splice->settled_ticks, event->record);
    return 0;
}

static void pass_counts_on(live_splice *splice)
{
    if (!splice->rewrites || !splice->counts)
        return;
    bp_event_stream_feed(splice->counts, splice->early_counts.bytes, splice->early_counts.size,
                         NULL);
    bp_buffer_clear(&splice->early_counts);
    bp_writer_flush(&splice->writer);
    if (!splice->counts_have_ended)
        return;
    splice->counts_were_cut = !bp_event_stream_progress(splice->counts).ended;
    bp_event_stream_destroy(splice->counts);
    splice->counts = NULL;
    if (!splice->counts_were_cut && bp_event_stream_progress(splice->trace).ended)
        bp_buffer_put_u8(&splice->writer.output, END_MARKER);
}

void live_splice_feed_counts(live_splice *splice, const void *bytes, size_t size)
{
    if (!splice->counts)
        splice->counts = bp_event_stream_create(
            &(bp_event_handlers){.on_event = on_counts_event, .user = splice});
    bp_buffer_put(&splice->early_counts, bytes, size);
    pass_counts_on(splice);
}

void live_splice_end_counts(live_splice *splice)
{
    splice->counts_have_ended = true;
    pass_counts_on(splice);
}

live_splice *live_splice_create(uint64_t pid)
{
    live_splice *splice = bp_allocate(NULL, sizeof *splice);
    splice->omissions.pid = pid;
    splice->trace = bp_event_stream_create(&(bp_event_handlers){
        on_trace_header, NULL, on_trace_event, settle, on_trace_block, .user = splice});
    for (uint32_t version = 0; version < VERSIONS; version++) {
        bp_writer_type type = {.provider = BP_SOURCE_RUNTIME, .version = version, .level = 4};
        splice->method_types[version] = splice->module_types[version] = type;
        splice->method_types[version].event_id = METHOD_LOAD;
        splice->module_types[version].event_id = MODULE_LOAD;
    }
    return splice;
}

void live_splice_destroy(live_splice *splice)
{
    if (!splice)
        return;
    bp_event_stream_destroy(splice->trace);
    bp_event_stream_destroy(splice->rundown);
    bp_event_stream_destroy(splice->counts);
    bp_buffer_fini(&splice->early_counts);
    bp_writer_fini(&splice->writer);
    live_omissions_fini(&splice->omissions);
    bp_map_fini(&splice->named);
    bp_map_fini(&splice->seen_addresses);
    bp_array_fini(&splice->ranges);
    bp_array_fini(&splice->new_addresses);
    bp_free(NULL, splice);
}

int live_splice_feed(live_splice *splice, const void *bytes, size_t size, bp_error *error)
{
    int status = bp_event_stream_feed(splice->trace, bytes, size, error);
    pass_counts_on(splice);
    return status;
}

bool live_splice_is_open(const live_splice *splice)
{
    return splice->rewrites && !bp_event_stream_progress(splice->trace).ended;
}

void live_splice_feed_rundown(live_splice *splice, const void *bytes, size_t size)
{
    if (!live_splice_is_open(splice))
        return;
    if (!splice->rundown)
        splice->rundown = bp_event_stream_create(
            &(bp_event_handlers){.on_event = on_rundown_event, .user = splice});
    bp_event_stream_feed(splice->rundown, bytes, size, NULL);
    bp_writer_flush(&splice->writer);
}

void live_splice_begin_rundown(live_splice *splice)
{
    splice->stubs_before_rundown = splice->omissions.stubs.count;
}

void live_splice_end_rundown(live_splice *splice)
{
    if (live_splice_is_open(splice) && splice->rundown &&
        bp_event_stream_progress(splice->rundown).ended)
        name_stubs(splice, splice->stubs_before_rundown, splice->settled_ticks);
    splice->stubs_before_rundown = 0;
    bp_event_stream_destroy(splice->rundown);
    splice->rundown = NULL;
}

bp_buffer *live_splice_output(live_splice *splice)
{
    return &splice->writer.output;
}

bool live_splice_lacks_names(live_splice *splice)
{
    size_t count = splice->new_addresses.count;
    splice->new_addresses.count = 0;
    if (count > 0)
        bp_array_sort(&splice->ranges, compare_ranges);
    for (size_t index = 0; index < count; index++)
        if (find_module(splice, splice->new_addresses.items[index]) == 0)
            return true;
    return false;
}
