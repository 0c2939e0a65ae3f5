/* Reads what lua_dump() gives in LuaJIT 2.1. The bytes may be anything. */
#ifndef HOSTS_LUA_JIT_DUMP_H
#define HOSTS_LUA_JIT_DUMP_H

#include "base/array.h"
#include "base/cursor.h"

/* One function. Its cursors borrow the dump. */
typedef struct {
    bp_cursor whole;         /* with its length */
    size_t first_descendant; /* they all come right before it; its own index if there is none */
    uint8_t flags, parameter_count, register_count, upvalue_count;
    uint32_t object_count, number_count;
    int code_size;
    uint32_t first_line, line_span;
    bp_cursor code, upvalues, objects, numbers;
    bp_cursor lines, upvalue_names, locals; /* all empty if it is stripped */
} bplj_dumped;

typedef struct {
    bp_cursor header;
    bp_cursor chunk_name;
    BP_ARRAY(bplj_dumped) functions; /* the outermost is the last */
} bplj_dump;

/* Call bplj_dump_fini() either way. */
bool bplj_dump_read(bplj_dump *dump, const void *bytes, size_t size);
void bplj_dump_fini(bplj_dump *dump);

static inline uint32_t bplj_instruction(const bplj_dumped *function, int64_t offset)
{
    uint32_t instruction;
    memcpy(&instruction, function->code.next + offset * 4, sizeof instruction);
    return instruction;
}

static inline size_t bplj_line_bytes(const bplj_dumped *function)
{
    return function->line_span < 0x100 ? 1 : function->line_span < 0x10000 ? 2 : 4;
}

/* 0 if it is stripped. */
uint32_t bplj_line(const bplj_dumped *function, int64_t offset);

/* Steps over a local variable's name, and gives it; an empty cursor at the end of the list. */
bp_cursor bplj_next_local_name(bp_cursor *locals);

#endif
