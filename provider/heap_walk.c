/* A VM's side of a heap snapshot: the bp_heap_ functions, which encode what its host lists. */
#include <blockpipe/memory.h>

#include "base/text.h"
#include "provider/heap_snapshot.h"
#include "provider/memory_watch.h"
#include "provider/observation.h"
#include "provider/pump.h"

/* An event's payload must stay below 64 KiB. */
enum { FULL_EVENT_BYTES = 56 << 10, MAX_TEXT_BYTES = 400 };
enum { MAX_FIELDS = 1 << 17, MAX_TYPES = 1 << 17 };
enum { ELEMENT_CLASS = 0x12 };

/* The entries of one kind of event. */
typedef enum { TYPES, FIELDS, STATICS, DEPENDENTS, EDGES, NODES, LISTS } list_kind;

typedef struct {
    bp_buffer entries;
    uint32_t count;
} entry_list;

typedef struct {
    bp_intern texts;
    BP_ARRAY(uint32_t) ids;
} name_table;

struct bp_heap {
    bp_provider *provider;
    uint64_t session_id;
    name_table types;
    name_table fields;
    entry_list lists[LISTS];
    uint64_t edge_count; /* of the last node */
    bp_buffer piece;     /* whole events; queued only between two objects */
    bp_buffer text;
    bool is_full;
};

/* ---- Events and pieces ---- */

static void put_event_head(bp_buffer *piece, list_kind kind, uint32_t count)
{
    if (kind >= DEPENDENTS)
        bp_buffer_put_u32(piece, 0); /* its index, which the session knows */
    bp_buffer_put_u32(piece, count);
    if (kind == STATICS)
        bp_buffer_put_u64(piece, 0); /* the application domain */
    if (kind != FIELDS)
        bp_buffer_put_u16(piece, 0); /* the runtime's instance */
}

static size_t begin_event(bp_heap *heap, bp_memory_event event)
{
    bp_buffer_put_u32(&heap->piece, event);
    bp_buffer_put_u32(&heap->piece, 0);
    return heap->piece.size;
}

static void end_event(bp_heap *heap, size_t start)
{
    bp_buffer_patch_u32(&heap->piece, start - 4, (uint32_t)(heap->piece.size - start));
}

static void flush_list(bp_heap *heap, list_kind kind)
{
    static const bp_memory_event events[LISTS] = {
        [TYPES] = BP_EVENT_HEAP_TYPES,     [FIELDS] = BP_EVENT_HEAP_FIELDS,
        [STATICS] = BP_EVENT_HEAP_STATICS, [DEPENDENTS] = BP_EVENT_HEAP_DEPENDENTS,
        [EDGES] = BP_EVENT_HEAP_EDGES,     [NODES] = BP_EVENT_HEAP_NODES};
    entry_list *list = &heap->lists[kind];
    heap->is_full |= list->entries.failed;
    if (list->count > 0 && !heap->is_full) {
        size_t start = begin_event(heap, events[kind]);
        put_event_head(&heap->piece, kind, list->count);
        bp_buffer_put(&heap->piece, list->entries.bytes, list->entries.size);
        end_event(heap, start);
    }
    bp_buffer_clear(&list->entries);
    list->count = 0;
}

static bp_buffer *add_entry(bp_heap *heap, list_kind kind)
{
    entry_list *list = &heap->lists[kind];
    if (list->entries.size >= FULL_EVENT_BYTES) {
        flush_list(heap, FIELDS); /* a name comes before its first use */
        flush_list(heap, kind);
    }
    list->count++;
    return &list->entries;
}

/* NULL if it is gone, or its snapshot is closed. Under the lock. */
static bp_session *find_session(const bp_heap *heap)
{
    bp_session *session = NULL;
    while ((session = bp_next_session(heap->provider, session)) && session->id != heap->session_id)
        continue;
    return session && session->observed.heap.question ? session : NULL;
}

static bool has_room(const bp_heap *heap)
{
    bp_provider *provider = heap->provider;
    bp_lock_acquire(provider->lock);
    const bp_session *session = find_session(heap);
    bool has =
        session && !session->observed.heap.is_full &&
        provider->queue.bytes.size - provider->queue.first < session->request.heap_limit_bytes;
    bp_wake_pump(provider);
    bp_lock_release(provider->lock);
    return has;
}

