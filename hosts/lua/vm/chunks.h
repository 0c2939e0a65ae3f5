/* The loaded functions of a state: their names, their registration and their probes. */
#ifndef HOSTS_LUA_VM_CHUNKS_H
#define HOSTS_LUA_VM_CHUNKS_H

#include "vm/vm.h"

/* Names a chunk's functions, which cannot wait, since its main function is soon collected. */
void bplua_chunk_loaded(bplua_vm *vm, const Proto *main_function);

void bplua_function_freed(Proto *prototype);

/* Registers the function if need be. NULL if memory ran out, now or when it was loaded. */
bp_function *bplua_function_handle(bplua_vm *vm, const Proto *prototype);

/* Gives every function the probes that the sessions want of it. Returns whether any changed. */
bool bplua_switch_counting(bplua_vm *vm);

#endif
