/* The functions of `require "blockpipe"`: regions, frame marks and labels. */
#ifndef HOSTS_LUA_COMMON_LIBRARY_H
#define HOSTS_LUA_COMMON_LIBRARY_H

#include <blockpipe/provider.h>
#include <lua.h>

/* What the functions work on. Whoever destroys the VM before the state closes clears it. */
typedef struct {
    bp_vm *vm; /* NULL if the state cannot be profiled */
    bp_sampler *sampler;
} bplua_library;

/* Pushes the module's table. The result lives as long as the state. May raise a memory error. */
bplua_library *bplua_push_library(lua_State *L, bp_vm *vm, bp_sampler *sampler);

#endif
