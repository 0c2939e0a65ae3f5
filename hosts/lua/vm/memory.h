/* The interpreter's allocations, heap and pauses. */
#ifndef HOSTS_LUA_VM_MEMORY_H
#define HOSTS_LUA_VM_MEMORY_H

#include "vm/vm.h"

BPLUA_INTERNAL void bplua_watch_memory(bplua_vm *vm);

#endif
