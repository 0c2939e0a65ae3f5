#include "server/heap/trace_reader.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "schema/event_stream.h"
#include "schema/memory_events.h"
#include "server/heap/draft.h"
#include "server/heap/lua_types.h"

enum { ROOT_ON_STACK = 0, ROOT_IN_FINALIZER = 1, ROOT_PINS = 1, ROOT_IS_WEAK = 2 };
enum { STATIC_IS_PER_THREAD = 1 };

#define LOST_EVENTS "events were lost; give the process a larger buffer with --buffersize"

typedef struct {
    uint64_t id;
    uint32_t name; /* in the graph, or HEAP_NONE while it is unknown */
} type_entry;

struct heap_trace_reader {
    bp_event_stream *stream;
    heap_draft draft; /* its nodes' types are indexes into `types` */
    uint32_t pointer_size;
    bool is_from_provider;
    bool is_over;
    BP_ARRAY(type_entry) types;
    bp_map type_indexes;    /* by id, from 1 */
    bp_map labels;          /* by a field's id */
    uint32_t next_index[2]; /* of the events of nodes, and of edges */
    uint64_t sound_edges;   /* after a gap, edges no longer line up with their nodes */
    bp_buffer text;
};

/* ---- Names ---- */

static uint32_t index_of_type(heap_trace_reader *self, uint64_t id)
{
    uint64_t *index = bp_map_insert(&self->type_indexes, id);
    if (*index == 0) {
        *bp_array_push(&self->types) = (type_entry){id, HEAP_NONE};
        *index = self->types.count;
    }
    return (uint32_t)*index - 1;
}

/* List`1[System.String][] becomes List<System.String>[], as in dotnet-gcdump. */
static void respell_generics(bp_buffer *name)
{
    char *text = (char *)bp_buffer_text(name);
    size_t size = 0;
    for (size_t next = 0; next < name->size; next++) {
        size_t digits = text[next] == '`' ? strspn(text + next + 1, "0123456789") : 0;
        if (digits > 0) {
            next += digits;
        } else if (text[next] == '[' && text[next + 1] == ']') {
            text[size++] = text[next++];
            text[size++] = ']';
        } else {
            text[size++] = (char)(text[next] == '[' ? '<' : text[next] == ']' ? '>' : text[next]);
        }
    }
    name->size = size;
}

static void read_types(heap_trace_reader *self, bp_cursor *payload)
{
    uint32_t count = bp_cursor_u32(payload);
    for (bp_cursor_u16(payload); count > 0 && !payload->failed; count--) {
        uint32_t index = index_of_type(self, bp_cursor_u64(payload));
        bp_cursor_take(payload, 8 + 4 + 4 + 1); /* its module, token, flags and element type */
        bp_buffer_clear(&self->text);
        bp_utf16_read(payload, &self->text);
        bp_cursor_take(payload, (size_t)bp_cursor_u32(payload) * sizeof(uint64_t));
        if (self->text.size > 0 && !self->is_from_provider)
            respell_generics(&self->text);
        if (self->text.size > 0)
            self->types.items[index].name = bp_intern_add(&self->draft.graph->type_names,
                                                          self->text.bytes, self->text.size, NULL);
    }
}

static uint32_t label_of(heap_trace_reader *self, const char *text)
{
    return bp_intern_add(&self->draft.graph->label_names, text, strlen(text), NULL);
}

static const char *read_text(heap_trace_reader *self, const char *prefix, bp_cursor *payload)
{
    bp_buffer_clear(&self->text);
    bp_buffer_put_text(&self->text, prefix);
    bp_utf16_read(payload, &self->text);
    return bp_buffer_text(&self->text);
}

static void read_fields(heap_trace_reader *self, bp_cursor *payload)
{
    for (uint32_t count = bp_cursor_u32(payload); count > 0 && !payload->failed; count--) {
        uint32_t id = bp_cursor_u32(payload);
        uint32_t label = label_of(self, read_text(self, "", payload));
        *bp_map_insert(&self->labels, id) = label;
    }
}

/* ---- Nodes and edges ---- */

/* Gives how many entries follow, which is 0 if they do not fit. */
static uint32_t read_head(bp_cursor *payload, size_t entry_size, uint32_t *index)
{
    *index = bp_cursor_u32(payload);
    uint32_t count = bp_cursor_u32(payload);
    bp_cursor_u16(payload);
    if (count > payload->left / entry_size)
        bp_cursor_fail(payload);
    return payload->failed ? 0 : count;
}

static void check_index(heap_trace_reader *self, uint32_t *expected, uint32_t index, uint64_t edges)
{
    if (index != *expected && edges < self->sound_edges) {
        self->sound_edges = edges;
        heap_mark_incomplete(self->draft.graph, LOST_EVENTS);
    }
    *expected = index + 1;
}

