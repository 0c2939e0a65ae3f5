/* Frames that will never finish their block, so that the lines after them do not count as run. */
#ifndef HOSTS_LUA_VM_UNWINDING_H
#define HOSTS_LUA_VM_UNWINDING_H

#include "vm/extend.h"

/* For os.exit(): every frame of this thread, and of those that wait for it. */
void bplua_abandon_running_threads(lua_State *L);

#endif
