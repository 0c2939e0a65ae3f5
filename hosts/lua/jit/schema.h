/* A dumped function's blocks, edges and lines.
 *
 * A call may never return, and LuaJIT does not tell of a coroutine that is collected while it waits
 * in one. So after a call, the next line or generic for has a waypoint. No arm is left to be
 * subtracted, since covering needs a probe on each, and counting then spares the one before them.
 */
#ifndef HOSTS_LUA_JIT_SCHEMA_H
#define HOSTS_LUA_JIT_SCHEMA_H

#include "common/flow.h"
#include "jit/dump.h"

/* False if memory ran out. Call bplua_schema_fini() either way. */
bool bplj_schema_init(bplua_schema *schema, const bplj_dump *dump, size_t index);

/* The same in every run. A function that only moved keeps it. */
uint64_t bplj_code_hash(const bplj_dumped *function, const bplua_schema *schema);

/* For bplua_follow_flow(); `code` is the bplj_dumped. */
bplua_step bplj_step_at(const void *code, int offset);

/* A test and the jump after it run as one instruction. */
bool bplj_is_jump_of_test(const bplj_dumped *function, int offset);

/* Whether a probe before this instruction would part it from the one that it belongs to. */
bool bplj_is_bound(const bplj_dumped *function, int offset);

#endif
