#include "common/natives.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Lua frees a large luaL_Buffer by calling a method of this type, as part of the buffer's user. */
#define BUFFER_METHODS "_UBOX*:"

typedef struct {
    lua_State *L;
    uintptr_t wanted;
    int fields_left;
    bplua_native_name name;
} name_search;

/* Most of LuaJIT's built-in functions are written in assembler, and have no C function. */
uintptr_t bplua_native_address(lua_State *L, int index)
{
    lua_CFunction function = lua_tocfunction(L, index);
    if (function || !lua_iscfunction(L, index))
        return (uintptr_t)function;
    return (uintptr_t)lua_topointer(L, index);
}

bplua_holder bplua_holder_of_module(const char *module)
{
    static const char *const standard[] = {"string", "table", "math",  "io",      "coroutine",
                                           "os",     "utf8",  "debug", "package", "ffi"};
    for (size_t index = 0; index < sizeof standard / sizeof *standard; index++) {
        if (strcmp(module, standard[index]) == 0)
            return BPLUA_IN_STANDARD_LIBRARY;
    }
    return strcmp(module, "_G") == 0 ? BPLUA_IN_GLOBALS : BPLUA_IN_MODULE;
}

void bplua_offer_name(bplua_native_name *best, bplua_holder holder, const char *owner,
                      const char *key)
{
    if (holder >= best->holder)
        return;
    best->holder = holder;
    if (!key || holder == BPLUA_IN_GLOBALS)
        snprintf(best->text, sizeof best->text, "%s", key ? key : owner);
    else
        snprintf(best->text, sizeof best->text, "%s%c%s",
                 strcmp(owner, "FILE*") == 0 ? "file" : owner,
                 holder == BPLUA_IN_METATABLE ? ':' : '.', key);
}

/* Steps through the table under the key on the stack, and gives the next key that is a string, with
 * its value pushed. At the end the key is popped. */
static const char *next_field(name_search *search)
{
    lua_State *L = search->L;
    while (search->fields_left-- > 0) {
        if (!lua_next(L, -2))
            return NULL;
        if (lua_type(L, -2) == LUA_TSTRING)
            return lua_tostring(L, -2);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return NULL;
}

/* Pushes a field of the table on top, or nil. lua_getfield() might allocate the key. */
static void push_field(name_search *search, const char *wanted)
{
    lua_pushnil(search->L);
    for (const char *key; (key = next_field(search)); lua_pop(search->L, 1)) {
        if (strcmp(key, wanted) == 0) {
            lua_remove(search->L, -2);
            return;
        }
    }
    lua_pushnil(search->L);
}

static bool is_found(const name_search *search)
{
    return search->name.holder != BPLUA_IN_NOTHING;
}

/* Looks in the value on top, which is called `owner`. */
static void search_table(name_search *search, bplua_holder holder, const char *owner)
{
    if (bplua_native_address(search->L, -1) == search->wanted)
        bplua_offer_name(&search->name, holder, owner, NULL);
    if (is_found(search) || !lua_istable(search->L, -1))
        return;
    lua_pushnil(search->L);
    for (const char *key; (key = next_field(search)); lua_pop(search->L, 1)) {
        if (bplua_native_address(search->L, -1) == search->wanted) {
            bplua_offer_name(&search->name, holder, owner, key);
            lua_pop(search->L, 2);
            return;
        }
    }
}

/* With package.loaded on top. */
static void search_modules(name_search *search, bplua_holder holder)
{
    int top = lua_gettop(search->L);
    lua_pushnil(search->L);
    for (const char *key; !is_found(search) && (key = next_field(search)); lua_pop(search->L, 1)) {
        if (bplua_holder_of_module(key) == holder)
            search_table(search, holder, key);
    }
    lua_settop(search->L, top);
}

/* With the registry on top. */
static void search_metatables(name_search *search)
{
    lua_pushnil(search->L);
    for (const char *key; !is_found(search) && (key = next_field(search)); lua_pop(search->L, 1)) {
        if (!lua_istable(search->L, -1))
            continue;
        search_table(search, BPLUA_IN_METATABLE, key);
        push_field(search, "__index");
        search_table(search, BPLUA_IN_METATABLE, key);
        lua_pop(search->L, 1);
    }
}

bplua_native_name bplua_search_native(lua_State *L, uintptr_t address)
{
    name_search search = {L, address, BPLUA_MAX_FIELDS_SEARCHED, {BPLUA_IN_NOTHING, ""}};
    int top = lua_gettop(L);
    lua_pushvalue(L, LUA_REGISTRYINDEX);
    push_field(&search, "_LOADED");
    for (int holder = 0; lua_istable(L, -1) && holder <= BPLUA_IN_MODULE; holder++)
        search_modules(&search, (bplua_holder)holder);
    lua_pop(L, 1);
    search_metatables(&search);
    lua_settop(L, top);
    return search.name;
}

static int compare_natives(const void *left, const void *right)
{
    uintptr_t first = ((const bplua_native *)left)->address;
    uintptr_t second = ((const bplua_native *)right)->address;
    return (first > second) - (first < second);
}

const bplua_native *bplua_natives_add(bplua_natives *natives, bp_vm *vm, uintptr_t address,
                                      const char *name)
{
    bp_module_info module = {.size = sizeof module, .path = "[C]"};
    if (!natives->module && bp_module_register(vm, &module, &natives->module) != 0)
        return NULL;
    size_t name_size = strlen(name) + 1;
    bplua_native *native = malloc(sizeof *native + name_size);
    if (!native)
        return NULL;
    *native = (bplua_native){.address = address};
    memcpy(native->name, name, name_size);
    bp_function_info info = {.size = sizeof info,
                             .name = name[0] ? name : "C function",
                             .code_size = 1,
                             .flags = BP_FUNCTION_NATIVE | BP_FUNCTION_UNCOUNTED};
    bool is_hidden = strncmp(name, BUFFER_METHODS, strlen(BUFFER_METHODS)) == 0;
    if ((is_hidden || bp_function_register(natives->module, &info, &native->function) == 0) &&
        tsearch(native, &natives->tree, compare_natives))
        return native;
    free(native);
    return NULL;
}

const bplua_native *bplua_natives_find(const bplua_natives *natives, uintptr_t address)
{
    bplua_native *const *found =
        tfind(&(bplua_native){.address = address}, &natives->tree, compare_natives);
    return found ? *found : NULL;
}

void bplua_natives_fini(bplua_natives *natives)
{
    tdestroy(natives->tree, free);
}
