#include "common/natives.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <lauxlib.h>

#include "common/names.h"

#define MAX_FIELDS_SEARCHED 20000
/* Lua frees a large luaL_Buffer by calling a method of this type, as part of the buffer's user. */
#define BUFFER_METHODS "_UBOX*:"

typedef struct {
    lua_State *L;
    lua_CFunction wanted;
    int fields_left;
    char name[BPLUA_NAME_SIZE];
} name_search;

/* Other modules and the globals often hold aliases of what the standard libraries define. */
typedef enum { STANDARD_LIBRARIES, GLOBALS, OTHER_MODULES } module_rank;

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

/* Looks in the value on top, which is called `owner`. */
static void search_table(name_search *search, const char *owner, const char *separator)
{
    if (lua_tocfunction(search->L, -1) == search->wanted)
        snprintf(search->name, sizeof search->name, "%s", owner);
    if (search->name[0] || !lua_istable(search->L, -1))
        return;
    lua_pushnil(search->L);
    for (const char *key; (key = next_field(search)); lua_pop(search->L, 1)) {
        if (lua_tocfunction(search->L, -1) == search->wanted) {
            snprintf(search->name, sizeof search->name, "%s%s%s", owner, separator, key);
            lua_pop(search->L, 2);
            return;
        }
    }
}

static module_rank rank_of(const char *module)
{
    static const char *const standard[] = {"string", "table", "math",  "io",     "coroutine",
                                           "os",     "utf8",  "debug", "package"};
    for (size_t index = 0; index < sizeof standard / sizeof *standard; index++) {
        if (strcmp(module, standard[index]) == 0)
            return STANDARD_LIBRARIES;
    }
    return strcmp(module, LUA_GNAME) == 0 ? GLOBALS : OTHER_MODULES;
}

/* With package.loaded on top. */
static void search_modules(name_search *search, module_rank rank)
{
    int top = lua_gettop(search->L);
    lua_pushnil(search->L);
    for (const char *key; !search->name[0] && (key = next_field(search)); lua_pop(search->L, 1)) {
        if (rank_of(key) == rank)
            search_table(search, rank == GLOBALS ? "" : key, rank == GLOBALS ? "" : ".");
    }
    lua_settop(search->L, top);
}

/* With the registry on top. */
static void search_metatables(name_search *search)
{
    lua_pushnil(search->L);
    for (const char *key; !search->name[0] && (key = next_field(search)); lua_pop(search->L, 1)) {
        if (!lua_istable(search->L, -1))
            continue;
        const char *type = strcmp(key, LUA_FILEHANDLE) == 0 ? "file" : key;
        search_table(search, type, ":");
        push_field(search, "__index");
        if (!search->name[0])
            search_table(search, type, ":");
        lua_pop(search->L, 1);
    }
}

static void search_state(name_search *search)
{
    int top = lua_gettop(search->L);
    lua_pushvalue(search->L, LUA_REGISTRYINDEX);
    push_field(search, LUA_LOADED_TABLE);
    for (int rank = STANDARD_LIBRARIES; lua_istable(search->L, -1) && rank <= OTHER_MODULES; rank++)
        search_modules(search, (module_rank)rank);
    lua_pop(search->L, 1);
    search_metatables(search);
    lua_settop(search->L, top);
}

/* What no library holds is called what its first caller calls it, but for those that every caller
 * calls something else. */
static const char *name_from_call(lua_State *L, const bplua_frame *frame)
{
    const bplua_c_closure *closure = frame->function->as.object;
    if (frame->function->tag == BPLUA_TAG_C_CLOSURE && closure->upvalue_count > 0 &&
        closure->upvalues[0].tag == BPLUA_TAG_THREAD)
        return "coroutine.wrap";
    const char *name = bplua_name_at_call(L, frame);
    return name ? name : "";
}

static int compare_natives(const void *left, const void *right)
{
    uintptr_t first = ((const bplua_native *)left)->address;
    uintptr_t second = ((const bplua_native *)right)->address;
    return (first > second) - (first < second);
}

static bplua_native *add_native(bplua_natives *natives, lua_State *L, const bplua_frame *frame)
{
    name_search search = {L, bplua_frame_c_function(frame), MAX_FIELDS_SEARCHED, ""};
    search_state(&search);
    if (!search.name[0])
        snprintf(search.name, sizeof search.name, "%s", name_from_call(L, frame));
    size_t name_size = strlen(search.name) + 1;
    bplua_native *native = malloc(sizeof *native + name_size);
    if (!native)
        return NULL;
    *native = (bplua_native){.address = (uintptr_t)search.wanted};
    memcpy(native->name, search.name, name_size);
    bp_function_info info = {.size = sizeof info,
                             .name = search.name[0] ? search.name : "C function",
                             .code_size = 1,
                             .flags = BP_FUNCTION_NATIVE | BP_FUNCTION_UNCOUNTED};
    bool is_hidden = strncmp(search.name, BUFFER_METHODS, strlen(BUFFER_METHODS)) == 0;
    if ((is_hidden || bp_function_register(natives->module, &info, &native->function) == 0) &&
        tsearch(native, &natives->tree, compare_natives))
        return native;
    free(native);
    return NULL;
}

const bplua_native *bplua_natives_find(bplua_natives *natives, bp_vm *vm, lua_State *search,
                                       const bplua_frame *frame)
{
    bplua_native key = {.address = (uintptr_t)bplua_frame_c_function(frame)};
    bplua_native *const *found = tfind(&key, &natives->tree, compare_natives);
    if (found)
        return *found;
    bp_module_info info = {.size = sizeof info, .path = "[C]"};
    if (!natives->module && bp_module_register(vm, &info, &natives->module) != 0)
        return NULL;
    return add_native(natives, search, frame);
}

void bplua_natives_fini(bplua_natives *natives)
{
    tdestroy(natives->tree, free);
}
