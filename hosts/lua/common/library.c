#include "common/library.h"

#include <errno.h>
#include <string.h>

#include <lauxlib.h>

#define RECORDING_TYPE "blockpipe.recording"
#define MIN_INTERVAL_SECONDS 10e-6
#define MAX_INTERVAL_SECONDS 60

/* Its user value is the path. While it records, the registry holds it under its own address. */
typedef struct {
    bp_region *region;
} recording;

static bplua_library *library_of(lua_State *L)
{
    return lua_touserdata(L, lua_upvalueindex(1));
}

static int push_failure(lua_State *L, int status, const char *path)
{
    errno = -status;
    return luaL_fileresult(L, 0, path);
}

static void read_counts(lua_State *L, bp_region_options *options)
{
    static const char *const modes[] = {"none", "calls", "blocks"};
    const char *given = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "";
    for (size_t index = 0; index < sizeof modes / sizeof *modes; index++) {
        if (strcmp(given, modes[index]) == 0)
            options->counts = modes[index];
    }
    luaL_argcheck(L, options->counts, 2, "counts must be 'none', 'calls' or 'blocks'");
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

static int finish(lua_State *L, recording *handle)
{
    bp_region *region = handle->region;
    if (!region)
        return 0;
    handle->region = NULL;
    lua_pushnil(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, handle);
    return bp_region_stop(region);
}

static int stop(lua_State *L)
{
    int status = finish(L, luaL_checkudata(L, 1, RECORDING_TYPE));
    lua_getiuservalue(L, 1, 1);
    return status == 0 ? luaL_fileresult(L, 1, NULL) : push_failure(L, status, lua_tostring(L, -1));
}

/* Nobody sees what a __close method returns, so a failure becomes a warning. */
static int close_recording(lua_State *L)
{
    if (stop(L) > 1) {
        lua_warning(L, "blockpipe: ", 1);
        lua_warning(L, lua_tostring(L, -2), 0);
    }
    return 0;
}

static int record(lua_State *L)
{
    bp_region_options options = {.size = sizeof options, .path = luaL_checkstring(L, 1)};
    read_options(L, &options);
    if (!library_of(L)->vm)
        return push_failure(L, -ENODEV, "the profiler could not start");
    recording *handle = lua_newuserdatauv(L, sizeof *handle, 1);
    handle->region = NULL;
    luaL_setmetatable(L, RECORDING_TYPE);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, handle);
    int status = bp_region_start(library_of(L)->vm, &options, &handle->region);
    if (status == 0)
        return 1;
    lua_pushnil(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, handle);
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

static void define_recording_type(lua_State *L)
{
    static const luaL_Reg methods[] = {{"stop", stop}, {NULL, NULL}};
    static const luaL_Reg events[] = {
        {"__close", close_recording}, {"__gc", close_recording}, {NULL, NULL}};
    luaL_newmetatable(L, RECORDING_TYPE);
    luaL_setfuncs(L, events, 0);
    luaL_newlib(L, methods);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}

bplua_library *bplua_push_library(lua_State *L, bp_vm *vm, bp_sampler *sampler)
{
    static const luaL_Reg functions[] = {
        {"record", record}, {"frame_begin", frame_begin}, {"frame_end", frame_end}, {NULL, NULL}};
    define_recording_type(L);
    luaL_newlibtable(L, functions);
    bplua_library *library = lua_newuserdatauv(L, sizeof *library, 0);
    *library = (bplua_library){vm, sampler};
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, library);
    luaL_setfuncs(L, functions, 1);
    return library;
}
