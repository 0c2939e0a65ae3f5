/* Tells of the blocks that frames leave in the middle, or have yet to finish. */
#ifndef HOSTS_LUA_VM_UNWINDING_H
#define HOSTS_LUA_VM_UNWINDING_H

#include "vm/vm.h"

/* Where a session starts or stops. */
void bplua_tell_frames_under_way(const bplua_vm *vm);

/* In its place, before and after a switch that concerns both covering and counting sessions. */
void bplua_leave_counted_frames(const bplua_vm *vm);
void bplua_resume_counted_frames(const bplua_vm *vm);

/* The VM's tell_frames; `user` is the bplua_vm. */
bool bplua_tell_counted_frames(void *user, bool is_silent);

/* For a coroutine that is being freed. */
void bplua_abandon_dead_thread(lua_State *thread);

/* The process is about to exit. */
void bplua_abandon_all_threads(lua_State *L);

#endif
