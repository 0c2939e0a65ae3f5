/* The loaded functions of a state: their names, their registration and their probes. */
#ifndef HOSTS_LUA_VM_CHUNKS_H
#define HOSTS_LUA_VM_CHUNKS_H

#include "vm/vm.h"

/* Names a chunk's functions, which cannot wait, since its main function is soon collected. */
void bplua_chunk_loaded(bplua_vm *vm, const Proto *main_function);

void bplua_function_freed(bplua_vm *vm, Proto *prototype);

typedef struct {
    bp_function *function; /* NULL if there is none */
    uint32_t offset;
    bool is_counted;  /* every entry into its blocks, and not only the first */
    bool was_counted; /* likewise, before the last switch */
} bplua_place;

/* These two take any address, and do not read it. The first knows the functions whose blocks have
 * been counted or covered. The second searches all, and needs the VM's lock. */
bplua_place bplua_counted_place(const bplua_vm *vm, const Instruction *instruction);
bplua_place bplua_search_place(bplua_vm *vm, const Instruction *instruction);

/* As of the last time that its blocks were counted. */
bool bplua_starts_block(const Proto *prototype, const Instruction *instruction);

/* Whether every entry into its blocks is counted now. */
bool bplua_counts_blocks(const Proto *prototype);

/* Registers the function if need be. NULL if memory ran out, now or when it was loaded. */
bp_function *bplua_function_handle(bplua_vm *vm, const Proto *prototype);

/* Gives every function the probes that the sessions want of it. Those that have fired
 * for covering come on again. Returns whether any changed. */
bool bplua_switch_counting(bplua_vm *vm);

/* Only the latter. `user` is the bplua_vm. */
void bplua_cover_again(void *user);

#endif
