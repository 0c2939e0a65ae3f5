#include "memory/heap.h"

#include <stdlib.h>
#include <string.h>

#include "memory/objects.h"

/* ---- What can be reached ---- */

/* The objects that were reached, and have yet to be looked into. */
typedef struct {
    const bplua_object **objects;
    size_t count;
    size_t capacity;
    bool has_failed;
    bp_heap *heap; /* NULL, or where the leftovers that nothing else holds are listed as roots */
} frontier;

/* The mark is a bit that Lua leaves to its own tests, and is cleared again. */
static void set_mark(const bplua_object *object, bool is_set)
{
    uint8_t *color = &((bplua_object *)object)->color;
    *color = (uint8_t)(is_set ? *color | BPLUA_SPARE_COLOR : *color & ~BPLUA_SPARE_COLOR);
}

static void reach(void *user, const bplua_object *object, const char *name)
{
    frontier *pending = user;
    (void)name;
    if (!object || object->color & BPLUA_SPARE_COLOR || pending->has_failed)
        return;
    set_mark(object, true);
    if ((object->tag & 0x0F) == LUA_TSTRING)
        return;
    if (pending->count == pending->capacity) {
        pending->capacity = 2 * pending->capacity + 256;
        void *grown = realloc((void *)pending->objects, pending->capacity * sizeof(void *));
        pending->has_failed = !grown;
        if (!grown)
            return;
        pending->objects = (const bplua_object **)grown;
    }
    pending->objects[pending->count++] = object;
}

/* It would take rounds of marking to see that the key is garbage too. */
static void reach_dependent(void *user, const bplua_object *key, const bplua_object *value)
{
    (void)key;
    reach(user, value, NULL);
}

static void spread(frontier *pending)
{
    bplua_visitor visitor = {reach, reach_dependent, pending};
    while (pending->count > 0 && !pending->has_failed)
        bplua_visit_references(pending->objects[--pending->count], &visitor);
}

/* A slot has no name, so it must not stand in for a field that holds the same object. */
static void reach_leftover(void *user, const bplua_object *object, const char *name)
{
    frontier *pending = user;
    if (pending->heap && !(object->color & BPLUA_SPARE_COLOR))
        bp_heap_add_root(pending->heap, object, name);
    reach(pending, object, name);
    spread(pending);
}

static bool mark_reachable(const bplua_global *global, bool is_closing, bp_heap *heap)
{
    frontier pending = {.heap = heap};
    bplua_visit_roots(global, &(bplua_visitor){reach, NULL, &pending});
    spread(&pending);
    if (is_closing)
        bplua_visit_leftovers(global, &(bplua_visitor){reach_leftover, NULL, &pending});
    free((void *)pending.objects);
    return !pending.has_failed;
}

static void clear_marks(const bplua_global *global)
{
    bplua_object_cursor cursor = {0};
    for (const bplua_object *object; (object = bplua_next_object(global, &cursor));)
        set_mark(object, false);
    set_mark((const bplua_object *)global->main_thread, false);
}

/* ---- Snapshots ---- */

typedef struct {
    bp_heap *heap;
    const bplua_table *metatable; /* of the last object that had one, and what it calls them */
    const char *class_name;
} lister;

static void list_reference(void *user, const bplua_object *target, const char *name)
{
    bp_heap *heap = ((lister *)user)->heap;
    bp_heap_add_reference(heap, target, name ? bp_heap_field(heap, name, strlen(name)) : 0);
}

static void list_dependent(void *user, const bplua_object *key, const bplua_object *value)
{
    bp_heap_add_dependent(((lister *)user)->heap, key, value);
}

static void list_root(void *user, const bplua_object *target, const char *name)
{
    bp_heap_add_root(((lister *)user)->heap, target, name);
}

static const char *class_name(lister *listing, const bplua_object *object)
{
    unsigned tag = bplua_tag_of(object);
    const bplua_table *metatable = tag == BPLUA_TAG_TABLE ? ((const bplua_table *)object)->metatable
                                   : tag == BPLUA_TAG_USERDATA
                                       ? ((const bplua_userdata *)object)->metatable
                                       : NULL;
    if (metatable && metatable != listing->metatable) {
        listing->metatable = metatable;
        listing->class_name = bplua_text_field(metatable, "__name");
    }
    return metatable && listing->class_name && *listing->class_name ? listing->class_name : NULL;
}

static bool add_object(bp_heap *heap, const void *object, size_t bytes, const char *type)
{
    return bp_heap_add_object(heap, object, bytes, bp_heap_type(heap, type, strlen(type)));
}

static bool list_object(lister *listing, const bplua_global *global, const bplua_object *object)
{
    static const char *const basic_names[16] = {[LUA_TSTRING] = "string",
                                                [LUA_TTABLE] = "table",
                                                [LUA_TFUNCTION] = "function",
                                                [LUA_TUSERDATA] = "userdata",
                                                [LUA_TTHREAD] = "thread",
                                                [BPLUA_TAG_UPVALUE & 0x0F] = "upvalue",
                                                [BPLUA_TAG_PROTOTYPE & 0x0F] = "code"};
    bool is_dead = bplua_is_dead(global, object);
    const char *type = is_dead ? NULL : class_name(listing, object);
    if (!add_object(listing->heap, object, bplua_measure(object, NULL, NULL),
                    type ? type : basic_names[object->tag & 0x0F]))
        return false;
    if (!is_dead)
        bplua_visit_references(object, &(bplua_visitor){list_reference, list_dependent, listing});
    return true;
}

void bplua_list_heap(lua_State *L, bp_heap *heap, bool is_closing, size_t uncounted_bytes)
{
    const bplua_global *global = bplua_global_of(L);
    lister listing = {.heap = heap};
    bplua_visit_roots(global, &(bplua_visitor){list_root, NULL, &listing});
    if (is_closing) {
        mark_reachable(global, true, heap);
        clear_marks(global);
    }
    bp_heap_add_root(heap, global, "Lua");
    size_t own_bytes = sizeof *global + (size_t)global->string_capacity * sizeof(void *);
    add_object(heap, global, own_bytes - uncounted_bytes, "(Lua state)");
    bplua_object_cursor cursor = {0};
    const bplua_object *object = (const bplua_object *)global->main_thread;
    while (object && list_object(&listing, global, object))
        object = bplua_next_object(global, &cursor);
}

/* ---- Garbage ---- */

static void report_freed(void *user, const void *block)
{
    if (bp_allocations_may_hold(user, block))
        bp_allocations_remove(user, block);
}

void bplua_report_garbage(lua_State *L, bp_allocations *allocations, bool is_closing)
{
    const bplua_global *global = bplua_global_of(L);
    bool is_marked = mark_reachable(global, is_closing, NULL);
    bplua_object_cursor cursor = {0};
    for (const bplua_object *object; (object = bplua_next_object(global, &cursor));) {
        if (is_marked && !(object->color & BPLUA_SPARE_COLOR))
            bplua_measure(object, report_freed, allocations);
    }
    clear_marks(global);
}
