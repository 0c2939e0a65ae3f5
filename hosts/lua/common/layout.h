/* Where Lua 5.4 keeps the few things that a profiler reads and the C API does not give: bytecode,
 * debug information and call frames. A system's Lua ships no internal headers, so the layout is
 * stated here. vm/layout_check.c proves it against the source when the interpreter is built, and
 * the stock module tests it when it is loaded. Members that nobody reads only hold their place. */
#ifndef HOSTS_LUA_COMMON_LAYOUT_H
#define HOSTS_LUA_COMMON_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

#include <lua.h>

#define BPLUA_OBJECT_HEADER                                                                        \
    const void *next_object;                                                                       \
    uint8_t tag;                                                                                   \
    uint8_t color

enum {
    BPLUA_TAG_INTEGER = 0x03,
    BPLUA_TAG_FLOAT = 0x13,
    BPLUA_TAG_SHORT_STRING = 0x44,
    BPLUA_TAG_LONG_STRING = 0x54,
    BPLUA_TAG_LUA_CLOSURE = 0x46,
    BPLUA_TAG_C_FUNCTION = 0x16,
    BPLUA_TAG_C_CLOSURE = 0x66,
    BPLUA_TAG_TABLE = 0x45,
    BPLUA_TAG_THREAD = 0x48,
    BPLUA_LINE_IS_ABSOLUTE = -128
};

typedef struct {
    BPLUA_OBJECT_HEADER;
    uint8_t reserved[2];
    unsigned hash;
    size_t long_size;
    char text[];
} bplua_string;

typedef struct {
    union {
        const void *object;
        lua_CFunction function;
        lua_Integer integer;
        lua_Number number;
    } as;
    uint8_t tag;
} bplua_value;

typedef struct {
    const bplua_string *name; /* NULL in a stripped chunk */
    uint8_t reserved[3];
} bplua_upvalue;

typedef struct {
    const bplua_string *name;
    int first_offset;
    int end_offset;
} bplua_local;

typedef struct {
    int offset;
    int line;
} bplua_absolute_line;

typedef struct bplua_prototype {
    BPLUA_OBJECT_HEADER;
    uint8_t parameter_count;
    uint8_t is_vararg;
    uint8_t register_count;
    int upvalue_count;
    int constant_count;
    int code_size;
    int line_step_count;
    int child_count;
    int local_count;
    int absolute_line_count;
    int first_line;
    int last_line;
    const bplua_value *constants;
    const uint32_t *code;
    const struct bplua_prototype *const *children;
    const bplua_upvalue *upvalues;
    const int8_t *line_steps;
    const bplua_absolute_line *absolute_lines;
    const bplua_local *locals;
    const bplua_string *source; /* NULL in a stripped chunk */
} bplua_prototype;

typedef struct {
    BPLUA_OBJECT_HEADER;
    uint8_t upvalue_count;
    const void *gray_list;
    const bplua_prototype *prototype;
} bplua_closure;

typedef struct {
    BPLUA_OBJECT_HEADER;
    uint8_t upvalue_count;
    const void *gray_list;
    lua_CFunction function;
    bplua_value upvalues[];
} bplua_c_closure;

/* A thread's outermost frame has no caller and no function. */
typedef struct bplua_frame {
    const bplua_value *function;
    const void *top;
    const struct bplua_frame *caller;
    const void *spare;
    const uint32_t *next_instruction; /* of a Lua function, as last saved */
} bplua_frame;

/* The start of a lua_State. */
typedef struct {
    BPLUA_OBJECT_HEADER;
    uint8_t status;
    uint8_t reserved[3];
    bplua_value *top; /* the first free slot of its stack */
} bplua_thread;

/* The code of the function at `index` of the stack, which must be a Lua function. */
static inline const bplua_prototype *bplua_prototype_at(lua_State *L, int index)
{
    return ((const bplua_closure *)lua_topointer(L, index))->prototype;
}

/* NULL if the frame runs a C function. */
static inline const bplua_prototype *bplua_frame_prototype(const bplua_frame *frame)
{
    if (frame->function->tag != BPLUA_TAG_LUA_CLOSURE)
        return NULL;
    return ((const bplua_closure *)frame->function->as.object)->prototype;
}

/* NULL unless the frame runs a C function. */
static inline lua_CFunction bplua_frame_c_function(const bplua_frame *frame)
{
    if (frame->function->tag == BPLUA_TAG_C_FUNCTION)
        return frame->function->as.function;
    if (frame->function->tag == BPLUA_TAG_C_CLOSURE)
        return ((const bplua_c_closure *)frame->function->as.object)->function;
    return NULL;
}

/* NULL unless the value is a string. */
static inline const char *bplua_value_text(const bplua_value *value)
{
    if (value->tag != BPLUA_TAG_SHORT_STRING && value->tag != BPLUA_TAG_LONG_STRING)
        return NULL;
    return ((const bplua_string *)value->as.object)->text;
}

static inline const char *bplua_string_text(const bplua_string *string)
{
    return string ? string->text : NULL;
}

#endif