/* A piece holds whole objects, so those of several VMs may alternate, and any may be the last. */
static void queue_piece(bp_heap *heap)
{
    for (list_kind kind = 0; kind < LISTS; kind++)
        flush_list(heap, kind);
    bp_observation piece = {
        .event = BP_EVENT_HEAP_NODES, .subject = heap->session_id, .payload = &heap->piece};
    heap->is_full = heap->is_full || !has_room(heap) || !bp_observation_add(heap->provider, &piece);
    bp_buffer_clear(&heap->piece);
    if (heap->provider->options.driver == BP_DRIVER_HOST)
        bp_pump_try_turn(heap->provider);
}

/* ---- Names ---- */

static void put_text(bp_heap *heap, bp_buffer *target, const char *text, size_t size)
{
    bp_buffer_clear(&heap->text);
    bp_utf8_put_repaired(&heap->text, text, bp_earlier(size, MAX_TEXT_BYTES));
    bp_utf16_put(target, bp_buffer_text(&heap->text));
    heap->is_full |= heap->text.failed;
}

/* Ids are the provider's, since several VMs may write into one snapshot. 0 if there is no room. */
static uint32_t id_of_name(bp_heap *heap, name_table *table, const char *name, size_t size,
                           bool may_add)
{
    size = bp_earlier(size, MAX_TEXT_BYTES);
    uint32_t number = bp_intern_find(&table->texts, name, size);
    if (number != BP_INTERN_NONE)
        return table->ids.items[number];
    if (!may_add)
        return 0;
    if (!bp_array_reserve(&table->ids, table->ids.count + 1) ||
        bp_intern_add(&table->texts, name, size, NULL) == BP_INTERN_NONE) {
        heap->is_full = true;
        return 0;
    }
    uint32_t *id = bp_array_push(&table->ids);
    while (*id == 0)
        *id = __atomic_add_fetch(&heap->provider->last_heap_name, 1, __ATOMIC_RELAXED);
    return *id;
}

uint32_t bp_heap_type(bp_heap *heap, const char *name, size_t size)
{
    static const char other[] = "[other types]";
    size_t count = heap->types.ids.count;
    if (count >= MAX_TYPES && id_of_name(heap, &heap->types, name, size, false) == 0) {
        name = other;
        size = sizeof other - 1;
    }
    uint32_t id = id_of_name(heap, &heap->types, name, size, true);
    if (heap->types.ids.count == count)
        return id;
    bp_buffer *entry = add_entry(heap, TYPES);
    bp_buffer_put_u64(entry, id);
    bp_buffer_put_zeros(entry, 8 + 4 + 4); /* its module, token and flags */
    bp_buffer_put_u8(entry, ELEMENT_CLASS);
    put_text(heap, entry, name, size);
    bp_buffer_put_u32(entry, 0); /* its type arguments */
    return id;
}

uint32_t bp_heap_field(bp_heap *heap, const char *name, size_t size)
{
    size_t count = heap->fields.ids.count;
    uint32_t id = id_of_name(heap, &heap->fields, name, size, count < MAX_FIELDS);
    if (heap->fields.ids.count == count)
        return id;
    bp_buffer *entry = add_entry(heap, FIELDS);
    bp_buffer_put_u32(entry, id);
    put_text(heap, entry, name, size);
    return id;
}

/* ---- Objects ---- */

static void end_object(bp_heap *heap)
{
    bp_buffer *nodes = &heap->lists[NODES].entries;
    if (nodes->size > 0 && !nodes->failed)
        memcpy(nodes->bytes + nodes->size - sizeof(uint64_t), &heap->edge_count, sizeof(uint64_t));
    heap->edge_count = 0;
}

bool bp_heap_add_object(bp_heap *heap, const void *object, uint64_t bytes, uint32_t type)
{
    end_object(heap);
    if (heap->lists[NODES].entries.size >= FULL_EVENT_BYTES || heap->piece.size > 0)
        queue_piece(heap);
    uint64_t node[] = {(uintptr_t)object, bytes, type, 0};
    bp_buffer_put(add_entry(heap, NODES), node, sizeof node);
    return !heap->is_full;
}

