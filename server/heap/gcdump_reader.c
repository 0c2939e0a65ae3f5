#include "server/heap/gcdump_reader.h"

#include <errno.h>

#include "base/text.h"
#include "server/heap/draft.h"

enum { CHUNK_BYTES = 1 << 20, LONGEST_TEXT = 1 << 24, NEWEST_DUMP_VERSION = 10 };
enum { NODE_SPACING = 16 }; /* of the addresses that stand for nodes' numbers */

/* Where dotnet-gcdump stops converting. */
#define NODE_LIMIT_OF_TOOL 10000000

typedef struct {
    uint32_t name;
    int32_t size;
    bool is_invented; /* a root, a group of roots, or the stand-in for what was never listed */
} type_entry;

typedef struct {
    FILE *stream;
    bool failed;
    heap_draft draft;
    BP_ARRAY(type_entry) types;
    bp_buffer offsets; /* an i32 for each node */
    bp_buffer blob;
    bp_buffer text;
    bp_buffer units;
} gcdump;

/* ---- The serializer's items ---- */

static uint64_t read_number(gcdump *file, size_t size)
{
    uint64_t value = 0;
    file->failed = file->failed || fread(&value, size, 1, file->stream) != 1;
    return value;
}

static size_t read_count(gcdump *file)
{
    int32_t count = (int32_t)read_number(file, 4);
    file->failed |= count < 0;
    return file->failed ? 0 : (size_t)count;
}

/* Memory is taken only as the bytes arrive. With no target they are skipped. */
static void read_bytes(gcdump *file, size_t size, bp_buffer *target)
{
    while (size > 0 && !file->failed) {
        size_t part = size < CHUNK_BYTES ? size : CHUNK_BYTES;
        bp_buffer_clear(&file->units);
        file->failed = fread(bp_buffer_extend(target ? target : &file->units, part), part, 1,
                             file->stream) != 1;
        size -= part;
    }
}

/* Each UTF-16 unit is encoded as UTF-8 by itself. */
static const char *read_text(gcdump *file)
{
    int32_t count = (int32_t)read_number(file, 4);
    file->failed |= count > LONGEST_TEXT;
    bp_buffer_clear(&file->units);
    for (; count > 0 && !file->failed; count--) {
        uint64_t unit = read_number(file, 1);
        int more = unit >= 0xE0 ? 2 : unit >= 0x80;
        for (unit &= more ? 0x3FU >> more : 0x7F; more > 0; more--)
            unit = unit << 6 | (read_number(file, 1) & 0x3F);
        bp_buffer_put_u16(&file->units, (uint16_t)unit);
    }
    bp_buffer_clear(&file->text);
    bp_utf8_put_utf16(&file->text, file->units.bytes, file->units.size / 2);
    return bp_buffer_text(&file->text);
}

/* Gives the oldest version that can read the object. */
static uint64_t read_opening(gcdump *file, const char *name)
{
    read_number(file, 3);
    read_number(file, 4);
    uint64_t oldest_reader = read_number(file, 4);
    file->failed |= strcmp(read_text(file), name) != 0;
    read_number(file, 1);
    return oldest_reader;
}

/* ---- The graph ---- */

/* dotnet-gcdump spells the compiler's "<>c" as it spells an array. */
static void restore_brackets(char *name)
{
    for (; (name = strstr(name, "[]")); name += 2)
        if (name[2] >= 'a' && name[2] <= 'z')
            memcpy(name, "<>", 2); /* NOLINT(bugprone-not-null-terminated-result) */
}

/* Large objects have types of their own, such as "System.String (Bytes > 1K)". */
static void read_types(gcdump *file)
{
    for (size_t count = read_count(file); count > 0 && !file->failed; count--) {
        char *name = (char *)read_text(file);
        restore_brackets(name);
        const char *suffix = strstr(name, " (Bytes > ");
        type_entry type = {.is_invented = name[0] == '[' || file->types.count == 0};
        type.name = bp_intern_add(&file->draft.graph->type_names, name,
                                  suffix ? (size_t)(suffix - name) : strlen(name), NULL);
        type.size = (int32_t)read_number(file, 4);
        *bp_array_push(&file->types) = type;
        read_text(file); /* its module */
    }
}

/* Signed, with seven bits to a byte and the highest first. */
static int64_t take_number(bp_cursor *blob)
{
    uint8_t byte = bp_cursor_u8(blob);
    int64_t value = (byte & 0x3F) - (byte & 0x40);
    for (int count = 1; byte & 0x80 && count < 6; count++) {
        byte = bp_cursor_u8(blob);
        value = value * 128 + (byte & 0x7F);
    }
    return value;
}

/* "[static var Shop.Cache.orders]" gives what is in the brackets. */
static uint32_t label_of_root(heap_graph *graph, const type_entry *type)
{
    const char *name = heap_type_name(graph, type->name);
    size_t size = strlen(name);
    bool has_brackets = size >= 2 && name[0] == '[' && name[size - 1] == ']';
    return bp_intern_add(&graph->label_names, name + has_brackets, has_brackets ? size - 2 : size,
                         NULL);
}

