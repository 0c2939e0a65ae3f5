/* The .gcdump format, for dotnet-gcdump, PerfView and Visual Studio. It has no field names. The
 * objects keep their numbers; after them come a node for each kind of root, and the root. */
#include <errno.h>
#include <time.h>

#include "base/text.h"
#include "server/export/writers.h"
#include "server/heap/gcdump_reader.h"

enum { FULL_BYTES = 1 << 16, INVENTED_ADDRESS_SPACING = 16 };

#define ONE_AS_FLOAT 0x3F800000U
#define TICKS_AT_UNIX_EPOCH UINT64_C(621355968000000000)
#define TICKS_PER_SECOND 10000000

typedef struct {
    const heap_graph *graph;
    FILE *stream;
    bp_buffer out;
    uint64_t flushed_bytes;
    bp_buffer blob;
    heap_numbers offsets;     /* in the blob, by node */
    heap_numbers root_labels; /* the distinct ones */
    uint32_t *default_sizes;  /* by type, from 1; 0 while it has no object */
    uint64_t total_bytes;
} dump;

static void flush(dump *self, size_t least)
{
    if (self->out.size < least)
        return;
    self->flushed_bytes += fwrite(self->out.bytes, 1, self->out.size, self->stream);
    bp_buffer_clear(&self->out);
}

/* ---- The serializer's items ---- */

/* Each UTF-16 unit is encoded as UTF-8 by itself. */
static void put_text(bp_buffer *out, const char *text)
{
    bp_buffer wide = {0};
    bp_utf16_put(&wide, text);
    bp_cursor units = bp_cursor_over(wide.bytes, wide.size - sizeof(uint16_t));
    bp_buffer_put_u32(out, (uint32_t)(units.left / sizeof(uint16_t)));
    while (units.left > 0) {
        unsigned unit = bp_cursor_u16(&units);
        unsigned more = unit >= 0x800 ? 2 : unit >= 0x80;
        bp_buffer_put_u8(out, (uint8_t)((more == 2 ? 0xE0 : more * 0xC0) | unit >> 6 * more));
        while (more-- > 0)
            bp_buffer_put_u8(out, 0x80 | (unit >> 6 * more & 0x3F));
    }
    bp_buffer_fini(&wide);
}

static void put_opening(bp_buffer *out, const char *name, uint32_t version, uint32_t oldest_reader)
{
    bp_buffer_put(out, "\4\4\1", 3);
    bp_buffer_put_u32(out, version);
    bp_buffer_put_u32(out, oldest_reader);
    put_text(out, name);
    bp_buffer_put_u8(out, 6);
}

/* ---- Nodes ---- */

/* Signed, with seven bits to a byte and the highest first. */
static void put_number(bp_buffer *blob, int64_t value)
{
    int shift = 0;
    while (value < -(INT64_C(64) << shift) || value >= INT64_C(64) << shift)
        shift += 7;
    for (; shift >= 0; shift -= 7)
        bp_buffer_put_u8(blob, (uint8_t)(((uint64_t)value >> shift & 0x7F) | (shift ? 0x80 : 0)));
}

/* Gives its number. The file's type 0 is the undefined one. */
static int64_t begin_node(dump *self, uint32_t type, int64_t size_if_unusual, size_t edge_count)
{
    *bp_array_push(&self->offsets) = (uint32_t)self->blob.size;
    put_number(&self->blob, 2 * ((int64_t)type + 1) + (size_if_unusual >= 0));
    if (size_if_unusual >= 0)
        put_number(&self->blob, size_if_unusual);
    put_number(&self->blob, (int64_t)edge_count);
    return (int64_t)self->offsets.count - 1;
}

/* False if it is too large. */
static bool add_object(dump *self, uint32_t node)
{
    const heap_graph *graph = self->graph;
    uint64_t size = heap_size(graph, node);
    uint32_t type = graph->types.items[node];
    if (self->default_sizes[type] == 0)
        self->default_sizes[type] = (uint32_t)size + 1;
    self->total_bytes += size;
    begin_node(self, type, size + 1 == self->default_sizes[type] ? -1 : (int64_t)size,
               heap_edge_count(graph, node));
    const uint32_t *first = &graph->first_edges.items[node];
    for (uint32_t edge = first[0]; edge < first[1]; edge++)
        put_number(&self->blob, (int64_t)graph->targets.items[edge] - node);
    return size <= INT32_MAX && self->blob.size <= INT32_MAX;
}

typedef struct {
    uint32_t label, target;
} root;

static int compare_roots(const void *left, const void *right)
{
    const root *first = left, *second = right;
    return first->label != second->label ? BP_COMPARE(first->label, second->label)
                                         : BP_COMPARE(first->target, second->target);
}

