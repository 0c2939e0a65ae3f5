#include "server/live/rotation.h"

#include <errno.h>

#include "base/array.h"
#include "schema/event_writer.h"
#include "schema/runtime_decode.h"
#include "server/live/block_copy.h"
#include "server/live/request.h"

#define REPLAY_THREAD 0x7FFFFFFDU
#define REPLAY_TYPE_IDS 2000000

/* A type's note is its bp_decoded_kind, or this plus an index into `types`. */
#define NOTE_CARRIED 256

struct live_rotation {
    bp_reader *reader;
    bp_reader_header header;
    bp_writer writer;
    /* Lists of items, each a u32 tag, a u32 size and the bytes. */
    bp_buffer metadata_blocks;
    bp_buffer stack_blocks; /* since the last sequence point */
    bp_buffer descriptions; /* tagged with their type's note */
    BP_ARRAY(bp_writer_type *) types;
    bp_buffer record;      /* its pieces so far */
    bp_map last_sequences; /* by capture thread */
    uint64_t last_ticks;
    uint64_t last_sample_ticks; /* 0 if the current file has no sample */
};

static void keep(bp_buffer *list, uint64_t tag, const void *bytes, size_t size)
{
    bp_buffer_put_u32(list, (uint32_t)tag);
    bp_buffer_put_u32(list, (uint32_t)size);
    bp_buffer_put(list, bytes, size);
}

static bp_cursor next_item(bp_cursor *list, uint32_t *tag)
{
    *tag = bp_cursor_u32(list);
    return bp_cursor_slice(list, bp_cursor_u32(list));
}

static int on_header(void *user, const bp_reader_header *header)
{
    live_rotation *rotation = user;
    if (header->version != 4)
        return bp_reader_refuse(rotation->reader, -ENOTSUP,
                                "only NetTrace 4 and 5 can be rotated; leave --rotate out");
    rotation->header = *header;
    rotation->last_ticks = header->start_ticks;
    live_copy_header(&rotation->writer, header, header->start_ticks, REPLAY_TYPE_IDS);
    return 0;
}

static bool describes_code(bp_decoded_kind kind)
{
    return kind == BP_DECODED_METHOD || kind == BP_DECODED_METHOD_UNLOAD ||
           kind == BP_DECODED_MODULE || kind == BP_DECODED_PGO_TYPES ||
           kind == BP_DECODED_PGO_METHOD_DETAILS;
}

static void carry_type(live_rotation *rotation, bp_reader_type *type, bp_writer_type copy)
{
    copy.event_id = type->event_id;
    copy.keywords = type->keywords;
    copy.version = type->version;
    copy.level = type->level;
    type->note = NOTE_CARRIED + rotation->types.count;
    *bp_array_push(&rotation->types) = bp_copy(NULL, &copy, sizeof copy);
}

static int on_type(void *user, bp_reader_type *type)
{
    static const bp_writer_field fields[] = {{"CommandLine", BP_WRITER_TEXT},
                                             {"OSInformation", BP_WRITER_TEXT},
                                             {"ArchInformation", BP_WRITER_TEXT}};
    static const bp_writer_type process_info = {.provider = "Microsoft-DotNETCore-EventPipe",
                                                .name = "ProcessInfo",
                                                .fields = fields,
                                                .field_count = BP_COUNT_OF(fields)};
    bp_decoded_kind kind = bp_decode_kind(type);
    type->note = kind;
    if (describes_code(kind) && !bp_decode_is_rundown(type))
        carry_type(user, type, (bp_writer_type){.provider = LIVE_RUNTIME_PROVIDER});
    else if (kind == BP_DECODED_PROCESS_INFO)
        carry_type(user, type, process_info);
    return 0;
}

/* What a record describes holds for later files too; what it measures does not. */
static void keep_descriptions(live_rotation *rotation, const Bp__Record *record)
{
    Bp__Record lasting = *record;
    Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
    if (record->snapshot) {
        snapshot.n_instances = record->snapshot->n_instances;
        snapshot.instances = record->snapshot->instances;
        snapshot.n_approximate_functions = record->snapshot->n_approximate_functions;
        snapshot.approximate_functions = record->snapshot->approximate_functions;
    }
    lasting.snapshot = snapshot.n_instances + snapshot.n_approximate_functions ? &snapshot : NULL;
    lasting.n_frames = 0;
    lasting.end = NULL;
    bp_buffer packed = {0};
    bp_record_pack(&packed, &lasting);
    if (packed.size > 0)
        keep(&rotation->descriptions, BP_DECODED_RECORD, packed.bytes, packed.size);
    bp_buffer_fini(&packed);
}

static int read_piece(live_rotation *rotation, bp_cursor payload, bool is_last)
{
    bp_cursor piece = bp_cursor_slice(&payload, bp_cursor_u16(&payload));
    bp_buffer_put(&rotation->record, piece.next, piece.left);
    if (!is_last)
        return 0;
    Bp__Record *record = bp__record__unpack(NULL, rotation->record.size, rotation->record.bytes);
    bp_buffer_clear(&rotation->record);
    if (!record)
        return bp_reader_refuse(rotation->reader, -EBADMSG, "a record is malformed");
    keep_descriptions(rotation, record);
    bp__record__free_unpacked(record, NULL);
    return 0;
}

static int on_event(void *user, const bp_reader_event *event)
{
    live_rotation *rotation = user;
    uint64_t note = event->type->note;
    *bp_map_insert(&rotation->last_sequences, event->capture_thread) = event->sequence;
    if (event->ticks > rotation->last_ticks)
        rotation->last_ticks = event->ticks;
    if (note == BP_DECODED_SAMPLE && event->ticks > rotation->last_sample_ticks)
        rotation->last_sample_ticks = event->ticks;
    if (note >= NOTE_CARRIED)
        keep(&rotation->descriptions, note, event->payload.next, event->payload.left);
    if (note == BP_DECODED_RECORD || note == BP_DECODED_RECORD_PIECE)
        return read_piece(rotation, event->payload, note == BP_DECODED_RECORD);
    return 0;
}

