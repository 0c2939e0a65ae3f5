/* Reads the stack of a state that waits in a C function, from the provider's thread.
 *
 * The state cannot return from that function or run an instruction meanwhile, since it would poll
 * first. But the function can wake and use the C API, which moves stacks and tables. So the state
 * is read through the kernel, where a stale address is an error and no fault. Listing the heap
 * takes more than that, so the thread is held in a signal handler for it. */
#ifndef HOSTS_LUA_VM_BLOCKED_H
#define HOSTS_LUA_VM_BLOCKED_H

#include "alarm/alarm.h"
#include "vm/chunks.h"

/* The sampler's walk_blocked_stack; `user` is the bplua_vm. */
bool bplua_walk_blocked_stack(void *user, bp_stack *stack);

/* Tells where the frames of all its threads wait. False if they cannot be read. */
bool bplua_tell_blocked_places(bplua_vm *vm, void (*tell)(bplua_place place));

#ifdef __wasm__
#define BPLUA_HAS_THREADS false
#define BPLUA_WALK_BLOCKED_STACK NULL
#define bplua_alarm_create_quiet() NULL
#define bplua_alarm_move_here(alarm) ((void)0)
#define bplua_alarm_destroy(alarm) ((void)0)
#else
#define BPLUA_HAS_THREADS true
#define BPLUA_WALK_BLOCKED_STACK bplua_walk_blocked_stack
#endif

#endif
