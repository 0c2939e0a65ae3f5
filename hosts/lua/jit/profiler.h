/* LuaJIT's own profiler, without its timer.
 *
 * While a state is watched, its compiled code looks at a flag on every line, and the interpreter
 * then calls back. LuaJIT raises that flag from SIGPROF, by CPU time, for one state of the process.
 * The module raises it by itself instead, for any state, and keeps the profiler occupied with an
 * empty one. So the program's SIGPROF and its timer stay as they were. */
#ifndef HOSTS_LUA_JIT_PROFILER_H
#define HOSTS_LUA_JIT_PROFILER_H

#include "jit/layout.h"

/* Both discard the state's compiled code. The callback must be the same for all. False if the
 * program is using the profiler. */
bool bplj_profiler_watch(lua_State *L, bplj_sample_callback *callback);
void bplj_profiler_unwatch(lua_State *L);

/* On the thread that runs the state, also in a signal handler. */
void bplj_profiler_raise_flag(bplj_core *core);

#endif
