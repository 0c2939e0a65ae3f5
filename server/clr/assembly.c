#include "server/clr/assembly.h"

#include <errno.h>

#define MAX_SECTIONS 96
#define SECTION_HEADER_BYTES 40
#define DEBUG_ENTRY_BYTES 28
#define DEBUG_TYPE_CODEVIEW 2
#define DEBUG_TYPE_EMBEDDED_PDB 17
#define PE32_PLUS_MAGIC 0x20B
#define HEAP_FLAG_EXTRA_DATA 0x40
#define PARAMETER_IS_STRUCT 0x8

enum { DIRECTORY_DEBUG = 6, DIRECTORY_CLI = 14 };

static bp_cursor skipped(bp_cursor cursor, size_t size)
{
    bp_cursor_take(&cursor, size);
    return cursor;
}

static bp_cursor part(bp_cursor cursor, size_t offset, size_t size)
{
    bp_cursor_take(&cursor, offset);
    return bp_cursor_slice(&cursor, size);
}

static uint32_t number_at(bp_cursor cursor, size_t offset, size_t size)
{
    bp_cursor_take(&cursor, offset);
    return (uint32_t)bp_cursor_number(&cursor, size);
}

static bool starts_with(bp_cursor cursor, const char *magic, size_t size)
{
    return cursor.left >= size && memcmp(cursor.next, magic, size) == 0;
}

static int fail_damaged(bp_error *error, const char *part_name)
{
    return bp_fail(error, -EBADMSG, "is damaged or cut short, in its %s; build or copy it again",
                   part_name);
}

static int fail_native(bp_error *error)
{
    return bp_fail(error, -ENOEXEC,
                   "is native code, not a .NET assembly; name the managed .dll that was profiled");
}

bp_cursor clr_assembly_at(const clr_assembly *assembly, uint32_t address)
{
    for (bp_cursor sections = assembly->sections; sections.left > 0;) {
        bp_cursor header = bp_cursor_slice(&sections, SECTION_HEADER_BYTES);
        uint32_t start = number_at(header, 12, 4);
        uint32_t size = number_at(header, 16, 4);
        if (address >= start && address - start < size)
            return skipped(part(assembly->image, number_at(header, 20, 4), size), address - start);
    }
    return (bp_cursor){.failed = true};
}

/* What the address and size at `offset` of `table` point to. */
static bp_cursor follow(const clr_assembly *assembly, bp_cursor table, size_t offset)
{
    bp_cursor start = clr_assembly_at(assembly, number_at(table, offset, 4));
    return part(start, 0, number_at(table, offset + 4, 4));
}

static int read_headers(clr_assembly *assembly, bp_cursor *directories, bp_error *error)
{
    if (starts_with(assembly->image, "\177ELF", 4))
        return fail_native(error);
    if (!starts_with(assembly->image, "MZ", 2))
        return bp_fail(error, -ENOEXEC, "is not a .NET assembly; name the .dll that was profiled");
    bp_cursor headers = skipped(assembly->image, number_at(assembly->image, 0x3C, 4));
    uint32_t section_count = number_at(headers, 6, 2);
    uint32_t optional_size = number_at(headers, 20, 2);
    bp_cursor optional = part(headers, 24, optional_size);
    assembly->sections = part(headers, 24 + optional_size, section_count * SECTION_HEADER_BYTES);
    *directories = skipped(optional, number_at(optional, 0, 2) == PE32_PLUS_MAGIC ? 112 : 96);
    if (!starts_with(headers, "PE\0\0", 4) || section_count > MAX_SECTIONS ||
        assembly->sections.failed || directories->failed)
        return fail_damaged(error, "headers");
    return number_at(*directories, DIRECTORY_CLI * 8, 4) == 0 ? fail_native(error) : 0;
}

