/* blockpipe-lua is Lua's own lua.c, and one option for `blockpipe coverage`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <lauxlib.h>

int bplua_original_main(int argc, char **argv);

/* Compiles each file whose path is on standard input, with a NUL after it. Loading is enough for a
 * recording to list its functions. */
static int list_code(void)
{
    lua_State *L = luaL_newstate();
    char *path = NULL;
    size_t capacity = 0;
    if (!L)
        return EXIT_FAILURE;
    for (; getdelim(&path, &capacity, '\0', stdin) > 0; lua_settop(L, 0)) {
        if (luaL_loadfilex(L, path, "t") != LUA_OK)
            fprintf(stderr, "%s\n", lua_tostring(L, -1));
    }
    free(path);
    lua_close(L);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--list-code") == 0)
        return list_code();
    return bplua_original_main(argc, argv);
}
