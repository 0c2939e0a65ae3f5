#include "server/pgo/image_writer.h"

#include "base/hash.h"
#include "base/text.h"

#define LITERAL_TOKEN 0x70000000U
#define SORTED_TABLES UINT64_C(0x16003301FA00)
#define FAT_HEADER 0x3003
#define MAX_STACK 8

enum { SECTION_ADDRESS = 0x2000, SECTION_ALIGNMENT = 0x2000, FILE_ALIGNMENT = 0x200 };
enum { PE_OFFSET = 0x80, OPTIONAL_OFFSET = PE_OFFSET + 24, OPTIONAL_BYTES = 224, CLI_BYTES = 72 };

static size_t round_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static void pad(bp_buffer *buffer, size_t alignment)
{
    bp_buffer_put_zeros(buffer, round_up(buffer->size, alignment) - buffer->size);
}

static void heap_fini(pgo_heap *heap)
{
    bp_buffer_fini(&heap->bytes);
    bp_intern_fini(&heap->entries);
    bp_array_fini(&heap->offsets);
}

void pgo_image_fini(pgo_image *image)
{
    heap_fini(&image->strings);
    heap_fini(&image->blobs);
    heap_fini(&image->literals);
    for (size_t i = 0; i < CLR_TABLE_COUNT; i++)
        bp_intern_fini(&image->rows[i]);
    bp_buffer_fini(&image->bodies);
}

static uint32_t heap_add(pgo_heap *heap, const void *bytes, size_t size, bool with_length)
{
    bool added = false;
    uint32_t entry = bp_intern_add(&heap->entries, bytes, size, &added);
    if (added) {
        if (heap->bytes.size == 0)
            bp_buffer_put_u8(&heap->bytes, 0);
        *bp_array_push(&heap->offsets) = (uint32_t)heap->bytes.size;
        if (with_length)
            clr_compressed_put(&heap->bytes, (uint32_t)size);
        bp_buffer_put(&heap->bytes, bytes, size);
    }
    return heap->offsets.items[entry];
}

uint32_t pgo_image_add_string(pgo_image *image, const char *text)
{
    return text[0] == '\0' ? 0 : heap_add(&image->strings, text, strlen(text) + 1, false);
}

uint32_t pgo_image_add_blob(pgo_image *image, const void *bytes, size_t size)
{
    return heap_add(&image->blobs, bytes, size, true);
}

uint32_t pgo_image_add_literal(pgo_image *image, const char *text)
{
    bp_buffer units = {0};
    bp_utf16_put(&units, text);
    /* In place of the final zero unit, one byte says whether it is more than ASCII. */
    units.size -= 2;
    bp_buffer_put_u8(&units, units.size != 2 * strlen(text));
    uint32_t offset = heap_add(&image->literals, units.bytes, units.size, true);
    bp_buffer_fini(&units);
    return LITERAL_TOKEN | offset;
}

uint32_t pgo_image_add_row(pgo_image *image, clr_table table, pgo_row row)
{
    return CLR_TOKEN(table, bp_intern_add(&image->rows[table], &row, sizeof row, NULL) + 1);
}

uint32_t pgo_image_add_body(pgo_image *image, const bp_buffer *code)
{
    size_t offset = image->bodies.size;
    bp_buffer_put_u16(&image->bodies, FAT_HEADER);
    bp_buffer_put_u16(&image->bodies, MAX_STACK);
    bp_buffer_put_u32(&image->bodies, (uint32_t)code->size);
    bp_buffer_put_u32(&image->bodies, 0); /* no locals */
    bp_buffer_put(&image->bodies, code->bytes, code->size);
    pad(&image->bodies, 4);
    return (uint32_t)(SECTION_ADDRESS + CLI_BYTES + offset);
}

static void put_rows(bp_buffer *stream, const bp_intern *rows, const clr_table_layout *layout)
{
    for (uint32_t i = 0; i < rows->count; i++) {
        const pgo_row *row = bp_intern_key(rows, i, NULL);
        for (unsigned column = 0; column < layout->column_count; column++)
            bp_buffer_put(stream, &row->cells[column],
                          layout->offsets[column + 1] - layout->offsets[column]);
    }
}

static void put_tables(bp_buffer *stream, const pgo_image *image)
{
    clr_table_layout tables[CLR_TABLE_COUNT];
    uint64_t present = 0;
    for (unsigned table = 0; table < CLR_TABLE_COUNT; table++) {
        tables[table].row_count = image->rows[table].count;
        present |= (uint64_t)(image->rows[table].count > 0) << table;
    }
    uint8_t wide_heaps = (image->strings.bytes.size > UINT16_MAX ? CLR_WIDE_STRINGS : 0) |
                         (image->blobs.bytes.size > UINT16_MAX ? CLR_WIDE_BLOBS : 0);
    clr_tables_lay_out(tables, wide_heaps);
    bp_buffer_put(stream, (uint8_t[]){0, 0, 0, 0, 2, 0, wide_heaps, 1}, 8);
    bp_buffer_put_u64(stream, present);
    bp_buffer_put_u64(stream, SORTED_TABLES);
    for (unsigned table = 0; table < CLR_TABLE_COUNT; table++) {
        if (tables[table].row_count > 0)
            bp_buffer_put_u32(stream, tables[table].row_count);
    }
    for (unsigned table = 0; table < CLR_TABLE_COUNT; table++)
        put_rows(stream, &image->rows[table], &tables[table]);
}