void bp_heap_add_reference(bp_heap *heap, const void *target, uint32_t field)
{
    if (!target || heap->lists[NODES].count == 0)
        return;
    uint64_t edge[] = {(uintptr_t)target, field};
    bp_buffer_put(add_entry(heap, EDGES), edge, sizeof *edge + sizeof field);
    heap->edge_count++;
}

void bp_heap_add_dependent(bp_heap *heap, const void *key, const void *value)
{
    uint64_t handle[] = {(uintptr_t)key, (uintptr_t)value, 0};
    bp_buffer_put(add_entry(heap, DEPENDENTS), handle, sizeof handle);
}

/* Of .NET's roots, only its static variables have names. */
void bp_heap_add_root(bp_heap *heap, const void *object, const char *name)
{
    uint64_t root[] = {(uintptr_t)object, (uintptr_t)object, 0};
    bp_buffer *entry = add_entry(heap, STATICS);
    bp_buffer_put(entry, root, sizeof root);
    bp_buffer_put_u32(entry, 0); /* its flags */
    put_text(heap, entry, name, strlen(name));
}

void bp_heap_mark_incomplete(bp_heap *heap, const char *reason)
{
    size_t start = begin_event(heap, BP_EVENT_HEAP_NOTE);
    put_text(heap, &heap->piece, reason, strlen(reason));
    end_event(heap, start);
}

/* ---- Walks ---- */

/* Gives whether all of it was queued. */
static bool walk(bp_vm *vm, bp_heap *heap)
{
    const bp_allocator *allocator = vm->provider->allocator;
    name_table *tables[] = {&heap->types, &heap->fields};
    heap->piece.allocator = heap->text.allocator = allocator;
    for (size_t index = 0; index < BP_COUNT_OF(tables); index++)
        tables[index]->texts.allocator = tables[index]->ids.allocator = allocator;
    for (list_kind kind = 0; kind < LISTS; kind++)
        heap->lists[kind].entries.allocator = allocator;

    vm->memory.walk_heap(vm->memory.user, heap);
    end_object(heap);
    queue_piece(heap);

    for (list_kind kind = 0; kind < LISTS; kind++)
        bp_buffer_fini(&heap->lists[kind].entries);
    for (size_t index = 0; index < BP_COUNT_OF(tables); index++) {
        bp_intern_fini(&tables[index]->texts);
        bp_array_fini(&tables[index]->ids);
    }
    bp_buffer_fini(&heap->piece);
    bp_buffer_fini(&heap->text);
    return !heap->is_full;
}

void bp_vm_list_heap(bp_vm *vm)
{
    bp_provider *provider = vm->provider;
    bp_lock_acquire(provider->lock);
    for (const bp_session *next; (next = bp_heap_snapshot_owed_by(vm));) {
        bp_heap heap = {.provider = provider, .session_id = next->id};
        vm->walked_question = next->observed.heap.question;
        bp_lock_release(provider->lock);
        bool is_whole = walk(vm, &heap);
        bp_lock_acquire(provider->lock);
        bp_session *session = find_session(&heap);
        if (session) {
            session->observed.heap.walks++;
            session->observed.heap.is_cut |= !is_whole;
        }
    }
    bool owes_garbage = !vm->is_polling && bp_memory_watch_garbage_owed_by(vm);
    bp_lock_release(provider->lock);
    if (owes_garbage)
        bp_memory_watch_switch(vm);
}

bool bp_vm_owes_heap(bp_vm *vm)
{
    bp_lock_acquire(vm->provider->lock);
    bool owes = bp_heap_snapshot_owed_by(vm) || bp_memory_watch_garbage_owed_by(vm);
    bp_lock_release(vm->provider->lock);
    return owes;
}

void bp_vm_offer_last_heap(bp_vm *vm)
{
    bp_provider *provider = vm->provider;
    if (vm->is_polling || __atomic_load_n(&provider->is_forked, __ATOMIC_RELAXED))
        return;
    bp_lock_acquire(provider->lock);
    for (bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if (session->state == BP_SESSION_RUNNING && bp_heap_count_walkers(provider) == 1)
            bp_heap_snapshot_open(session);
    bp_lock_release(provider->lock);
    vm->is_polling = true;
    bp_vm_list_heap(vm);
    vm->is_polling = false;
}
