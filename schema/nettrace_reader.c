/* Cuts the stream into blocks, and reads its header. */
#include "schema/nettrace_reader.h"

#include <inttypes.h>

#include "schema/foreign_formats.h"
#include "schema/nettrace_reader_state.h"

#define MAGIC "Nettrace"
#define SERIALIZER "\x14\0\0\0!FastSerialization.1"
#define OBJECT_OPENING "\x05\x05\x01"
#define SIZE_OF_TEXT(text) (sizeof(text) - 1)

enum { TAG_END_OF_STREAM = 1, TAG_END_OF_OBJECT = 6 };
enum { TRACE_BODY_BYTES = 48, LONGEST_OBJECT_NAME = 13, NEWEST_OBJECT_VERSION = 5 };
enum {
    KIND_END,
    KIND_TRACE,
    KIND_EVENTS,
    KIND_METADATA,
    KIND_SEQUENCE_POINT,
    KIND_STACKS,
    KIND_THREADS,
    KIND_REMOVED_THREADS
};

typedef struct {
    bp_reader_block_kind kind;
    int (*read)(bp_reader *reader, bp_cursor body); /* NULL skips the block */
} block_decoder;

/* Looks at the bytes that have arrived for the next block. */
typedef struct {
    bp_reader *reader;
    const uint8_t *start;
    bp_cursor rest;
    size_t wanted; /* once `rest` has failed: how many bytes would get further */
    block_decoder decoder;
    bp_cursor body;
} framing;

/* ---- The header ---- */

static uint64_t unix_ns_of(const uint16_t date[8])
{
    static const uint16_t days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    uint64_t year = date[0];
    uint64_t month = date[1];
    if (year < 1970 || year > 2500 || month < 1 || month > 12 || date[3] < 1 || date[3] > 31)
        return 0;
    uint64_t passed = month > 2 ? year : year - 1; /* the last year whose February is over */
    uint64_t leap_days = passed / 4 - passed / 100 + passed / 400 - 477;
    uint64_t days = (year - 1970) * 365 + leap_days + days_before[month - 1] + date[3] - 1;
    uint64_t seconds = ((days * 24 + date[4]) * 60 + date[5]) * 60 + date[6];
    return (seconds * 1000 + date[7]) * 1000000;
}

static bool text_is(bp_cursor text, const char *expected)
{
    return text.left == strlen(expected) && memcmp(text.next, expected, text.left) == 0;
}

static uint32_t decimal_of(bp_cursor text)
{
    uint32_t value = 0;
    for (uint8_t digit = bp_cursor_u8(&text); digit >= '0' && digit <= '9';
         digit = bp_cursor_u8(&text))
        value = value * 10 + (digit - '0');
    return value;
}

static void read_header_pairs(bp_reader_header *header, bp_cursor *body)
{
    for (uint32_t count = bp_cursor_u32(body); count > 0 && !body->failed; count--) {
        bp_cursor key = bp_reader_take_string(body);
        uint32_t value = decimal_of(bp_reader_take_string(body));
        if (text_is(key, "ProcessId"))
            header->pid = value;
        else if (text_is(key, "HardwareThreadCount"))
            header->processor_count = value;
        else if (text_is(key, "ExpectedCPUSamplingRate"))
            header->interval_ns = value;
    }
}

static int read_header(bp_reader *reader, bp_cursor body)
{
    bp_reader_header *header = &reader->header;
    for (size_t index = 0; index < BP_COUNT_OF(header->date); index++)
        header->date[index] = bp_cursor_u16(&body);
    header->start_unix_ns = unix_ns_of(header->date);
    header->start_ticks = bp_cursor_u64(&body);
    header->ticks_per_second = bp_cursor_u64(&body);
    header->pointer_size = bp_cursor_u32(&body);
    if (header->version == 6) {
        read_header_pairs(header, &body);
    } else {
        header->pid = bp_cursor_u32(&body);
        header->processor_count = bp_cursor_u32(&body);
        header->interval_ns = bp_cursor_u32(&body);
    }
    if (body.failed)
        return bp_reader_damaged(reader, "the header is too short");
    if (header->pointer_size != 4 && header->pointer_size != 8)
        return bp_reader_damaged(reader, "the pointer size is neither 4 nor 8");
    if (header->ticks_per_second == 0 || header->ticks_per_second > INT64_MAX)
        return bp_reader_damaged(reader, "the clock has no frequency");
    reader->progress.started = true;
    return reader->handlers.on_header ? reader->handlers.on_header(reader->handlers.user, header)
                                      : 0;
}

/* ---- Framing. These give a failure, or 0 even if more bytes are wanted. ---- */

static size_t framed_size(const framing *frame)
{
    return (size_t)(frame->rest.next - frame->start);
}

static bp_cursor take(framing *frame, size_t size)
{
    if (!frame->rest.failed && size > frame->rest.left)
        frame->wanted = framed_size(frame) + size;
    return bp_cursor_slice(&frame->rest, size);
}

static uint32_t take_number(framing *frame, size_t size)
{
    bp_cursor bytes = take(frame, size);
    return (uint32_t)bp_cursor_number(&bytes, size);
}

