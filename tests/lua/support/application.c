/* Usage: application SCRIPT THREADS STATES
 *
 * An application that knows only Lua's API. Each thread makes states one after the other, runs the
 * script in them, and pauses outside Lua before it calls their global function `finish`. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#define MAX_THREADS 16
#define PAUSE_NS 5000000

static void run_state(const char *script)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    int failed = luaL_dofile(L, script);
    nanosleep(&(struct timespec){0, PAUSE_NS}, NULL);
    if (failed || luaL_dostring(L, "finish()")) {
        fprintf(stderr, "%s\n", lua_tostring(L, -1));
        exit(1);
    }
    lua_close(L);
}

static void *run_states(void *user)
{
    char **arguments = user;
    for (long count = strtol(arguments[3], NULL, 10); count > 0; count--)
        run_state(arguments[1]);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    long count = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
    if (count < 1 || count > MAX_THREADS)
        return 2;
    for (long index = 0; index < count; index++)
        pthread_create(&threads[index], NULL, run_states, argv);
    for (long index = 0; index < count; index++)
        pthread_join(threads[index], NULL);
    return 0;
}
