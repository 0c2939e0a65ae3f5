/* The rest of Lua 5.4's objects, beside those of common/layout.h, as far as a walk of the heap
 * reads or measures them. vm/heap_layout_check.c proves it against the source. */
#ifndef HOSTS_LUA_MEMORY_LAYOUT_H
#define HOSTS_LUA_MEMORY_LAYOUT_H

#include "common/layout.h"

/* The tag of an object is that of a value, without this bit. */
#define BPLUA_IS_OBJECT 0x40

enum { BPLUA_TAG_USERDATA = 0x47, BPLUA_TAG_UPVALUE = 0x49, BPLUA_TAG_PROTOTYPE = 0x4A };
enum { BPLUA_WHITE_BITS = 0x18, BPLUA_SPARE_COLOR = 0x80, BPLUA_ARRAY_IS_LONGER = 0x80 };
enum { BPLUA_EXTRA_STACK = 5, BPLUA_BASIC_TYPES = 9 };

typedef struct bplua_object {
    BPLUA_OBJECT_HEADER;
} bplua_object;

typedef union {
    bplua_value value;
    struct {
        __typeof__(((bplua_value *)0)->as) value;
        uint8_t value_tag;
        uint8_t tag;
        int next;
        __typeof__(((bplua_value *)0)->as) as;
    } key;
} bplua_node;

typedef struct bplua_table {
    BPLUA_OBJECT_HEADER;
    uint8_t flags;
    uint8_t node_count_log2;
    unsigned array_limit;
    const bplua_value *array;
    const bplua_node *nodes;
    const bplua_node *last_free; /* NULL if `nodes` is the shared empty one */
    const struct bplua_table *metatable;
    const void *gray_list;
} bplua_table;

typedef struct {
    BPLUA_OBJECT_HEADER;
    unsigned short value_count;
    size_t size;
    const bplua_table *metatable;
    union {
        LUAI_MAXALIGN;
    } bytes; /* if it has no values */
} bplua_userdata;

typedef struct {
    BPLUA_OBJECT_HEADER;
    unsigned short value_count;
    size_t size;
    const bplua_table *metatable;
    const void *gray_list;
    bplua_value values[];
} bplua_userdata_with_values;

/* A variable that closures share. */
typedef struct bplua_cell {
    BPLUA_OBJECT_HEADER;
    const bplua_value *value;
    union {
        const struct bplua_cell *next_open;
        bplua_value closed;
    } as;
} bplua_cell;

typedef struct {
    bplua_closure head;
    const bplua_cell *cells[];
} bplua_whole_closure;

typedef struct {
    bplua_prototype head;
    const void *gray_list;
} bplua_whole_prototype;

typedef struct {
    bplua_frame head;
    intptr_t of_c_function[2];
    int counts[2];
} bplua_whole_frame;

typedef struct {
    BPLUA_OBJECT_HEADER;
    uint8_t status;
    uint8_t allows_hooks;
    unsigned short frame_count; /* the spare ones included */
    const bplua_value *top;
    const struct bplua_global *global;
    const bplua_frame *frame;
    const bplua_value *stack_last;
    const bplua_value *stack;
    const bplua_cell *open_cells;
    const void *lists[4]; /* one fewer in 5.4.2 */
    bplua_whole_frame first_frame;
    const void *handlers[2];
    int counters[5];
} bplua_whole_thread;

enum { BPLUA_PHASE_MARK = 0, BPLUA_PHASE_ATOMIC = 2, BPLUA_PHASE_SWEEP = 3 };
enum { BPLUA_STOPPED_FOR_FINALIZER = 2, BPLUA_AGE_BITS = 7 };

/* As it is from 5.4.4 on. */
typedef struct {
    uint8_t phase;
    uint8_t is_generational;
    uint8_t is_stepping;
    uint8_t multipliers[2];
    uint8_t stops;
    uint8_t settings[4];
} bplua_collector;

typedef struct bplua_global {
    const void *allocator[2];
    size_t sums[4];
    const void *strings;
    int string_count;
    int string_capacity;
    bplua_value registry;
    bplua_value nil;
    unsigned seed;
    uint8_t white;
    bplua_collector collector;
    const bplua_object *objects;
    const void *sweep_position;
    const bplua_object *with_finalizers;
    const void *gray_lists[5];
    const bplua_object *to_finalize;
    const bplua_object *fixed;
    const bplua_object *first_survivor;
    const void *ages[8];
    const bplua_whole_thread *main_thread;
    const void *names[26];
    const bplua_table *metatables[BPLUA_BASIC_TYPES];
    const void *rest[53 * 2 + 2];
} bplua_global;

static inline const bplua_global *bplua_global_of(lua_State *L)
{
    return ((const bplua_whole_thread *)L)->global;
}

static inline unsigned bplua_tag_of(const bplua_object *object)
{
    return object->tag | BPLUA_IS_OBJECT;
}

/* NULL unless the value is an object. */
static inline const bplua_object *bplua_object_of(const bplua_value *value)
{
    return value->tag & BPLUA_IS_OBJECT ? value->as.object : NULL;
}

#endif
