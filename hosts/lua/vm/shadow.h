/* The shadow of a function's code, as codes.h describes it. */
#ifndef HOSTS_LUA_VM_SHADOW_H
#define HOSTS_LUA_VM_SHADOW_H

#include <blockpipe/provider.h>

#include "common/layout.h"

typedef struct {
    bp_counts counts; /* none or blocks if it is covered */
    bool is_covered;
} bplua_shadow_mode;

/* Fills `*shadow` with probes, allocating it first if it is NULL. False, with nothing changed, if
 * memory ran out or there are over 16 million blocks. */
bool bplua_shadow_write(uint32_t **shadow, const bplua_prototype *prototype,
                        bplua_shadow_mode mode);

/* Tells that the line at `offset` has begun, and takes its probe out. */
void bplua_shadow_fire_line(uint32_t *shadow, const bplua_prototype *prototype,
                            bp_function *function, uint32_t offset);

/* Takes out the probe of an arm that fires once, and gives its counter. */
uint32_t bplua_shadow_fire_arm(uint32_t *shadow, const bplua_prototype *prototype,
                               bplua_shadow_mode mode, uint32_t offset, bool is_onward);

#endif
