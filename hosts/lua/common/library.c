#include "common/library.h"

#include <errno.h>
#include <string.h>

#include "common/compat.h"

#define RECORDING_TYPE "blockpipe.recording"
#define MIN_INTERVAL_SECONDS 10e-6
#define MAX_INTERVAL_SECONDS 60

/* While it records, the registry holds it under its own address. */
typedef struct {
    bp_region *region;
    char path[];
} recording;

static bplua_library *library_of(lua_State *L)
{
    return lua_touserdata(L, lua_upvalueindex(1));
}

static int push_failure(lua_State *L, int status, const char *subject)
{
    lua_pushnil(L);
    lua_pushfstring(L, "%s: %s", subject, strerror(-status));
    lua_pushinteger(L, -status);
    return 3;
}

static void read_counts(lua_State *L, bp_region_options *options)
{
    static const char *const modes[] = {"none", "calls", "blocks", "covered"};
    const char *given = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "";
    for (size_t index = 0; index < sizeof modes / sizeof *modes; index++) {
        if (strcmp(given, modes[index]) == 0)
            options->counts = modes[index];
    }
    luaL_argcheck(L, options->counts, 2, "counts must be 'none', 'calls', 'blocks' or 'covered'");
}

static void read_interval(lua_State *L, bp_region_options *options)
{
    lua_Number seconds = lua_tonumber(L, -1);
    luaL_argcheck(L, seconds >= MIN_INTERVAL_SECONDS && seconds <= MAX_INTERVAL_SECONDS, 2,
                  "interval must be a number of seconds, from 0.00001 to 60");
    options->interval_ns = (uint64_t)(seconds * 1e9 + 0.5);
}

static void read_options(lua_State *L, bp_region_options *options)
{
    if (lua_isnoneornil(L, 2))
        return;
    luaL_checktype(L, 2, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, 2); lua_pop(L, 1)) {
        const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "?";
        if (strcmp(key, "counts") == 0)
            read_counts(L, options);
        else if (strcmp(key, "interval") == 0)
            read_interval(L, options);
        else
            luaL_argerror(
                L, 2, lua_pushfstring(L, "unknown option '%s': use 'counts' or 'interval'", key));
    }
}

static void let_go(lua_State *L, const recording *handle)
{
    lua_pushnil(L);
    bplua_register(L, handle);
}

static int stop(lua_State *L)
{
    recording *handle = luaL_checkudata(L, 1, RECORDING_TYPE);
    bp_region *region = handle->region;
    int status = 0;
    if (region) {
        handle->region = NULL;
        let_go(L, handle);
        status = bp_region_stop(region);
    }
    if (status != 0)
        return push_failure(L, status, handle->path);
    lua_pushboolean(L, true);
    return 1;
}

/* Nobody sees what a __close method returns, so a failure becomes a warning where Lua has those. */
static int close_recording(lua_State *L)
{
    if (stop(L) > 1) {
#if LUA_VERSION_NUM >= 504
        lua_warning(L, "blockpipe: ", 1);
        lua_warning(L, lua_tostring(L, -2), 0);
#endif
    }
    return 0;
}

static int record(lua_State *L)
{
    bp_region_options options = {.size = sizeof options, .path = luaL_checkstring(L, 1)};
    read_options(L, &options);
    if (!library_of(L)->vm)
        return push_failure(L, -ENODEV, "the profiler could not start");
    size_t path_size = strlen(options.path) + 1;
    recording *handle = lua_newuserdata(L, sizeof *handle + path_size);
    handle->region = NULL;
    memcpy(handle->path, options.path, path_size);
    luaL_getmetatable(L, RECORDING_TYPE);
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    bplua_register(L, handle);
    int status = bp_region_start(library_of(L)->vm, &options, &handle->region);
    if (status == 0)
        return 1;
    let_go(L, handle);
    return push_failure(L, status, options.path);
}

static int frame_begin(lua_State *L)
{
    const char *name = luaL_optstring(L, 1, "frame");
    if (library_of(L)->vm)
        bp_frame_begin(library_of(L)->sampler, name);
    return 0;
}

static int frame_end(lua_State *L)
{
    if (library_of(L)->vm)
        bp_frame_end(library_of(L)->sampler);
    return 0;
}

static int label(lua_State *L)
{
    const char *text = luaL_optstring(L, 1, NULL);
    if (library_of(L)->vm)
        bp_vm_set_label(library_of(L)->vm, text);
    return 0;
}

static void define_recording_type(lua_State *L)
{
    luaL_newmetatable(L, RECORDING_TYPE);
    lua_pushcfunction(L, close_recording);
    lua_setfield(L, -2, "__close");
    lua_pushcfunction(L, close_recording);
    lua_setfield(L, -2, "__gc");
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, stop);
    lua_setfield(L, -2, "stop");
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}

bplua_library *bplua_push_library(lua_State *L, bp_vm *vm, bp_sampler *sampler)
{
    static const luaL_Reg functions[] = {{"record", record},
                                         {"frame_begin", frame_begin},
                                         {"frame_end", frame_end},
                                         {"label", label},
                                         {NULL, NULL}};
    define_recording_type(L);
    lua_newtable(L);
    bplua_library *library = lua_newuserdata(L, sizeof *library);
    *library = (bplua_library){vm, sampler};
    lua_pushvalue(L, -1);
    bplua_register(L, library);
    bplua_set_functions(L, functions);
    return library;
}
