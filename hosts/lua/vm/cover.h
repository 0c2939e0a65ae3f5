/* A covering session's probes, which the interpreter loop calls. They are in chunks.c. */
#ifndef HOSTS_LUA_VM_COVER_H
#define HOSTS_LUA_VM_COVER_H

#include "vm/extend.h"

#include <stdbool.h>

/* Gives the code to go on with. */
BPLUA_INTERNAL uint8_t bplua_cover_line(const Proto *prototype, const Instruction *pc);

BPLUA_INTERNAL void bplua_cover_arm(const Proto *prototype, const Instruction *branch,
                                    bool is_onward);

#endif
