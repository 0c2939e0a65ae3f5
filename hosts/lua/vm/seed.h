/* Compiled ahead of lstate.c and ltablib.c. With BLOCKPIPE_LUA_SEED set, the order of string keys
 * and the pivots of table.sort() are the same in every run, and so are the counts. */
#ifndef HOSTS_LUA_VM_SEED_H
#define HOSTS_LUA_VM_SEED_H

__attribute__((visibility("hidden"))) unsigned bplua_seed(const void *address);

#define luai_makeseed(L) bplua_seed(L)
#define l_randomizePivot() bplua_seed(0)

#endif
