/* Counts every instruction with plain Lua's count hook, and writes oracle.json. It knows nothing of
 * blocks, and shares no code with the profiler. */
#define LUA_CORE
#include "lprefix.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lua.h"

#include "lopcodes.h"
#include "lstate.h"

#include "base/map.h"
#include "runner.h"

typedef struct {
    char module[LUA_IDSIZE];
    int line;
    int size;
    Instruction *code;
    uint64_t *counts;
    uint64_t calls;
} observed;

static bp_map functions; /* by prototype, whose address the runner never uses again */

static observed *observe(lua_State *L, lua_Debug *event, const Proto *prototype)
{
    observed *function = bp_map_find_pointer(&functions, (uintptr_t)prototype);
    if (function)
        return function;
    lua_getinfo(L, "S", event);
    const char *slash = event->source[0] == '@' ? strrchr(event->source, '/') : NULL;
    const char *module = slash ? slash + 1 : prototype->source ? event->short_src : "[stripped]";
    function = bp_allocate(NULL, sizeof *function);
    snprintf(function->module, sizeof function->module, "%s", module);
    function->line = prototype->linedefined;
    function->size = prototype->sizecode;
    function->code = bp_copy(NULL, prototype->code, (size_t)function->size * sizeof(Instruction));
    function->counts = bp_allocate(NULL, (size_t)function->size * sizeof(uint64_t));
    bp_map_put_pointer(&functions, (uintptr_t)prototype, function);
    return function;
}

static void count(lua_State *L, lua_Debug *event)
{
    const CallInfo *frame = event->i_ci;
    L->status = LUA_OK; /* or 5.4.2, closing a suspended coroutine, thinks that the hook yielded */
    if (!isLua(frame))
        return;
    /* `func` is a pointer, or in later releases a union that starts with one. */
    const Proto *prototype = clLvalue(s2v(*(const StkId *)&frame->func))->p;
    observed *function = observe(L, event, prototype);
    if (event->event != LUA_HOOKCOUNT) {
        function->calls++;
        function->counts[0] += prototype->is_vararg; /* the hook starts after the prologue */
        return;
    }
    ptrdiff_t offset = frame->u.l.savedpc - 1 - prototype->code;
    function->counts[offset]++;
    if (GET_OPCODE(prototype->code[offset]) == OP_TFORPREP) /* runs its target unseen */
        function->counts[offset + 1 + GETARG_Bx(prototype->code[offset])]++;
}

/* Whether the instruction is part of the one before it, and is fetched only now and then. */
static bool is_sometimes_unseen(const observed *function, int offset)
{
    OpCode opcode = GET_OPCODE(function->code[offset]);
    OpCode before = offset > 0 ? GET_OPCODE(function->code[offset - 1]) : OP_MOVE;
    return testMMMode(opcode) || opcode == OP_EXTRAARG || testTMode(before) ||
           before == OP_TFORCALL || before == OP_TAILCALL;
}

static void write_function(FILE *file, const observed *function)
{
    fprintf(file, "{\"module\": \"%s\", \"line\": %d, \"calls\": %llu, \"counts\": [",
            function->module, function->line, (unsigned long long)function->calls);
    for (int offset = 0; offset < function->size; offset++) {
        long long times = (long long)function->counts[offset];
        fprintf(file, "%s%lld", offset ? "," : "",
                is_sometimes_unseen(function, offset) ? -1 : times);
    }
    fputs("]}", file);
}

void runner_starting(lua_State *L)
{
    lua_sethook(L, count, LUA_MASKCALL | LUA_MASKCOUNT, 1);
}

void runner_finished(void)
{
    FILE *file = fopen("oracle.json", "w");
    const char *separator = "";
    size_t position = 0;
    if (!file)
        abort();
    fputs("[", file);
    for (bp_map_entry *entry; (entry = bp_map_next(&functions, &position)); separator = ",\n") {
        fputs(separator, file);
        write_function(file, bp_map_entry_pointer(entry));
    }
    fputs("]\n", file);
    fclose(file);
}

int runner_inspect(lua_State *L)
{
    (void)L;
    return 0;
}
