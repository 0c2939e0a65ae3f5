#include "vm/native_costs.h"

#include <string.h>

enum { NEVER = -1, MANY = 64 };

/* The first match counts, and a name that ends in a dot stands for its whole library. The time of
 * pcall() and of coroutines is that of the Lua code that they run. */
static const struct {
    const char *name;
    int most_arguments;
    bool scans_text;
} known[] = {
    {"string.rep", NEVER, false},  {"string.dump", NEVER, false}, {"string.byte", MANY, false},
    {"string.len", MANY, false},   {"string.sub", MANY, false},   {"string.", MANY, true},
    {"utf8.", MANY, true},         {"math.", MANY, false},        {"coroutine.", MANY, false},
    {"table.insert", 2, false},    {"table.remove", 1, false},    {"table.pack", MANY, false},
    {"assert", MANY, false},       {"error", MANY, false},        {"pcall", MANY, false},
    {"xpcall", MANY, false},       {"select", MANY, false},       {"type", MANY, false},
    {"next", MANY, false},         {"pairs", MANY, false},        {"ipairs", MANY, false},
    {"rawget", MANY, false},       {"rawset", MANY, false},       {"rawlen", MANY, false},
    {"rawequal", MANY, true},      {"tostring", MANY, false},     {"tonumber", MANY, true},
    {"getmetatable", MANY, false}, {"setmetatable", MANY, false}};

static bool matches(const char *pattern, const char *name)
{
    size_t size = strlen(pattern);
    return pattern[size - 1] == '.' ? strncmp(pattern, name, size) == 0
                                    : strcmp(pattern, name) == 0;
}

/* Those of ipairs(), utf8.codes() and string.gmatch() are, but not those of files and databases. */
static bool iterates_in_memory(const bplua_frame *frame)
{
    const bplua_c_closure *closure = frame->function->as.object;
    if (frame->function->tag == BPLUA_TAG_C_FUNCTION)
        return frame->function[1].tag == BPLUA_TAG_TABLE || bplua_value_text(&frame->function[1]);
    return closure->upvalue_count > 0 && bplua_value_text(&closure->upvalues[0]);
}

bplua_native_cost bplua_cost_of_native(const char *name, const bplua_frame *frame)
{
    lua_CFunction function = bplua_frame_c_function(frame);
    for (size_t index = 0; index < sizeof known / sizeof *known; index++) {
        if (matches(known[index].name, name))
            return (bplua_native_cost){function, known[index].most_arguments,
                                       known[index].scans_text};
    }
    bool is_short = strcmp(name, "for iterator") == 0 && iterates_in_memory(frame);
    return (bplua_native_cost){function, is_short ? MANY : NEVER, false};
}
