#include "schema/event_stream.h"

#include <errno.h>

#include "schema/event_writer.h"
#include "schema/function_record.h"

#define RECORD_MAX_BYTES (64U << 20)
#define MOST_POOL_BYTES ((size_t)120 << 10)
#define POOL_BYTES_PER_BYTE 16
#define SECOND_NS UINT64_C(1000000000)

/* What the stream keeps in a type's note. */
typedef struct {
    uint16_t kind;
    bool rundown;
    uint32_t handlers_note;
} type_note;

struct bp_event_stream {
    bp_event_handlers handlers;
    bp_reader *reader;
    bp_reader_header header;
    bp_buffer pieces;
};

/* ---- Time ---- */

uint64_t bp_event_stream_length_ns(const bp_event_stream *stream, uint64_t ticks)
{
    uint64_t frequency = stream->header.ticks_per_second;
    uint64_t seconds = ticks / frequency;
    if (seconds >= BP_LONGEST_TIME_NS / SECOND_NS)
        return BP_LONGEST_TIME_NS;
    uint64_t rest = ticks % frequency;
    return seconds * SECOND_NS + (frequency <= UINT64_MAX / SECOND_NS
                                      ? rest * SECOND_NS / frequency
                                      : rest / (frequency / SECOND_NS));
}

uint64_t bp_event_stream_time_ns(const bp_event_stream *stream, uint64_t ticks)
{
    uint64_t elapsed = ticks - stream->header.start_ticks;
    if (stream->header.ticks_per_second == SECOND_NS && elapsed < BP_LONGEST_TIME_NS)
        return elapsed;
    return elapsed > INT64_MAX ? 0 : bp_event_stream_length_ns(stream, elapsed);
}

static int deliver(const bp_event_stream *stream, const bp_event *event)
{
    return stream->handlers.on_event ? stream->handlers.on_event(stream->handlers.user, event) : 0;
}

static int damaged(bp_event_stream *stream, const char *reason)
{
    return bp_event_stream_refuse(stream, -EBADMSG, reason);
}

/* ---- Records ---- */

/* A record has many small parts, which all go at once. Those that fit come from one pool. */
typedef struct {
    const bp_allocator *allocator;
    uint8_t *pool;
    size_t pool_size;
    size_t pool_used;
    bool has_spilled;
    bool has_run_out;
} record_memory;

static void *allocate_for_record(void *user, size_t size)
{
    record_memory *memory = user;
    if (size < memory->pool_size - memory->pool_used) {
        void *part = memory->pool + memory->pool_used;
        memory->pool_used += (size / sizeof(uint64_t) + 1) * sizeof(uint64_t);
        return part;
    }
    void *part = bp_reallocate(memory->allocator, NULL, 1, size);
    memory->has_spilled = true;
    memory->has_run_out |= !part;
    return part;
}

static void free_for_record(void *user, void *part)
{
    const record_memory *memory = user;
    if ((uintptr_t)part - (uintptr_t)memory->pool >= memory->pool_size)
        bp_free(memory->allocator, part);
}

static int unpack_and_deliver(bp_event_stream *stream, bp_event *event, record_memory *memory)
{
    ProtobufCAllocator allocator = {allocate_for_record, free_for_record, memory};
    Bp__Record *record =
        bp_record_unpack(&allocator, event->packed, stream->handlers.skims_functions);
    if (!record)
        return memory->has_run_out ? bp_event_stream_refuse(stream, -ENOMEM, "out of memory")
                                   : damaged(stream, "a Blockpipe record is malformed");
    event->record = record;
    int status = record->session && record->session->format_version > BP_WRITER_FORMAT_VERSION
                     ? bp_event_stream_refuse(
                           stream, -ENOTSUP,
                           "its records were written by a newer Blockpipe; upgrade to read them")
                     : deliver(stream, event);
    if (memory->has_spilled)
        bp__record__free_unpacked(record, &allocator);
    return status;
}

