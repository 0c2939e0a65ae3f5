/* Tells the provider's shadow stack where Lua functions start and end. Call these only while
 * bp_probes.shadow_stack is set. */
#ifndef HOSTS_LUA_VM_CALL_REPORTS_H
#define HOSTS_LUA_VM_CALL_REPORTS_H

#include "vm/vm.h"

/* The thread's innermost frame has just started. */
void bplua_report_call(lua_State *L);

/* All of the thread's frames above `survivor` end, or are suspended. */
void bplua_report_unwinding(lua_State *L, const CallInfo *survivor);

/* The thread has become the innermost resume, and its frames go on. */
void bplua_report_resume(lua_State *L);

void bplua_report_open_calls(bplua_vm *vm);

#endif
