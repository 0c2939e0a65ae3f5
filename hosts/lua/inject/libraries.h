/* The Lua libraries of the process. There may be several, of which the one that all can see gets
 * the module. */
#ifndef HOSTS_LUA_INJECT_LIBRARIES_H
#define HOSTS_LUA_INJECT_LIBRARIES_H

#include <stdint.h>

#include "common/which.h"
#include "inject/protocol.h"

/* clang-format off */
#define BPLUA_EACH_INTERPOSED(X)                                                                   \
    X(luaL_openlibs) X(luaL_openselectedlibs) X(lua_call) X(lua_callk) X(lua_pcall) X(lua_pcallk)  \
    X(lua_cpcall) X(lua_resume) X(lua_loadx) X(lua_dump)
/* clang-format on */

/* Their arguments differ between releases, but are all passed like pointers, and are at most six.
 */
typedef int bplua_real(struct lua_State *L, void *second, void *third, void *fourth, void *fifth,
                       void *sixth);

typedef struct {
#define BPLUA_DECLARE_REAL(name) bplua_real *name;
    BPLUA_EACH_INTERPOSED(BPLUA_DECLARE_REAL)
    const bplua_release *release;
    void *identity;
    const bplua_protocol *_Atomic module; /* NULL until it is loaded */
} bplua_lua;

/* The library to which the code at `caller` is linked. It ends the process if there is none, as the
 * dynamic linker would. Any thread. */
bplua_lua *bplua_library_of(const void *caller);

/* Loads the module if that can be done. NULL otherwise. */
const bplua_protocol *bplua_load_module(bplua_lua *library);

/* The one that was loaded, or NULL. */
const bplua_protocol *bplua_loaded_module(void);

/* The caller frees it. NULL if there is no module for this release. */
char *bplua_module_path(const bplua_release *release);

#endif