static void put_metadata(bp_buffer *root, const pgo_image *image)
{
    bp_buffer tables = {0};
    put_tables(&tables, image);
    bp_buffer guids = {0};
    bp_buffer_put_u64(&guids, bp_fingerprint(0, tables.bytes, tables.size));
    bp_buffer_put_u64(&guids, bp_fingerprint(0, image->bodies.bytes, image->bodies.size));
    const char *const names[] = {"#~", "#Strings", "#US", "#GUID", "#Blob"};
    const bp_buffer *streams[] = {&tables, &image->strings.bytes, &image->literals.bytes, &guids,
                                  &image->blobs.bytes};
    size_t headers[BP_COUNT_OF(names)];

    static const char signature[] = "BSJB\1\0\1\0\0\0\0\0\14\0\0\0v4.0.30319\0\0\0";
    bp_buffer_put(root, signature, sizeof signature);
    bp_buffer_put_u16(root, BP_COUNT_OF(names));
    for (size_t i = 0; i < BP_COUNT_OF(names); i++) {
        headers[i] = root->size;
        bp_buffer_put_u32(root, 0);
        bp_buffer_put_u32(root, (uint32_t)round_up(streams[i]->size, 4));
        bp_buffer_put(root, names[i], strlen(names[i]) + 1);
        pad(root, 4);
    }
    for (size_t i = 0; i < BP_COUNT_OF(names); i++) {
        bp_buffer_patch_u32(root, headers[i], (uint32_t)root->size);
        bp_buffer_put(root, streams[i]->bytes, streams[i]->size);
        pad(root, 4);
    }
    bp_buffer_fini(&guids);
    bp_buffer_fini(&tables);
}

static void put_headers(bp_buffer *file, size_t section_size)
{
    enum { SECTION = OPTIONAL_OFFSET + OPTIONAL_BYTES };
    uint32_t raw_size = (uint32_t)round_up(section_size, FILE_ALIGNMENT);
    const struct {
        uint32_t offset;
        uint32_t value;
    } fields[] = {
        {0, 0x5A4D}, /* MZ */
        {0x3C, PE_OFFSET},
        {PE_OFFSET, 0x4550},                             /* PE */
        {PE_OFFSET + 4, 0x14C | 1 << 16},                /* any processor; one section */
        {PE_OFFSET + 20, OPTIONAL_BYTES | 0x2102 << 16}, /* a 32-bit library */
        {OPTIONAL_OFFSET, 0x10B},                        /* PE32 */
        {OPTIONAL_OFFSET + 4, raw_size},
        {OPTIONAL_OFFSET + 20, SECTION_ADDRESS},
        {OPTIONAL_OFFSET + 28, 0x400000}, /* the image's base */
        {OPTIONAL_OFFSET + 32, SECTION_ALIGNMENT},
        {OPTIONAL_OFFSET + 36, FILE_ALIGNMENT},
        {OPTIONAL_OFFSET + 40, 4}, /* the system's version */
        {OPTIONAL_OFFSET + 48, 4}, /* the subsystem's version */
        {OPTIONAL_OFFSET + 56,
         (uint32_t)round_up(SECTION_ADDRESS + section_size, SECTION_ALIGNMENT)},
        {OPTIONAL_OFFSET + 60, FILE_ALIGNMENT},    /* the size of the headers */
        {OPTIONAL_OFFSET + 68, 3 | 0x8540U << 16}, /* a console program, with the usual flags */
        {OPTIONAL_OFFSET + 72, 0x100000},          /* stack and heap, reserved and committed */
        {OPTIONAL_OFFSET + 76, 0x1000},
        {OPTIONAL_OFFSET + 80, 0x100000},
        {OPTIONAL_OFFSET + 84, 0x1000},
        {OPTIONAL_OFFSET + 92, 16}, /* directories, of which only the CLI header's is used */
        {OPTIONAL_OFFSET + 208, SECTION_ADDRESS},
        {OPTIONAL_OFFSET + 212, CLI_BYTES},
        {SECTION, 0x7865742E}, /* .text */
        {SECTION + 4, 't'},
        {SECTION + 8, (uint32_t)section_size},
        {SECTION + 12, SECTION_ADDRESS},
        {SECTION + 16, raw_size},
        {SECTION + 20, FILE_ALIGNMENT},
        {SECTION + 36, 0x60000020}, /* readable code */
    };
    bp_buffer_put_zeros(file, FILE_ALIGNMENT);
    for (size_t i = 0; i < BP_COUNT_OF(fields); i++)
        bp_buffer_patch_u32(file, fields[i].offset, fields[i].value);
}

bool pgo_image_write(const pgo_image *image, bp_buffer *file)
{
    bp_buffer metadata = {0};
    put_metadata(&metadata, image);
    put_headers(file, CLI_BYTES + image->bodies.size + metadata.size);
    const uint32_t cli_header[CLI_BYTES / 4] = {
        CLI_BYTES, 2 | 5 << 16 /* the version */,
        (uint32_t)(SECTION_ADDRESS + CLI_BYTES + image->bodies.size), (uint32_t)metadata.size,
        1 /* only IL */};
    bp_buffer_put(file, cli_header, sizeof cli_header);
    bp_buffer_put(file, image->bodies.bytes, image->bodies.size);
    bp_buffer_put(file, metadata.bytes, metadata.size);
    pad(file, FILE_ALIGNMENT);
    bp_buffer_fini(&metadata);

    bool fits = file->size <= INT32_MAX && image->literals.bytes.size <= CLR_MAX_ROW;
    for (unsigned table = 0; table < CLR_TABLE_COUNT; table++)
        fits = fits && image->rows[table].count <= CLR_MAX_ROW;
    return fits;
}
