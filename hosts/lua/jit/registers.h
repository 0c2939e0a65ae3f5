/* Where a probe finds registers. It takes the first free ones, as a statement in its place would:
 * the JIT compiler keeps whatever lies below a register in use, so higher ones would bring stale
 * values back to life. */
#ifndef HOSTS_LUA_JIT_REGISTERS_H
#define HOSTS_LUA_JIT_REGISTERS_H

#include "jit/schema.h"

/* The first free register before each instruction that is reached, for the caller to free. NULL if
 * memory ran out. */
int16_t *bplj_find_free_registers(const bplj_dumped *function, const bplua_schema *schema);

#endif