static void read_sequence_point(live_rotation *rotation, bp_cursor body)
{
    bp_buffer_clear(&rotation->stack_blocks);
    bp_cursor_u64(&body);
    for (uint32_t count = bp_cursor_u32(&body); count > 0 && !body.failed; count--) {
        uint64_t thread = bp_cursor_u64(&body);
        *bp_map_insert(&rotation->last_sequences, thread) = bp_cursor_u32(&body);
    }
}

static int on_block(void *user, const bp_reader_block *block)
{
    live_rotation *rotation = user;
    if (block->kind == BP_READER_BLOCK_METADATA)
        keep(&rotation->metadata_blocks, block->kind, block->body.next, block->body.left);
    else if (block->kind == BP_READER_BLOCK_STACKS)
        keep(&rotation->stack_blocks, block->kind, block->body.next, block->body.left);
    else if (block->kind == BP_READER_BLOCK_SEQUENCE_POINT)
        read_sequence_point(rotation, block->body);
    if (block->kind != BP_READER_BLOCK_HEADER)
        live_copy_block(&rotation->writer, block->kind, block->body);
    if (rotation->metadata_blocks.size + rotation->stack_blocks.size + rotation->descriptions.size +
            rotation->record.size >
        LIVE_MAX_CARRIED_BYTES)
        return bp_reader_refuse(rotation->reader, -E2BIG,
                                "the names that each rotated file repeats pass 256 MiB");
    return 0;
}

live_rotation *live_rotation_create(void)
{
    live_rotation *rotation = bp_allocate(NULL, sizeof *rotation);
    rotation->reader = bp_reader_create(
        &(bp_reader_handlers){on_header, on_type, on_event, NULL, on_block, rotation});
    return rotation;
}

void live_rotation_destroy(live_rotation *rotation)
{
    if (!rotation)
        return;
    bp_reader_destroy(rotation->reader);
    bp_writer_fini(&rotation->writer);
    bp_buffer_fini(&rotation->metadata_blocks);
    bp_buffer_fini(&rotation->stack_blocks);
    bp_buffer_fini(&rotation->descriptions);
    bp_buffer_fini(&rotation->record);
    bp_map_fini(&rotation->last_sequences);
    for (size_t index = 0; index < rotation->types.count; index++)
        bp_free(NULL, rotation->types.items[index]);
    bp_array_fini(&rotation->types);
    bp_free(NULL, rotation);
}

int live_rotation_feed(live_rotation *rotation, const void *bytes, size_t size, bp_error *error)
{
    return bp_reader_feed(rotation->reader, bytes, size, error);
}

bp_buffer *live_rotation_output(live_rotation *rotation)
{
    return &rotation->writer.output;
}

bool live_rotation_end_file(live_rotation *rotation)
{
    bp_reader_progress progress = bp_reader_get_progress(rotation->reader);
    if (!progress.started || progress.ended || rotation->record.size > 0)
        return false;
    live_copy_block(&rotation->writer, BP_READER_BLOCK_END, (bp_cursor){0});
    return true;
}

/* A loss that spans the cut then shows in the new file. */
static void replay_sequences(live_rotation *rotation)
{
    size_t position = 0;
    for (const bp_map_entry *entry; (entry = bp_map_next(&rotation->last_sequences, &position));)
        bp_writer_lose(&rotation->writer, entry->key, (uint32_t)entry->value);
}

static void replay_descriptions(live_rotation *rotation, uint64_t ticks)
{
    bp_writer *writer = &rotation->writer;
    bp_cursor list = bp_cursor_over(rotation->descriptions.bytes, rotation->descriptions.size);
    while (list.left > 0) {
        uint32_t note = 0;
        bp_cursor item = next_item(&list, &note);
        if (note == BP_DECODED_RECORD) {
            bp_write_packed_record(writer, ticks,
                                   &(bp_buffer){.bytes = (uint8_t *)item.next, .size = item.left});
            continue;
        }
        bp_buffer_put(bp_writer_begin_payload(writer), item.next, item.left);
        bp_writer_put_payload(writer, rotation->types.items[note - NOTE_CARRIED], REPLAY_THREAD,
                              ticks);
    }
}

static void replay_blocks(live_rotation *rotation, const bp_buffer *blocks)
{
    for (bp_cursor list = bp_cursor_over(blocks->bytes, blocks->size); list.left > 0;) {
        uint32_t kind = 0;
        bp_cursor body = next_item(&list, &kind);
        live_copy_block(&rotation->writer, (bp_reader_block_kind)kind, body);
    }
}

/* Tools ignore samples that are not later than the start, and samples lag behind other events. */
void live_rotation_begin_file(live_rotation *rotation)
{
    uint64_t start = rotation->last_sample_ticks > rotation->header.start_ticks
                         ? rotation->last_sample_ticks
                         : rotation->last_ticks;
    rotation->last_sample_ticks = 0;
    bp_writer_fini(&rotation->writer);
    live_copy_header(&rotation->writer, &rotation->header, start, REPLAY_TYPE_IDS);
    rotation->writer.own_thread = REPLAY_THREAD;
    replay_descriptions(rotation, start + 1);
    replay_sequences(rotation);
    bp_writer_sequence_point(&rotation->writer); /* which also frees our stack ids */
    replay_blocks(rotation, &rotation->metadata_blocks);
    replay_blocks(rotation, &rotation->stack_blocks);
}
