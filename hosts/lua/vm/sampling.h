/* Where samples are taken, and whose time they are.
 *
 * With the provider's thread, each sample is an interrupt, seen at the next instruction or at the
 * next call or return of a C function. Without it, a countdown at branches and calls leads to the
 * clock, which is also read around each C call that may be long. */
#ifndef HOSTS_LUA_VM_SAMPLING_H
#define HOSTS_LUA_VM_SAMPLING_H

#include "vm/vm.h"

/* The sampler's walk_stack; `user` is the bplua_vm. */
void bplua_walk_stack(void *user, bp_stack *stack);

/* Gives the provider its turn, if it has one, before the instruction at `pc`. */
void bplua_poll_before(lua_State *L, const Instruction *pc, bool is_interrupted,
                       bool has_counted_down);

#endif