static void read_debug_directory(clr_assembly *assembly, bp_cursor entries)
{
    while (entries.left >= DEBUG_ENTRY_BYTES) {
        bp_cursor entry = bp_cursor_slice(&entries, DEBUG_ENTRY_BYTES);
        bp_cursor record =
            part(assembly->image, number_at(entry, 24, 4), 4 + sizeof assembly->debug_id);
        /* A precompiled image lists its native symbols first, and the managed PDB last. */
        if (number_at(entry, 12, 4) == DEBUG_TYPE_CODEVIEW && starts_with(record, "RSDS", 4))
            memcpy(assembly->debug_id, record.next + 4, sizeof assembly->debug_id);
        if (number_at(entry, 12, 4) == DEBUG_TYPE_EMBEDDED_PDB)
            assembly->embedded_symbols =
                part(assembly->image, number_at(entry, 24, 4), number_at(entry, 16, 4));
    }
}

bp_cursor clr_metadata_stream(bp_cursor root, const char *name)
{
    bp_cursor headers = skipped(skipped(root, 18), number_at(root, 12, 4));
    for (unsigned left = bp_cursor_u16(&headers); left > 0 && headers.left > 0; left--) {
        uint32_t offset = bp_cursor_u32(&headers);
        uint32_t size = bp_cursor_u32(&headers);
        if (starts_with(headers, name, strlen(name) + 1))
            return part(root, offset, size);
        while (bp_cursor_u32(&headers) >> 24 != 0)
            continue; /* a name ends in padding of zeros */
    }
    return (bp_cursor){.failed = true};
}

static bool read_tables(clr_assembly *assembly, bp_cursor stream)
{
    bp_cursor_take(&stream, 6);
    uint8_t heap_flags = (uint8_t)bp_cursor_u16(&stream);
    uint64_t present = bp_cursor_u64(&stream);
    bp_cursor_u64(&stream); /* which are sorted */
    for (unsigned table = 0; table < CLR_TABLE_COUNT; table++)
        assembly->tables[table].row_count = (present >> table & 1) ? bp_cursor_u32(&stream) : 0;
    if (heap_flags & HEAP_FLAG_EXTRA_DATA)
        bp_cursor_u32(&stream);
    clr_tables_lay_out(assembly->tables, heap_flags);
    for (unsigned table = 0; table < CLR_TABLE_COUNT; table++) {
        const clr_table_layout *layout = &assembly->tables[table];
        if (layout->row_count > (layout->column_count > 0 ? CLR_MAX_ROW : 0))
            return false;
        size_t row_size = layout->offsets[layout->column_count];
        assembly->rows[table] = bp_cursor_take(&stream, row_size * layout->row_count);
    }
    return !stream.failed && present >> CLR_TABLE_COUNT == 0;
}

int clr_assembly_parse(const void *bytes, size_t size, clr_assembly *assembly, bp_error *error)
{
    *assembly = (clr_assembly){.image = bp_cursor_over(bytes, size)};
    bp_cursor directories = {0};
    int result = read_headers(assembly, &directories, error);
    if (result < 0)
        return result;
    bp_cursor root = follow(assembly, follow(assembly, directories, DIRECTORY_CLI * 8), 8);
    if (!starts_with(root, "BSJB", 4))
        return fail_damaged(error, "metadata");
    assembly->strings = clr_metadata_stream(root, "#Strings");
    assembly->blobs = clr_metadata_stream(root, "#Blob");
    if (!clr_metadata_stream(root, "#-").failed)
        return bp_fail(error, -ENOTSUP,
                       "has the metadata of edit-and-continue or of an obfuscator; use a "
                       "compiler's own output");
    if (!read_tables(assembly, clr_metadata_stream(root, "#~")))
        return fail_damaged(error, "metadata tables");
    assembly->name =
        clr_assembly_string(assembly, CLR_TOKEN(CLR_TABLE_ASSEMBLY, 1), CLR_ASSEMBLY_NAME);
    if (!assembly->name || assembly->name[0] == '\0')
        return fail_damaged(error, "manifest");
    read_debug_directory(assembly, follow(assembly, directories, DIRECTORY_DEBUG * 8));
    return 0;
}

bool clr_assembly_has_row(const clr_assembly *assembly, uint32_t token)
{
    return CLR_TOKEN_TABLE(token) < CLR_TABLE_COUNT && CLR_TOKEN_ROW(token) > 0 &&
           CLR_TOKEN_ROW(token) <= assembly->tables[CLR_TOKEN_TABLE(token)].row_count;
}