static void add_roots(dump *self)
{
    const heap_graph *graph = self->graph;
    BP_ARRAY(root) roots = {0};
    for (uint32_t edge = graph->first_edges.items[graph->root]; edge < graph->targets.count; edge++)
        *bp_array_push(&roots) = (root){heap_label(graph, edge), graph->targets.items[edge]};
    bp_array_sort(&roots, compare_roots);
    for (size_t first = 0, end = 0; first < roots.count;) {
        while (end < roots.count && roots.items[end].label == roots.items[first].label)
            end++;
        int64_t node = begin_node(self, graph->type_names.count + (uint32_t)self->root_labels.count,
                                  -1, end - first);
        *bp_array_push(&self->root_labels) = roots.items[first].label;
        for (; first < end; first++)
            put_number(&self->blob, roots.items[first].target - node);
    }
    bp_array_fini(&roots);
    size_t count = self->root_labels.count;
    begin_node(self, graph->type_names.count + (uint32_t)count, -1, count);
    for (size_t distance = count; distance > 0; distance--)
        put_number(&self->blob, -(int64_t)distance);
}

/* ---- The file ---- */

static void put_type(dump *self, const char *name, uint32_t size)
{
    put_text(&self->out, name);
    bp_buffer_put_u32(&self->out, size);
    bp_buffer_put_u32(&self->out, UINT32_MAX); /* no module */
    flush(self, FULL_BYTES);
}

static void put_types(dump *self)
{
    const heap_graph *graph = self->graph;
    bp_buffer_put_u32(&self->out, graph->type_names.count + (uint32_t)self->root_labels.count + 2);
    put_type(self, "UNDEFINED", 0);
    for (uint32_t type = 0; type < graph->type_names.count; type++)
        put_type(self, heap_type_name(graph, type),
                 self->default_sizes[type] - (self->default_sizes[type] > 0));
    bp_buffer name = {0};
    for (size_t index = 0; index < self->root_labels.count; index++) {
        bp_buffer_clear(&name);
        bp_buffer_printf(&name, "[%s]", heap_label_name(graph, self->root_labels.items[index]));
        put_type(self, bp_buffer_text(&name), 0);
    }
    bp_buffer_fini(&name);
    put_type(self, "[.NET Roots]", 0);
}

static void put_list(dump *self, const void *items, size_t count, size_t item_size)
{
    bp_buffer_put_u32(&self->out, (uint32_t)count);
    flush(self, 1);
    self->flushed_bytes += fwrite(items, 1, count * item_size, self->stream);
}

static void put_graph(dump *self)
{
    uint32_t count = (uint32_t)self->offsets.count;
    put_opening(&self->out, "Graphs.MemoryGraph", 1, 0);
    bp_buffer_put_u64(&self->out, self->total_bytes);
    bp_buffer_put_u32(&self->out, count - 1);
    put_types(self);
    put_list(self, self->offsets.items, count, sizeof(uint32_t));
    put_list(self, self->blob.bytes, self->blob.size, 1);
    bp_buffer_put_u32(&self->out, count);
    for (uint64_t node = 0; node < count; node++) {
        bp_buffer_put_u64(&self->out,
                          node < self->graph->root ? (node + 1) * INVENTED_ADDRESS_SPACING : 0);
        flush(self, FULL_BYTES);
    }
    bp_buffer_put(&self->out, "\10\1\6", 3); /* it has 64-bit pointers, and ends */
}

static void put_remarks(dump *self)
{
    bp_buffer *out = &self->out;
    bp_buffer log = {0};
    if (self->graph->incomplete)
        bp_buffer_printf(&log, GCDUMP_INCOMPLETE "%s", self->graph->incomplete);
    bp_buffer_put_u8(out, 1);
    bp_buffer_put_u32(out, ONE_AS_FLOAT); /* it is no sample: of counts, or of sizes */
    bp_buffer_put_u32(out, ONE_AS_FLOAT);
    bp_buffer_put(out, "\1\1", 2); /* no more is known of the heap */
    put_text(out, bp_buffer_text(&log));
    bp_buffer_put_u64(out, TICKS_AT_UNIX_EPOCH + (uint64_t)time(NULL) * TICKS_PER_SECOND);
    bp_buffer_put_zeros(out, 4 + 4 + 4 + 8 + 8 + 4); /* the machine, the process, multipliers */
    bp_buffer_put(out, "\6\6", 2);
    uint32_t position = (uint32_t)(self->flushed_bytes + out->size);
    bp_buffer_put_u32(out, 0); /* an empty table of forward references, and where it is */
    bp_buffer_put_u32(out, position);
    bp_buffer_put_u32(out, position + 4);
    bp_buffer_fini(&log);
}

int export_gcdump(const heap_graph *graph, FILE *stream, bp_error *error)
{
    dump self = {graph, stream,
                 .default_sizes = bp_allocate(NULL, graph->type_names.count * sizeof(uint32_t))};
    bp_buffer_put_u16(&self.blob, 0); /* the undefined node */
    bool fits = true;
    for (uint32_t node = 0; fits && node < graph->root; node++)
        fits = add_object(&self, node);
    if (fits) {
        add_roots(&self);
        put_text(&self.out, GCDUMP_SIGNATURE);
        put_opening(&self.out, "GCHeapDump", 10, 8);
        put_graph(&self);
        put_remarks(&self);
        flush(&self, 1);
    }
    bp_buffer_fini(&self.out);
    bp_buffer_fini(&self.blob);
    bp_array_fini(&self.offsets);
    bp_array_fini(&self.root_labels);
    bp_free(NULL, self.default_sizes);
    return fits ? 0
                : bp_fail(error, -E2BIG,
                          "an object or the graph passes a .gcdump's 2 GiB; export a heapsnapshot");
}