static bool read_nodes(heap_trace_reader *self, bp_cursor *payload)
{
    uint32_t index = 0;
    uint32_t count = read_head(payload, self->pointer_size + 3 * sizeof(uint64_t), &index);
    check_index(self, &self->next_index[0], index, self->draft.promised_edges);
    if (!heap_draft_reserve(&self->draft, count, 0))
        return false;
    for (; count > 0; count--) {
        uint64_t address =
            self->pointer_size == 8 ? bp_cursor_u64(payload) : bp_cursor_u32(payload);
        uint64_t size = bp_cursor_u64(payload);
        uint32_t type = index_of_type(self, bp_cursor_u64(payload));
        heap_draft_add_node(&self->draft, address, size, type, bp_cursor_u64(payload));
    }
    return true;
}

static bool read_edges(heap_trace_reader *self, bp_cursor *payload)
{
    uint32_t index = 0;
    uint32_t count = read_head(payload, self->pointer_size + sizeof(uint32_t), &index);
    check_index(self, &self->next_index[1], index, self->draft.targets.count);
    if (!heap_draft_reserve(&self->draft, 0, count))
        return false;
    for (; count > 0; count--) {
        uint64_t target = self->pointer_size == 8 ? bp_cursor_u64(payload) : bp_cursor_u32(payload);
        uint32_t field = bp_cursor_u32(payload);
        const uint64_t *label = field ? bp_map_find(&self->labels, field) : NULL;
        heap_draft_add_edge(&self->draft, target, label ? (uint32_t)*label : HEAP_NO_LABEL);
    }
    return true;
}

/* ---- Roots ---- */

static void add_link(heap_trace_reader *self, uint64_t from, uint64_t to, const char *label)
{
    if (to != 0)
        *bp_array_push(&self->draft.links) = (heap_link){from, to, label_of(self, label)};
}

static void read_roots(heap_trace_reader *self, bp_cursor *payload)
{
    uint32_t index = 0;
    for (uint32_t count = read_head(payload, 2 * self->pointer_size + 5, &index); count > 0;
         count--) {
        uint64_t object = bp_cursor_number(payload, self->pointer_size);
        uint8_t kind = bp_cursor_u8(payload);
        uint32_t flags = bp_cursor_u32(payload);
        bp_cursor_take(payload, self->pointer_size);
        const char *label = kind == ROOT_ON_STACK       ? "local variable"
                            : kind == ROOT_IN_FINALIZER ? "awaiting its finalizer"
                            : flags & ROOT_PINS         ? "pinning handle"
                                                        : "strong handle";
        if (!(flags & ROOT_IS_WEAK))
            add_link(self, 0, object, label);
    }
}

static void read_dependents(heap_trace_reader *self, bp_cursor *payload)
{
    uint32_t index = 0;
    for (uint32_t count = read_head(payload, 3 * (size_t)self->pointer_size, &index); count > 0;
         count--) {
        uint64_t key = bp_cursor_number(payload, self->pointer_size);
        uint64_t value = bp_cursor_number(payload, self->pointer_size);
        bp_cursor_take(payload, self->pointer_size);
        if (key != 0)
            add_link(self, key, value, "(its value in a weak table)");
    }
}

static void read_statics(heap_trace_reader *self, bp_cursor *payload)
{
    uint32_t count = bp_cursor_u32(payload);
    for (bp_cursor_take(payload, 8 + 2); count > 0 && !payload->failed; count--) {
        bp_cursor_u64(payload);
        uint64_t object = bp_cursor_u64(payload);
        bp_cursor_u64(payload);
        bool is_per_thread = bp_cursor_u32(payload) & STATIC_IS_PER_THREAD;
        const char *prefix = is_per_thread ? "static per thread " : "static ";
        add_link(self, 0, object, read_text(self, self->is_from_provider ? "" : prefix, payload));
    }
}

/* ---- The stream ---- */

/* Other collections may come before the one that lists the heap. */
static void end_collection(heap_trace_reader *self)
{
    self->is_over = self->draft.addresses.count > 0 || self->is_from_provider;
    if (!self->is_over)
        self->draft.links.count = 0;
}

static bool read_event(heap_trace_reader *self, bp_memory_event kind, bp_cursor *payload)
{
    switch (kind) {
    case BP_EVENT_HEAP_NODES:
        return read_nodes(self, payload);
    case BP_EVENT_HEAP_EDGES:
        return read_edges(self, payload);
    case BP_EVENT_HEAP_TYPES:
        read_types(self, payload);
        break;
    case BP_EVENT_HEAP_FIELDS:
        read_fields(self, payload);
        break;
    case BP_EVENT_HEAP_ROOTS:
        read_roots(self, payload);
        break;
    case BP_EVENT_HEAP_DEPENDENTS:
        read_dependents(self, payload);
        break;
    case BP_EVENT_HEAP_STATICS:
        read_statics(self, payload);
        break;
    case BP_EVENT_HEAP_NOTE:
        heap_mark_incomplete(self->draft.graph, read_text(self, "", payload));
        break;
    case BP_EVENT_GC_END:
        end_collection(self);
        break;
    default:
        break;
    }
    return self->draft.links.count + self->draft.targets.count <= HEAP_MAX_ITEMS;
}