static bool may_come_next(const framing *frame, const char *bytes, size_t size)
{
    return memcmp(frame->rest.next, bytes, size < frame->rest.left ? size : frame->rest.left) == 0;
}

/* False only if what has arrived differs. */
static bool expect(framing *frame, const char *bytes, size_t size)
{
    frame->reader->record = frame->rest.next;
    bool fits = may_come_next(frame, bytes, size);
    take(frame, size);
    return fits;
}

static int refuse_version(bp_reader *reader, uint32_t version)
{
    return reader->failure = bp_fail(&reader->error, -ENOTSUP,
                                     "NetTrace version %" PRIu32 " is not supported, only versions "
                                     "4 to 6; a newer Blockpipe may read it",
                                     version);
}

static bool find_object_decoder(bp_cursor name, bool started, block_decoder *decoder)
{
    static const struct {
        const char *name;
        block_decoder decoder;
    } objects[] = {
        {"Trace", {BP_READER_BLOCK_HEADER, read_header}},
        {"EventBlock", {BP_READER_BLOCK_EVENTS, bp_reader_read_events}},
        {"StackBlock", {BP_READER_BLOCK_STACKS, bp_reader_read_stacks}},
        {"MetadataBlock", {BP_READER_BLOCK_METADATA, bp_reader_read_type_records}},
        {"SPBlock", {BP_READER_BLOCK_SEQUENCE_POINT, bp_reader_read_sequence_point}},
    };
    for (size_t index = 0; index < BP_COUNT_OF(objects); index++)
        if (text_is(name, objects[index].name)) {
            *decoder = objects[index].decoder;
            return started == (decoder->kind != BP_READER_BLOCK_HEADER);
        }
    return false;
}

static int frame_object_type(framing *frame)
{
    bp_reader *reader = frame->reader;
    if (!expect(frame, OBJECT_OPENING, SIZE_OF_TEXT(OBJECT_OPENING)))
        return bp_reader_damaged(reader, "no block begins here");
    uint32_t version = take_number(frame, 4);
    uint32_t lowest_reader_version = take_number(frame, 4);
    uint32_t name_size = take_number(frame, 4);
    if (name_size > LONGEST_OBJECT_NAME)
        return bp_reader_damaged(reader, "a block of unknown kind");
    bp_cursor name = take(frame, name_size);
    uint32_t closing = take_number(frame, 1);
    if (frame->rest.failed)
        return 0;
    if (closing != TAG_END_OF_OBJECT ||
        !find_object_decoder(name, reader->progress.started, &frame->decoder))
        return bp_reader_damaged(reader, "a block of unknown kind");
    if (!reader->progress.started && (version < 4 || lowest_reader_version > NEWEST_OBJECT_VERSION))
        return refuse_version(reader, version < 4 ? version : lowest_reader_version);
    return 0;
}

static int frame_object(framing *frame)
{
    bp_reader *reader = frame->reader;
    int status = frame_object_type(frame);
    if (status < 0 || frame->rest.failed)
        return status;
    uint32_t size = TRACE_BODY_BYTES;
    if (reader->progress.started) {
        size = take_number(frame, 4);
        if (size > BP_READER_MAX_BLOCK_BYTES)
            return bp_reader_damaged(reader, "a block claims more than the limit of 16 MiB");
        take(frame, (0 - (reader->progress.whole_bytes + framed_size(frame))) % 4);
    }
    frame->body = take(frame, size);
    if (take_number(frame, 1) != TAG_END_OF_OBJECT && !frame->rest.failed)
        return bp_reader_damaged(reader, "a block does not end where its size says");
    return 0;
}

static int frame_version_6_block(framing *frame)
{
    static const block_decoder decoders[] = {
        [KIND_END] = {BP_READER_BLOCK_END, NULL},
        [KIND_TRACE] = {BP_READER_BLOCK_HEADER, read_header},
        [KIND_EVENTS] = {BP_READER_BLOCK_EVENTS, bp_reader_read_events},
        [KIND_METADATA] = {BP_READER_BLOCK_METADATA, bp_reader_read_type_rows},
        [KIND_SEQUENCE_POINT] = {BP_READER_BLOCK_SEQUENCE_POINT, bp_reader_read_sequence_point},
        [KIND_STACKS] = {BP_READER_BLOCK_STACKS, bp_reader_read_stacks},
        [KIND_THREADS] = {BP_READER_BLOCK_OTHER, bp_reader_read_threads},
        [KIND_REMOVED_THREADS] = {BP_READER_BLOCK_OTHER, bp_reader_read_removed_threads},
    };
    frame->reader->record = frame->rest.next;
    uint32_t size = take_number(frame, 3);
    uint32_t kind = take_number(frame, 1);
    if (frame->rest.failed)
        return 0;
    if (frame->reader->progress.started == (kind == KIND_TRACE))
        return bp_reader_damaged(frame->reader,
                                 "the header must be the first block, and only that");
    if (kind == KIND_END && size != 0)
        return bp_reader_damaged(frame->reader, "the end marker is not empty");
    frame->decoder = kind < BP_COUNT_OF(decoders) ? decoders[kind]
                                                  : (block_decoder){BP_READER_BLOCK_OTHER, NULL};
    frame->body = take(frame, size);
    return 0;
}

