/* blockpipe-lua is Lua's own lua.c, and one option for `blockpipe coverage`. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <lauxlib.h>

int bplua_original_main(int argc, char **argv);

/* Gives the file a statement on each line that has anything but a comment. */
static const char *read_stand_in(lua_State *L, void *user, size_t *size)
{
    (void)L;
    FILE *file = user;
    int first;
    while ((first = getc(file)) == ' ' || first == '\t' || first == '\r')
        continue;
    int next = first == '\n' || first == EOF ? first : getc(file);
    bool is_code = first != '\n' && !(first == '-' && next == '-');
    while (next != '\n' && next != EOF)
        next = getc(file);
    const char *line = first == EOF ? "" : is_code ? "_ = 0\n" : "\n";
    *size = strlen(line);
    return line;
}

/* One that is for another Lua, with LuaJIT's 1ULL for instance, must still count as missed. */
static void list_lines(lua_State *L, const char *path)
{
    FILE *file = fopen(path, "r");
    fprintf(stderr, "blockpipe: warning: %s%s\n", lua_tostring(L, -1),
            file ? "; all its lines count as missed" : "");
    if (!file)
        return;
    lua_load(L, read_stand_in, file, lua_pushfstring(L, "@%s", path), "t");
    fclose(file);
}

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
            list_lines(L, path);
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
