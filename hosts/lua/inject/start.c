/* What libblockpipe-inject does before main(), for the programs in which standing in for Lua's
 * functions is not enough, or not the best that can be done. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inject/libraries.h"
#include "inject/restart.h"

/* It gives the variable back, loads the module, and runs what the variable held. */
#define INIT_SCRIPT                                                                                \
    "local own, module = [==[%s]==], [==[%s]==] "                                                  \
    "local earlier = package.loadlib(own, 'blockpipe_restore_init') "                              \
    "local open = package.loadlib(module, 'luaopen_blockpipe_unasked') "                           \
    "if earlier then earlier() end if open then pcall(open) end "                                  \
    "local text = os.getenv('%s') or '' "                                                          \
    "if text:sub(1, 1) == '@' then dofile(text:sub(2)) "                                           \
    "elseif text ~= '' then assert((loadstring or load)(text, '=%s'))() end"

static char init_variable[sizeof "LUA_INIT_5_1"];
static char *earlier_init;

/* A lua_CFunction, of any release. */
__attribute__((visibility("default"))) int blockpipe_restore_init(void *L)
{
    (void)L;
    if (earlier_init)
        setenv(init_variable, earlier_init, 1);
    else
        unsetenv(init_variable);
    return 0;
}

/* Lua's own programs hold their Lua, so nothing can stand in for its functions. */
static void load_through_init(const bplua_release *release)
{
    Dl_info own;
    char *module = bplua_module_path(release);
    char *script = NULL;
    snprintf(init_variable, sizeof init_variable, "LUA_INIT_5_%c", release->version[2]);
    if (strcmp(release->version, "5.1") == 0 || !getenv(init_variable))
        init_variable[strlen("LUA_INIT")] = '\0';
    const char *earlier = getenv(init_variable);
    earlier_init = earlier ? strdup(earlier) : NULL;
    if (module && dladdr((void *)load_through_init, &own) &&
        asprintf(&script, INIT_SCRIPT, own.dli_fname, module, init_variable, init_variable) >= 0) {
        setenv(init_variable, script, 1);
        free(script);
    }
    free(module);
}

/* lua, lua5.3, luajit or luajit-2.1.0, but not luatex. */
static bool is_interpreter(void)
{
    char path[4096];
    ssize_t size = readlink("/proc/self/exe", path, sizeof path - 1);
    path[size > 0 ? size : 0] = '\0';
    const char *name = strrchr(path, '/');
    return name && (strncmp(name, "/luajit", strlen("/luajit")) == 0 ||
                    (strncmp(name, "/lua", strlen("/lua")) == 0 &&
                     name[strlen("/lua") + strspn(name + strlen("/lua"), "0123456789.-")] == '\0'));
}

static bool are_blocks_wanted(void)
{
    const char *counts = getenv("BLOCKPIPE_COUNTS");
    return counts && (strcmp(counts, "blocks") == 0 || strcmp(counts, "covered") == 0);
}

static void become_own_interpreter(void)
{
    char *program = bplua_beside_library(BPLUA_INSTALLED_PROGRAMS "/blockpipe-lua");
    program = program ? program : bplua_beside_library("../bin/blockpipe-lua");
    if (program)
        bplua_restart(program);
    free(program);
}

static void preload_own_library(void)
{
    const char *earlier = getenv("LD_PRELOAD");
    char *own = bplua_beside_library(BPLUA_OWN_LIBRARY);
    char *libraries = NULL;
    if (own && earlier && asprintf(&libraries, "%s:%s", own, earlier) >= 0) {
        setenv(BPLUA_EARLIER_PRELOAD, earlier, 1);
        bplua_restart_preloading(libraries);
        unsetenv(BPLUA_EARLIER_PRELOAD);
        free(libraries);
    }
    free(own);
}

static void choose_way(void)
{
    const char *earlier_preload = getenv(BPLUA_EARLIER_PRELOAD);
    if (earlier_preload) { /* the program's children may have another Lua */
        setenv("LD_PRELOAD", earlier_preload, 1);
        unsetenv(BPLUA_EARLIER_PRELOAD);
        return;
    }
    void *first = dlsym(RTLD_DEFAULT, "lua_gettop");
    if (!first || dlsym(RTLD_DEFAULT, "bp_lua_start"))
        return;
    if (first == dlsym(RTLD_NEXT, "lua_gettop")) {
        if (bplua_is_replaceable(first))
            preload_own_library();
        return;
    }
    const bplua_release *release = is_interpreter() ? bplua_release_in(RTLD_DEFAULT) : NULL;
    if (release && strcmp(release->version, "5.4") == 0 && are_blocks_wanted())
        become_own_interpreter();
    if (release)
        load_through_init(release);
}

static __attribute__((constructor)) void start(void)
{
    choose_way();
    dlerror();
}
