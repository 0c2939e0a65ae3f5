/* What each of a state's objects consists of and refers to. Nothing here changes the heap. */
#ifndef HOSTS_LUA_MEMORY_OBJECTS_H
#define HOSTS_LUA_MEMORY_OBJECTS_H

#include <stdbool.h>

#include "memory/layout.h"

/* Steps through every object but the main thread. Start from zero; NULL ends it. */
typedef struct {
    const bplua_object *object;
    int list;
} bplua_object_cursor;

const bplua_object *bplua_next_object(const bplua_global *global, bplua_object_cursor *cursor);

/* Whether the collector has condemned it. What it refers to may be freed already. */
static inline bool bplua_is_dead(const bplua_global *global, const bplua_object *object)
{
    return object->color & BPLUA_WHITE_BITS & ~global->white;
}

/* Gives the bytes of all of its blocks. `visit` gets each block, unless it is NULL. */
size_t bplua_measure(const bplua_object *object, void (*visit)(void *user, const void *block),
                     void *user);

/* A string without metatables' help; NULL unless the table has one under this key. */
const char *bplua_text_field(const bplua_table *table, const char *key);

typedef struct {
    /* `name` is NULL for an element. */
    void (*refer)(void *user, const bplua_object *target, const char *name);
    /* In a table with weak keys. */
    void (*depend)(void *user, const bplua_object *key, const bplua_object *value);
    void *user;
} bplua_visitor;

/* The strong references of an object that is not dead, and the objects that need none. */
void bplua_visit_references(const bplua_object *object, const bplua_visitor *visitor);
void bplua_visit_roots(const bplua_global *global, const bplua_visitor *visitor);

/* What a main chunk that has ended left on its stack. */
void bplua_visit_leftovers(const bplua_global *global, const bplua_visitor *visitor);

#endif
