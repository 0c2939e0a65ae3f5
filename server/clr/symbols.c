#include "server/clr/symbols.h"

#include <zlib.h>

#include "base/text.h"
#include "server/clr/assembly.h"

#define MOST_UNPACKED_BYTES (256U << 20)
#define MOST_PATH_BYTES 4096
#define DEBUG_ID_BYTES 16
#define PDB_ID_BYTES 20

/* A PDB has only tables of its own, and these two come first. */
enum { TABLE_DOCUMENT = 0x30, TABLE_METHOD = 0x31 };

struct clr_symbols {
    bp_buffer bytes;
    bp_cursor blobs;
    bp_cursor documents, methods;               /* their rows */
    size_t blob_size, guid_size, document_size; /* of an index */
};

static size_t document_row_size(const clr_symbols *self)
{
    return 2 * self->blob_size + 2 * self->guid_size;
}

static size_t method_row_size(const clr_symbols *self)
{
    return self->document_size + self->blob_size;
}

static bool read_tables(clr_symbols *self, bp_cursor stream)
{
    bp_cursor_take(&stream, 6);
    uint8_t wide_heaps = (uint8_t)bp_cursor_u16(&stream);
    uint64_t present = bp_cursor_u64(&stream);
    bp_cursor_u64(&stream); /* which are sorted */
    uint32_t row_counts[64];
    for (unsigned table = 0; table < BP_COUNT_OF(row_counts); table++)
        row_counts[table] = (present >> table & 1) ? bp_cursor_u32(&stream) : 0;
    self->blob_size = wide_heaps & CLR_WIDE_BLOBS ? 4 : 2;
    self->guid_size = wide_heaps & CLR_WIDE_GUIDS ? 4 : 2;
    self->document_size = row_counts[TABLE_DOCUMENT] > UINT16_MAX ? 4 : 2;
    self->documents =
        bp_cursor_slice(&stream, row_counts[TABLE_DOCUMENT] * document_row_size(self));
    self->methods = bp_cursor_slice(&stream, row_counts[TABLE_METHOD] * method_row_size(self));
    return !stream.failed && present << (64 - TABLE_DOCUMENT) == 0;
}

/* An embedded PDB is "MPDB", its size, and its bytes under raw deflate. */
static void unpack(bp_cursor packed, bp_buffer *bytes)
{
    bp_cursor_u32(&packed);
    uint32_t size = bp_cursor_u32(&packed);
    z_stream stream = {.next_in = (Bytef *)packed.next, .avail_in = (uInt)packed.left};
    if (size == 0 || size > MOST_UNPACKED_BYTES || inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return;
    stream.next_out = bp_buffer_extend(bytes, size);
    stream.avail_out = size;
    if (inflate(&stream, Z_FINISH) != Z_STREAM_END || stream.avail_out > 0)
        bp_buffer_clear(bytes);
    inflateEnd(&stream);
}

clr_symbols *clr_symbols_create(bp_cursor file, const uint8_t debug_id[16])
{
    clr_symbols *self = bp_allocate(NULL, sizeof *self);
    clr_assembly assembly;
    if (clr_assembly_parse(file.next, file.left, &assembly, NULL) == 0)
        unpack(assembly.embedded_symbols, &self->bytes);
    else
        bp_buffer_put(&self->bytes, file.next, file.left);
    bp_cursor root = bp_cursor_over(self->bytes.bytes, self->bytes.size);
    bp_cursor identity = clr_metadata_stream(root, "#Pdb");
    self->blobs = clr_metadata_stream(root, "#Blob");
    if (identity.left >= PDB_ID_BYTES && memcmp(identity.next, debug_id, DEBUG_ID_BYTES) == 0 &&
        read_tables(self, clr_metadata_stream(root, "#~")))
        return self;
    clr_symbols_destroy(self);
    return NULL;
}

void clr_symbols_destroy(clr_symbols *symbols)
{
    if (!symbols)
        return;
    bp_buffer_fini(&symbols->bytes);
    bp_free(NULL, symbols);
}

static bp_cursor row_of(bp_cursor rows, uint32_t number, size_t size)
{
    if (number == 0)
        bp_cursor_fail(&rows);
    bp_cursor_take(&rows, (number - 1) * size);
    return bp_cursor_slice(&rows, size);
}

static bp_cursor blob_at(const clr_symbols *self, uint64_t offset)
{
    bp_cursor blob = self->blobs;
    bp_cursor_take(&blob, offset);
    return bp_cursor_slice(&blob, clr_compressed_read(&blob));
}

/* A path is stored as a separator and the blobs that it joins. */
static void put_document_path(const clr_symbols *self, uint32_t document, bp_buffer *path)
{
    bp_cursor row = row_of(self->documents, document, document_row_size(self));
    bp_cursor parts = blob_at(self, bp_cursor_number(&row, self->blob_size));
    uint8_t separator = bp_cursor_u8(&parts);
    while (parts.left > 0 && path->size < MOST_PATH_BYTES) {
        bp_cursor part = blob_at(self, clr_compressed_read(&parts));
        bp_utf8_put_repaired(path, part.next, part.left);
        if (parts.left > 0 && separator > 0 && separator < 0x80)
            bp_buffer_put_u8(path, separator);
    }
}

/* The sign is in the lowest bit, and the encoding's size gives the number's width. */
static int32_t read_signed(bp_cursor *cursor)
{
    size_t before = cursor->left;
    uint32_t rotated = clr_compressed_read(cursor);
    size_t size = before - cursor->left;
    int32_t lowest = size == 1 ? -(1 << 6) : size == 2 ? -(1 << 13) : -(1 << 28);
    return (int32_t)(rotated >> 1) + (rotated & 1 ? lowest : 0);
}

/* Steps over a point's place in the source, and gives its first line, or 0 if it is hidden. Each
 * line but a method's first is stored as the distance from `previous`. */
static uint32_t read_line(bp_cursor *records, uint32_t previous)
{
    uint32_t height = clr_compressed_read(records);
    if (clr_compressed_read(records) == 0 && height == 0)
        return 0;
    uint32_t line =
        previous ? previous + (uint32_t)read_signed(records) : clr_compressed_read(records);
    clr_compressed_read(records); /* its column */
    return line;
}

bool clr_symbols_read_method(const clr_symbols *symbols, uint32_t token,
                             clr_sequence_points *points, bp_buffer *path)
{
    bp_cursor row = row_of(symbols->methods, CLR_TOKEN_ROW(token), method_row_size(symbols));
    uint32_t document = (uint32_t)bp_cursor_number(&row, symbols->document_size);
    bp_cursor records = blob_at(symbols, bp_cursor_number(&row, symbols->blob_size));
    clr_compressed_read(&records); /* the signature of its locals */
    if (document == 0)
        document = clr_compressed_read(&records);
    points->count = 0;
    uint32_t own_document = 0, offset = 0, last_line = 0;
    while (records.left > 0) {
        uint32_t step = clr_compressed_read(&records);
        if (step == 0 && points->count > 0) {
            document = clr_compressed_read(&records);
            continue;
        }
        if (__builtin_add_overflow(offset, step, &offset))
            return false;
        uint32_t line = read_line(&records, last_line);
        last_line = line ? line : last_line;
        own_document = own_document || !line ? own_document : document;
        *bp_array_push(points) = (clr_sequence_point){offset, document == own_document ? line : 0};
    }
    bp_buffer_clear(path);
    put_document_path(symbols, own_document, path);
    return !records.failed && path->size > 0;
}