static int frame_opening(framing *frame)
{
    bp_reader *reader = frame->reader;
    if (!may_come_next(frame, MAGIC, SIZE_OF_TEXT(MAGIC)))
        return reader->failure = bp_refuse_foreign_format(frame->rest, &reader->error);
    take(frame, SIZE_OF_TEXT(MAGIC));
    if (!may_come_next(frame, "\0\0\0\0", 4)) {
        reader->header.version = 4;
        if (!expect(frame, SERIALIZER, SIZE_OF_TEXT(SERIALIZER)))
            return bp_reader_damaged(reader, "the header is of no known version");
        return frame_object(frame);
    }
    take(frame, 4);
    reader->header.version = take_number(frame, 4);
    take(frame, 4); /* any minor version can be read */
    if (!frame->rest.failed && reader->header.version != 6)
        return refuse_version(reader, reader->header.version);
    return frame_version_6_block(frame);
}

static int frame_block(framing *frame)
{
    if (!frame->reader->progress.started)
        return frame_opening(frame);
    if (frame->reader->header.version == 6)
        return frame_version_6_block(frame);
    if (*frame->start != TAG_END_OF_STREAM)
        return frame_object(frame);
    take(frame, 1);
    frame->decoder.kind = BP_READER_BLOCK_END;
    return 0;
}

/* ---- Feeding ---- */

static int decode_block(bp_reader *reader, const framing *frame)
{
    int status = frame->decoder.read ? frame->decoder.read(reader, frame->body) : 0;
    if (status < 0)
        return status;
    bp_reader_block block = {frame->decoder.kind, reader->progress.whole_bytes,
                             bp_cursor_over(frame->start, framed_size(frame)), frame->body};
    reader->record = reader->block;
    reader->progress.ended = block.kind == BP_READER_BLOCK_END;
    if (reader->handlers.on_block)
        status = reader->handlers.on_block(reader->handlers.user, &block);
    if (status == 0)
        reader->progress.whole_bytes += block.whole.left;
    return status;
}

/* Decodes the block that the bytes begin with and steps over it, or else gives how many bytes it
 * would take to get further. */
static size_t try_block(bp_reader *reader, bp_cursor *bytes)
{
    framing frame = {.reader = reader, .start = bytes->next, .rest = *bytes};
    reader->block = reader->record = bytes->next;
    int status = frame_block(&frame);
    if (status == 0 && frame.rest.failed)
        return frame.wanted;
    if (status == 0)
        status = decode_block(reader, &frame);
    if (status < 0)
        bp_reader_fail(reader, status, "its content was refused");
    *bytes = frame.rest;
    return 0;
}

static void keep_partial(bp_reader *reader, bp_cursor *input, size_t wanted)
{
    size_t size = wanted < input->left ? wanted : input->left;
    bp_buffer_put(&reader->partial, bp_cursor_take(input, size), size);
    if (reader->partial.failed)
        reader->failure = bp_fail(&reader->error, -ENOMEM, "out of memory");
}

/* Takes no more of the input than the begun block needs, so that the rest is decoded in place. */
static void complete_partial(bp_reader *reader, bp_cursor *input)
{
    while (reader->partial.size > 0 && !reader->failure) {
        bp_cursor bytes = bp_cursor_over(reader->partial.bytes, reader->partial.size);
        size_t wanted = try_block(reader, &bytes);
        if (wanted == 0)
            bp_buffer_clear(&reader->partial);
        else if (input->left == 0)
            return;
        else
            keep_partial(reader, input, wanted - reader->partial.size);
    }
}

int bp_reader_feed(bp_reader *reader, const void *bytes, size_t size, bp_error *error)
{
    bp_cursor input = bp_cursor_over(bytes, size);
    reader->progress.bytes += size;
    complete_partial(reader, &input);
    while (input.left > 0 && !reader->failure && !reader->progress.ended)
        if (try_block(reader, &input) > 0)
            keep_partial(reader, &input, input.left);
    return reader->failure ? bp_fail(error, reader->failure, "%s", reader->error.message) : 0;
}

int bp_reader_refuse(bp_reader *reader, int code, const char *reason)
{
    return bp_reader_fail(reader, code, reason);
}

bp_reader_progress bp_reader_get_progress(const bp_reader *reader)
{
    return reader->progress;
}

bp_reader *bp_reader_create(const bp_reader_handlers *handlers)
{
    bp_reader *reader = bp_allocate(NULL, sizeof *reader);
    if (reader)
        reader->handlers = *handlers;
    return reader;
}

void bp_reader_destroy(bp_reader *reader)
{
    if (!reader)
        return;
    bp_reader_forget_types(reader);
    bp_reader_forget_stacks(reader);
    bp_reader_forget_threads(reader);
    bp_buffer_fini(&reader->partial);
    bp_free(NULL, reader);
}