uint32_t clr_assembly_cell(const clr_assembly *assembly, uint32_t token, unsigned column)
{
    if (!clr_assembly_has_row(assembly, token))
        return 0;
    const clr_table_layout *layout = &assembly->tables[CLR_TOKEN_TABLE(token)];
    if (column >= layout->column_count)
        return 0;
    size_t row_size = layout->offsets[layout->column_count];
    const uint8_t *row =
        assembly->rows[CLR_TOKEN_TABLE(token)] + (CLR_TOKEN_ROW(token) - 1) * row_size;
    return number_at(bp_cursor_over(row, row_size), layout->offsets[column],
                     layout->offsets[column + 1] - layout->offsets[column]);
}

const char *clr_assembly_string(const clr_assembly *assembly, uint32_t token, unsigned column)
{
    bp_cursor text = skipped(assembly->strings, clr_assembly_cell(assembly, token, column));
    size_t most = text.left < CLR_MAX_NAME_BYTES ? text.left : CLR_MAX_NAME_BYTES;
    if (!clr_assembly_has_row(assembly, token) || most == 0 || !memchr(text.next, 0, most))
        return NULL;
    return (const char *)text.next;
}

bp_cursor clr_assembly_blob(const clr_assembly *assembly, uint32_t token, unsigned column)
{
    bp_cursor blob = skipped(assembly->blobs, clr_assembly_cell(assembly, token, column));
    return bp_cursor_slice(&blob, clr_compressed_read(&blob));
}

/* The token of the first row whose sorted column is at least `value`; it may be past the end. */
static uint32_t first_not_below(const clr_assembly *assembly, clr_table table, unsigned column,
                                uint32_t value)
{
    uint32_t low = 1;
    uint32_t high = assembly->tables[table].row_count + 1;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (clr_assembly_cell(assembly, CLR_TOKEN(table, middle), column) < value)
            low = middle + 1;
        else
            high = middle;
    }
    return CLR_TOKEN(table, 0) + low;
}

uint32_t clr_assembly_method_owner(const clr_assembly *assembly, uint32_t method)
{
    uint32_t after =
        first_not_below(assembly, CLR_TABLE_TYPE_DEF, CLR_TYPE_METHODS, CLR_TOKEN_ROW(method) + 1);
    return clr_assembly_has_row(assembly, after - 1) ? after - 1 : 0;
}

uint32_t clr_assembly_enclosing_type(const clr_assembly *assembly, uint32_t type)
{
    uint32_t row = CLR_TOKEN_ROW(type);
    uint32_t nesting = first_not_below(assembly, CLR_TABLE_NESTED_CLASS, CLR_NESTED_TYPE, row);
    if (clr_assembly_cell(assembly, nesting, CLR_NESTED_TYPE) != row)
        return 0;
    uint32_t enclosing = clr_assembly_cell(assembly, nesting, CLR_NESTED_ENCLOSING);
    return CLR_TOKEN(CLR_TABLE_TYPE_DEF, CLR_TOKEN_ROW(enclosing));
}

clr_generic_parameters clr_assembly_generic_parameters(const clr_assembly *assembly, uint32_t token)
{
    clr_generic_parameters parameters = {0};
    uint32_t owner = clr_coded_from_token(CLR_CODED_OWNER, token);
    uint32_t row = first_not_below(assembly, CLR_TABLE_GENERIC_PARAM, CLR_PARAMETER_OWNER, owner);
    for (; owner != 0 && parameters.count < UINT16_MAX &&
           clr_assembly_cell(assembly, row, CLR_PARAMETER_OWNER) == owner;
         row++) {
        parameters.count++;
        if (clr_assembly_cell(assembly, row, CLR_PARAMETER_FLAGS) & PARAMETER_IS_STRUCT)
            parameters.needs_struct = true;
    }
    return parameters;
}

const char *clr_assembly_generic_parameter_name(const clr_assembly *assembly, uint32_t token,
                                                uint32_t number)
{
    if (number >= clr_assembly_generic_parameters(assembly, token).count)
        return NULL;
    uint32_t owner = clr_coded_from_token(CLR_CODED_OWNER, token);
    uint32_t first = first_not_below(assembly, CLR_TABLE_GENERIC_PARAM, CLR_PARAMETER_OWNER, owner);
    return clr_assembly_string(assembly, first + number, CLR_PARAMETER_NAME);
}
