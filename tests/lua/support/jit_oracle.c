/* Usage: luajit -joff -l jit_oracle SCRIPT
 *
 * Counts every instruction with LuaJIT's count hook, and writes oracle.json as oracle.c does. It
 * knows nothing of blocks, and shares no code with the profiler. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <lauxlib.h>

#include "base/map.h"

/* In words of eight bytes, and for the prototype in bytes. */
enum { CLOSURE_CODE = 4, THREAD_C_FRAME = 10, C_FRAME_WORDS = 8, SIZE_BEFORE_CODE = 92 };
enum { LAST_TEST = 15, UCLO = 50, ITERN = 70 };

typedef struct {
    char module[LUA_IDSIZE];
    int line;
    uint32_t size;
    uint32_t *code;
    uint64_t *counts;
    uint64_t calls;
} observed;

static bp_map functions; /* by the address of their code, which the registry keeps alive */

/* With the function on top, which it pops. `code` follows the function's header. */
static observed *observe(lua_State *L, lua_Debug *event, const uint32_t *code)
{
    observed *function = bp_map_find_pointer(&functions, (uintptr_t)code);
    if (function) {
        lua_pop(L, 1);
        return function;
    }
    luaL_ref(L, LUA_REGISTRYINDEX);
    lua_getinfo(L, "S", event);
    const char *slash = event->source[0] == '@' ? strrchr(event->source, '/') : NULL;
    function = bp_allocate(NULL, sizeof *function);
    snprintf(function->module, sizeof function->module, "%s", slash ? slash + 1 : event->short_src);
    function->line = event->linedefined;
    function->size = *(const uint32_t *)((const char *)(code - 1) - SIZE_BEFORE_CODE) - 1;
    function->code = bp_copy(NULL, code, function->size * sizeof *code);
    function->counts = bp_allocate(NULL, function->size * sizeof(uint64_t));
    bp_map_put_pointer(&functions, (uintptr_t)code, function);
    return function;
}

static void count(lua_State *L, lua_Debug *event)
{
    lua_getinfo(L, "f", event);
    if (lua_iscfunction(L, -1)) {
        lua_pop(L, 1);
        return;
    }
    const uint32_t *code = ((const uint32_t *const *)lua_topointer(L, -1))[CLOSURE_CODE] + 1;
    observed *function = observe(L, event, code);
    function->calls += event->event == LUA_HOOKCALL;
    /* The interpreter's C frame holds the address of the next instruction. */
    const char *marked = ((const char *const *)L)[THREAD_C_FRAME];
    const uintptr_t *words = (const uintptr_t *)(marked - (uintptr_t)marked % 4);
    for (int word = 0; event->event == LUA_HOOKCOUNT && word < C_FRAME_WORDS; word++) {
        uintptr_t offset = (words[word] - (uintptr_t)code) / 4 - 1;
        if (offset < function->size) {
            function->counts[offset]++;
            return;
        }
    }
}

/* It is fetched with the one before, or is a copy of a return that a closing of upvalues leads to.
 */
static bool is_unseen(const observed *function, uint32_t offset)
{
    const uint32_t *code = function->code;
    if (offset > 0 &&
        ((code[offset - 1] & 0xFF) <= LAST_TEST || (code[offset - 1] & 0xFF) == ITERN))
        return true;
    for (uint32_t from = 0; from + 1 < offset; from++) {
        if ((code[from] & 0xFFFF) == UCLO && from + 1 + (code[from] >> 16) - 0x8000 == offset)
            return true;
    }
    return false;
}

static void write_function(FILE *file, const observed *function)
{
    fprintf(file, "{\"module\": \"%s\", \"line\": %d, \"calls\": %llu, \"counts\": [",
            function->module, function->line, (unsigned long long)function->calls);
    for (uint32_t offset = 0; offset < function->size; offset++)
        fprintf(file, "%s%lld", offset ? "," : "",
                is_unseen(function, offset) ? -1 - (long long)function->counts[offset]
                                            : (long long)function->counts[offset]);
    fputs("]}", file);
}

/* LuaJIT's own functions that are written in Lua have no line. */
static __attribute__((destructor)) void write_oracle(void)
{
    FILE *file = fopen("oracle.json", "w");
    const char *separator = "";
    size_t position = 0;
    if (!file)
        abort();
    fputs("[", file);
    for (bp_map_entry *entry; (entry = bp_map_next(&functions, &position));) {
        const observed *function = bp_map_entry_pointer(entry);
        if (function->line < 0)
            continue;
        fputs(separator, file);
        write_function(file, function);
        separator = ",\n";
    }
    fputs("]\n", file);
    fclose(file);
}

__attribute__((visibility("default"))) int luaopen_jit_oracle(lua_State *L)
{
    lua_sethook(L, count, LUA_MASKCALL | LUA_MASKCOUNT, 1);
    return 0;
}