static int deliver_record(bp_event_stream *stream, bp_event *event, bp_cursor packed)
{
    size_t size = packed.left * POOL_BYTES_PER_BYTE;
    record_memory memory = {stream->handlers.record_allocator,
                            .pool_size = size < MOST_POOL_BYTES ? size : MOST_POOL_BYTES};
    memory.pool = bp_reallocate(memory.allocator, NULL, 1, memory.pool_size);
    if (!memory.pool)
        return bp_event_stream_refuse(stream, -ENOMEM, "out of memory");
    event->packed = packed;
    int status = unpack_and_deliver(stream, event, &memory);
    bp_free(memory.allocator, memory.pool);
    return status;
}

static int read_piece(bp_event_stream *stream, bp_event *event)
{
    bp_cursor payload = event->raw->payload;
    bp_cursor piece = bp_cursor_slice(&payload, bp_cursor_u16(&payload));
    bp_buffer *pieces = &stream->pieces;
    bool last = event->kind == BP_DECODED_RECORD;
    if (piece.failed)
        return damaged(stream, "a Blockpipe record overruns its event");
    if (last && pieces->size == 0)
        return deliver_record(stream, event, piece);
    if (pieces->size + piece.left > RECORD_MAX_BYTES)
        return bp_event_stream_refuse(stream, -E2BIG, "a record exceeds the limit of 64 MiB");
    bp_buffer_put(pieces, piece.next, piece.left);
    if (pieces->failed)
        return bp_event_stream_refuse(stream, -ENOMEM, "out of memory");
    if (!last) {
        event->kind = BP_DECODED_OTHER;
        return deliver(stream, event);
    }
    int status = deliver_record(stream, event, bp_cursor_over(pieces->bytes, pieces->size));
    bp_buffer_fini(pieces);
    return status;
}

/* ---- The reader's handlers ---- */

/* Gives NULL, or what is wrong with the event. */
static const char *decode(bp_event *event)
{
    const bp_reader_event *raw = event->raw;
    switch (event->kind) {
    case BP_DECODED_METHOD:
    case BP_DECODED_METHOD_UNLOAD:
        return bp_decode_method(raw->payload, &event->method) ? NULL
                                                              : "a method event is too short";
    case BP_DECODED_IL_MAP: /* a trace does without one that it cannot read */
        event->kind =
            bp_decode_il_map(raw->payload, &event->il_map) ? event->kind : BP_DECODED_OTHER;
        return NULL;
    case BP_DECODED_MODULE:
        return bp_decode_module(raw->payload, &event->module) ? NULL
                                                              : "a module event is too short";
    case BP_DECODED_MACHINE_MAPPING:
        return bp_decode_mapping(raw, &event->range) ? NULL : "a mapping event is too short";
    case BP_DECODED_MACHINE_SYMBOL:
        return bp_decode_symbol(raw, &event->range) ? NULL : "a symbol event is too short";
    case BP_DECODED_AMOUNT:
        return bp_decode_amount(raw->payload, &event->amount) ? NULL : "an amount is too short";
    default:
        return NULL;
    }
}

/* Older runtimes have shorter forms of these, which are no damage. */
static bool decode_if_known(const bp_event_stream *stream, bp_event *event)
{
    bp_cursor payload = event->raw->payload;
    switch (event->kind) {
    case BP_DECODED_ALLOCATION:
        return bp_decode_allocation(payload, stream->header.pointer_size, &event->allocation);
    case BP_DECODED_ALLOCATION_TICK:
        return bp_decode_allocation_tick(event->raw, stream->header.pointer_size,
                                         &event->allocation);
    case BP_DECODED_CONTENTION_END:
        return bp_decode_contention_end(payload, &event->waited_ns);
    case BP_DECODED_FREED:
        event->address = bp_cursor_u64(&payload);
        return !payload.failed;
    default:
        return true;
    }
}