/* The children of an invented node are roots. `edges_left` keeps nodes from sharing their bytes. */
static bool add_node(gcdump *file, size_t node, size_t offset, size_t *edges_left)
{
    heap_draft *draft = &file->draft;
    bp_cursor blob = bp_cursor_over(file->blob.bytes, file->blob.size);
    bp_cursor_take(&blob, offset);
    uint64_t head = (uint64_t)take_number(&blob);
    if (head / 2 >= file->types.count)
        return false;
    const type_entry *type = &file->types.items[head / 2];
    int64_t size = head % 2 ? take_number(&blob) : type->size;
    uint64_t count = (uint64_t)take_number(&blob);
    if (count > *edges_left || !heap_draft_reserve(draft, 1, count))
        return false;
    *edges_left -= count;
    bool is_invented = type->is_invented && size <= 0;
    uint32_t label = is_invented ? label_of_root(draft->graph, type) : HEAP_NO_LABEL;
    if (!is_invented)
        heap_draft_add_node(draft, (node + 1) * NODE_SPACING, size > 0 ? (uint64_t)size : 0,
                            type->name, count);
    for (; count > 0; count--) {
        uint64_t target = (node + 1 + (uint64_t)take_number(&blob)) * NODE_SPACING;
        if (is_invented)
            *bp_array_push(&draft->links) = (heap_link){0, target, label};
        else
            heap_draft_add_edge(draft, target, HEAP_NO_LABEL);
    }
    return !blob.failed;
}

static void read_graph(gcdump *file)
{
    read_number(file, 8); /* the total of bytes */
    read_number(file, 4); /* the root */
    read_types(file);
    size_t count = read_count(file);
    read_bytes(file, count * sizeof(int32_t), &file->offsets);
    read_bytes(file, read_count(file), &file->blob);
    bp_cursor offsets = bp_cursor_over(file->offsets.bytes, file->offsets.size);
    size_t edges_left = file->blob.size;
    for (size_t node = 0; node < count && !file->failed; node++)
        file->failed = !add_node(file, node, bp_cursor_u32(&offsets), &edges_left);
    bp_buffer_fini(&file->offsets);
    bp_buffer_fini(&file->blob);
}

/* Whatever follows the graph only tells how far it can be trusted. */
static void read_remarks(gcdump *file)
{
    heap_graph *graph = file->draft.graph;
    size_t node_count = read_count(file);
    read_bytes(file, node_count * sizeof(uint64_t) + 4, NULL); /* addresses, and the word size */
    uint32_t bits = (uint32_t)read_number(file, 4);
    float count_multiplier = 0;
    memcpy(&count_multiplier, &bits, sizeof bits);
    if (!file->failed && count_multiplier > 1)
        heap_mark_incomplete(graph, "the tool that wrote it kept only a sample of the objects");
    read_number(file, 4); /* the size multiplier */
    bool has_plain_end = read_number(file, 2) == 0x0101;
    const char *log = has_plain_end ? read_text(file) : "";
    if (strncmp(log, GCDUMP_INCOMPLETE, strlen(GCDUMP_INCOMPLETE)) == 0)
        heap_mark_incomplete(graph, log + strlen(GCDUMP_INCOMPLETE));
    else if (node_count >= NODE_LIMIT_OF_TOOL && node_count < NODE_LIMIT_OF_TOOL / 100 * 101)
        heap_mark_incomplete(graph, "dotnet-gcdump stops at 10 million objects");
}

int heap_read_gcdump(FILE *stream, heap_graph **graph, bp_error *error)
{
    gcdump file = {stream, .draft.graph = heap_graph_create()};
    int status = 0;
    file.failed = strcmp(read_text(&file), GCDUMP_SIGNATURE) != 0;
    uint64_t version = read_opening(&file, "GCHeapDump");
    read_opening(&file, "Graphs.MemoryGraph");
    if (!file.failed && version > NEWEST_DUMP_VERSION)
        status = bp_fail(error, -ENOTSUP, "version %d of the .gcdump format is not supported",
                         (int)version);
    else
        read_graph(&file);
    if (file.failed)
        status = bp_fail(error, -EBADMSG, "the heap dump is %s; collect it again",
                         feof(stream) ? "cut short" : "damaged");
    if (status == 0) {
        read_remarks(&file);
        *graph = heap_draft_finish(&file.draft);
    }
    heap_draft_fini(&file.draft);
    bp_array_fini(&file.types);
    bp_buffer *buffers[] = {&file.offsets, &file.blob, &file.text, &file.units};
    for (size_t index = 0; index < BP_COUNT_OF(buffers); index++)
        bp_buffer_fini(buffers[index]);
    return status;
}
