/* Usage: RUNNER SCRIPT [ARGUMENT]...
 *
 * The order of pairs() depends on the low 32 bits of the keys' addresses. So that two builds take
 * the same paths, objects get the same low bits in every run, and no address is used twice. */
#include "runner.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <lauxlib.h>
#include <lualib.h>

#define ARENA_BYTES ((size_t)1 << 32)
#define LARGE_SLOT_BYTES 512 /* for the structs that the profiler makes larger */
#define TYPE_PROTOTYPE (LUA_NUMTYPES + 1)

static char *arena;
static size_t arena_used;

static size_t slot_size(size_t type, size_t size)
{
    if (type == LUA_TTHREAD || type == TYPE_PROTOTYPE)
        return size <= LARGE_SLOT_BYTES ? LARGE_SLOT_BYTES : 0;
    bool can_be_key = type == LUA_TTABLE || type == LUA_TFUNCTION || type == LUA_TUSERDATA;
    return can_be_key ? (size + 15) & ~(size_t)15 : 0;
}

/* For a new object, Lua passes its type as the old size. */
static void *allocate(void *user, void *memory, size_t old_size, size_t size)
{
    (void)user;
    size_t slot = memory ? 0 : slot_size(old_size, size);
    if (slot > 0) {
        arena_used += slot;
        return arena_used <= ARENA_BYTES ? arena + arena_used - slot : NULL;
    }
    if (size > 0)
        return realloc(memory, size);
    if ((uintptr_t)memory - (uintptr_t)arena >= ARENA_BYTES)
        free(memory);
    return NULL;
}

static int run_script(lua_State *L, int argc, char **argv)
{
    int status = luaL_loadfile(L, argv[1]);
    for (int index = 2; status == LUA_OK && index < argc; index++)
        lua_pushstring(L, argv[index]);
    if (status == LUA_OK)
        status = lua_pcall(L, argc - 2, 0, 0);
    if (status != LUA_OK)
        fprintf(stderr, "%s\n", lua_tostring(L, -1));
    return status;
}

int main(int argc, char **argv)
{
    char *space = mmap(NULL, 2 * ARENA_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (argc < 2 || space == MAP_FAILED)
        return 2;
    arena = space + (ARENA_BYTES - (uintptr_t)space % ARENA_BYTES);
    lua_State *L = lua_newstate(allocate, NULL);
    luaL_openlibs(L);
    lua_register(L, "inspect", runner_inspect);
    runner_starting(L);
    int status = run_script(L, argc, argv);
    runner_finished();
    lua_close(L);
    return status != LUA_OK;
}