/* Kept out of on_event(), which samples should find small. */
__attribute__((noinline)) static int read_other(bp_event_stream *stream, bp_event *event)
{
    bool is_record = event->kind == BP_DECODED_RECORD || event->kind == BP_DECODED_RECORD_PIECE;
    if (is_record && !stream->handlers.ignores_records)
        return read_piece(stream, event);
    if (is_record || !decode_if_known(stream, event))
        event->kind = BP_DECODED_OTHER;
    const char *flaw = decode(event);
    return flaw ? damaged(stream, flaw) : deliver(stream, event);
}

static int on_event(void *user, const bp_reader_event *raw)
{
    bp_event_stream *stream = user;
    type_note note;
    memcpy(&note, &raw->type->note, sizeof note);
    bp_event event; /* not zeroed, since the union is large and this runs for every sample */
    event.kind = note.kind;
    event.rundown = note.rundown;
    event.note = note.handlers_note;
    event.time_ns = bp_event_stream_time_ns(stream, raw->ticks);
    event.raw = raw;
    if (event.kind != BP_DECODED_SAMPLE)
        return read_other(stream, &event);
    event.sample = bp_decode_sample(raw->payload);
    return deliver(stream, &event);
}

static int on_type(void *user, bp_reader_type *type)
{
    const bp_event_handlers *handlers = &((bp_event_stream *)user)->handlers;
    type_note note = {bp_decode_kind(type), bp_decode_is_rundown(type), 0};
    int status = handlers->on_type
                     ? handlers->on_type(handlers->user, type, note.kind, &note.handlers_note)
                     : 0;
    _Static_assert(sizeof note == sizeof type->note, "a note must fit its place");
    memcpy(&type->note, &note, sizeof note);
    return status;
}

static int on_header(void *user, const bp_reader_header *header)
{
    bp_event_stream *stream = user;
    stream->header = *header;
    return stream->handlers.on_header ? stream->handlers.on_header(stream->handlers.user, header)
                                      : 0;
}

static int on_sequence_point(void *user, uint64_t ticks)
{
    const bp_event_handlers *handlers = &((bp_event_stream *)user)->handlers;
    return handlers->on_sequence_point ? handlers->on_sequence_point(handlers->user, ticks) : 0;
}

static int on_block(void *user, const bp_reader_block *block)
{
    const bp_event_handlers *handlers = &((bp_event_stream *)user)->handlers;
    return handlers->on_block ? handlers->on_block(handlers->user, block) : 0;
}

/* ---- The interface ---- */

bp_event_stream *bp_event_stream_create(const bp_event_handlers *handlers)
{
    bp_event_stream *stream = bp_allocate(NULL, sizeof *stream);
    if (!stream)
        return NULL;
    stream->handlers = *handlers;
    stream->reader = bp_reader_create(
        &(bp_reader_handlers){on_header, on_type, on_event, on_sequence_point, on_block, stream});
    if (stream->reader)
        return stream;
    bp_free(NULL, stream);
    return NULL;
}

void bp_event_stream_destroy(bp_event_stream *stream)
{
    if (!stream)
        return;
    bp_reader_destroy(stream->reader);
    bp_buffer_fini(&stream->pieces);
    bp_free(NULL, stream);
}

int bp_event_stream_feed(bp_event_stream *stream, const void *bytes, size_t size, bp_error *error)
{
    return bp_reader_feed(stream->reader, bytes, size, error);
}

int bp_event_stream_refuse(bp_event_stream *stream, int code, const char *reason)
{
    return bp_reader_refuse(stream->reader, code, reason);
}

bp_reader_progress bp_event_stream_progress(const bp_event_stream *stream)
{
    return bp_reader_get_progress(stream->reader);
}

const bp_reader_header *bp_event_stream_header(const bp_event_stream *stream)
{
    return &stream->header;
}
