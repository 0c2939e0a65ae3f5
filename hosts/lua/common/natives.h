/* C functions, named after the library or metatable that holds them: string.rep, file:read. It
 * needs only the C API, of any release. */
#ifndef HOSTS_LUA_COMMON_NATIVES_H
#define HOSTS_LUA_COMMON_NATIVES_H

#include <blockpipe/provider.h>

#include <lua.h>

#define BPLUA_NAME_SIZE 200 /* bytes, with the NUL; longer names are cut */

/* The search neither allocates in the Lua heap nor raises errors, but needs this much stack. */
#define BPLUA_NATIVE_SEARCH_SLOTS 10
#define BPLUA_MAX_FIELDS_SEARCHED 20000

typedef struct {
    uintptr_t address;
    bp_function *function; /* NULL if its time is its caller's */
    char name[];           /* empty if none was found */
} bplua_native;

/* Zeroed, it is empty. The functions stay registered for as long as their VM lives. */
typedef struct {
    bp_module *module;
    void *tree;
} bplua_natives;

void bplua_natives_fini(bplua_natives *natives);

/* NULL if it was not added yet. */
const bplua_native *bplua_natives_find(const bplua_natives *natives, uintptr_t address);

/* NULL if memory ran out. */
const bplua_native *bplua_natives_add(bplua_natives *natives, bp_vm *vm, uintptr_t address,
                                      const char *name);

/* What tells the value from other C functions; 0 unless it is one. */
uintptr_t bplua_native_address(lua_State *L, int index);

/* What holds a C function, best first: other modules and the globals often hold aliases of what the
 * standard libraries define. */
typedef enum {
    BPLUA_IN_STANDARD_LIBRARY,
    BPLUA_IN_GLOBALS,
    BPLUA_IN_MODULE,
    BPLUA_IN_METATABLE,
    BPLUA_IN_NOTHING
} bplua_holder;

/* The best name so far. Start with BPLUA_IN_NOTHING and no text. */
typedef struct {
    bplua_holder holder;
    char text[BPLUA_NAME_SIZE];
} bplua_native_name;

bplua_holder bplua_holder_of_module(const char *module);

/* `key` is NULL if the module is the function itself. */
void bplua_offer_name(bplua_native_name *best, bplua_holder holder, const char *owner,
                      const char *key);

/* `L` is any thread of the state. */
bplua_native_name bplua_search_native(lua_State *L, uintptr_t address);

#endif
