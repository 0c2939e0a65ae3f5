/* Starting the program again, before its main(), with other libraries or as another file. */
#ifndef HOSTS_LUA_INJECT_RESTART_H
#define HOSTS_LUA_INJECT_RESTART_H

#include <stdbool.h>

/* Set across a restart that put libblockpipe-lua first: what LD_PRELOAD was before. */
#define BPLUA_EARLIER_PRELOAD "BLOCKPIPE_LUA_PRELOAD"

/* A path from the folder of the library that this is in. The caller frees it. NULL unless the file
 * exists. */
char *bplua_beside_library(const char *relative_path);

/* Whether a library is Lua 5.4, compiled as C. */
bool bplua_is_replaceable(const void *function);

/* `program` is NULL for the same one. These return only if they fail, and then change nothing. */
void bplua_restart(const char *program);
void bplua_restart_preloading(const char *libraries);

#endif
