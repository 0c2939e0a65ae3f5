/* Which calls of C functions are too short to be worth two readings of the clock. Without the
 * provider's thread their time is shared among the Lua code around them. */
#ifndef HOSTS_LUA_VM_NATIVE_COSTS_H
#define HOSTS_LUA_VM_NATIVE_COSTS_H

#include <stdbool.h>

#include "common/layout.h"

#define BPLUA_MAX_SHORT_TEXT_BYTES 1024

typedef struct {
    lua_CFunction function;
    int most_arguments; /* of a short call; -1 if no call is sure to be short */
    bool scans_text;    /* it takes long on a long first argument */
} bplua_native_cost;

/* `frame` is a call of the function that has this name. */
bplua_native_cost bplua_cost_of_native(const char *name, const bplua_frame *frame);

static inline bool bplua_call_is_short(const bplua_native_cost *cost, const bplua_value *arguments,
                                       ptrdiff_t argument_count)
{
    if (argument_count > cost->most_arguments)
        return false;
    return !cost->scans_text || argument_count == 0 || arguments->tag != BPLUA_TAG_LONG_STRING ||
           ((const bplua_string *)arguments->as.object)->long_size <= BPLUA_MAX_SHORT_TEXT_BYTES;
}

#endif
