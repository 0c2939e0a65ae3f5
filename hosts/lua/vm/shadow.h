/* The shadow of a function's code, as codes.h describes it. */
#ifndef HOSTS_LUA_VM_SHADOW_H
#define HOSTS_LUA_VM_SHADOW_H

#include <blockpipe/provider.h>

#include "common/layout.h"

/* Fills `*shadow` with probes for calls or for blocks, allocating it first if it is NULL. False,
 * with nothing changed, if memory ran out or there are over 16 million blocks. */
bool bplua_shadow_write(uint32_t **shadow, const bplua_prototype *prototype, bp_counts counts);

#endif