static int on_event(void *user, const bp_event *event)
{
    heap_trace_reader *self = user;
    bp_memory_event kind = (bp_memory_event)event->note;
    if (kind == BP_EVENT_NOT_MEMORY || (self->is_over && kind != BP_EVENT_HEAP_TYPES))
        return 0;
    self->is_from_provider = event->raw->thread == BP_WRITER_OWN_THREAD;
    bp_cursor payload = event->raw->payload;
    if (!read_event(self, kind, &payload))
        return bp_event_stream_refuse(self->stream, -E2BIG,
                                      "the heap has more than 2^30 objects or references");
    return payload.failed
               ? bp_event_stream_refuse(self->stream, -EBADMSG, "a heap's event is too short")
               : 0;
}

static int on_type(void *user, const bp_reader_type *type, bp_decoded_kind kind, uint32_t *note)
{
    (void)user, (void)kind;
    *note = bp_memory_event_of(type);
    return 0;
}

static int on_header(void *user, const bp_reader_header *header)
{
    ((heap_trace_reader *)user)->pointer_size = header->pointer_size;
    return 0;
}

heap_trace_reader *heap_trace_reader_create(void)
{
    heap_trace_reader *self = bp_allocate(NULL, sizeof *self);
    self->stream =
        bp_event_stream_create(&(bp_event_handlers){on_header, on_type, on_event, .user = self});
    self->draft.graph = heap_graph_create();
    self->sound_edges = UINT64_MAX;
    return self;
}

void heap_trace_reader_destroy(heap_trace_reader *self)
{
    if (!self)
        return;
    bp_event_stream_destroy(self->stream);
    heap_draft_fini(&self->draft);
    bp_array_fini(&self->types);
    bp_map_fini(&self->type_indexes);
    bp_map_fini(&self->labels);
    bp_buffer_fini(&self->text);
    bp_free(NULL, self);
}

int heap_trace_reader_feed(heap_trace_reader *self, const void *bytes, size_t size, bp_error *error)
{
    int status = bp_event_stream_feed(self->stream, bytes, size, error);
    if (status < 0 && !self->is_over)
        heap_mark_incomplete(self->draft.graph, error->message);
    return status;
}

bool heap_trace_reader_has_all(const heap_trace_reader *self)
{
    return self->is_over;
}

static void name_types(heap_trace_reader *self)
{
    heap_graph *graph = self->draft.graph;
    for (size_t node = 0; node < graph->types.count; node++) {
        type_entry *type = &self->types.items[graph->types.items[node]];
        if (type->name == HEAP_NONE) {
            bp_buffer_clear(&self->text);
            bp_buffer_printf(&self->text, "(unnamed type 0x%" PRIx64 ")", type->id);
            type->name = bp_intern_add(&graph->type_names, self->text.bytes, self->text.size, NULL);
        }
        graph->types.items[node] = type->name;
    }
}

int heap_trace_reader_finish(heap_trace_reader *self, heap_graph **graph, bp_error *error)
{
    heap_draft *draft = &self->draft;
    if (draft->addresses.count == 0 && !self->is_over &&
        !bp_event_stream_progress(self->stream).ended)
        heap_mark_incomplete(draft->graph,
                             "it is cut short, before any heap snapshot; take it again");
    if (draft->addresses.count == 0)
        return bp_fail(
            error, -ENODATA, "%s",
            draft->graph->incomplete
                ? draft->graph->incomplete
                : "there is no heap snapshot in it; take one with 'blockpipe heap -p PID -o FILE'");
    if (bp_event_stream_progress(self->stream).lost_events > 0 && self->is_over &&
        draft->promised_edges == draft->targets.count)
        heap_mark_incomplete(draft->graph, "the runtime lost events that may have held names or "
                                           "roots; all objects and references arrived");
    else if (bp_event_stream_progress(self->stream).lost_events > 0)
        heap_mark_incomplete(draft->graph, LOST_EVENTS);
    if (!self->is_over)
        heap_mark_incomplete(draft->graph, "the trace ends in the middle of the snapshot");
    if (draft->promised_edges != draft->targets.count)
        heap_mark_incomplete(draft->graph, "its objects and its references do not add up");
    if (draft->targets.count > self->sound_edges)
        draft->targets.count = self->sound_edges;
    name_types(self);
    *graph = heap_draft_finish(draft);
    heap_name_lua_types(*graph);
    return 0;
}
