#include "jit/resets.h"

#include <dlfcn.h>

#include "jit/imports.h"
#include "jit/state.h"

#define NAME "lua_resetthread"

typedef void resetter(lua_State *L, lua_State *thread);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int follower_count;
static resetter *_Atomic original;

/* threads.c takes a change of `built_in` for a call that did not come here. */
static void reset_thread(lua_State *L, lua_State *thread)
{
    const bplua_state *state = lua_status(thread) == LUA_YIELD ? bplua_state_of(L) : NULL;
    if (state && state->jit)
        bplj_chunks_end_thread(&state->jit->chunks, thread);
    uint8_t stamp = ((bplj_thread *)thread)->built_in;
    original(L, thread);
    ((bplj_thread *)thread)->built_in = stamp;
}

/* Lua 5.4 has a function of that name too. */
static resetter *find_original(void)
{
    Dl_info of_found, of_luajit;
    void *found = dlsym(RTLD_DEFAULT, NAME);
    dlerror();
    bool is_luajits = found && dladdr(found, &of_found) &&
                      dladdr((void *)luaJIT_setmode, &of_luajit) &&
                      of_found.dli_fbase == of_luajit.dli_fbase;
    return is_luajits ? (resetter *)found : NULL;
}

bool bplj_resets_follow(void)
{
    resetter *found = find_original();
    pthread_mutex_lock(&lock);
    follower_count++;
    if (found)
        original = found;
    bool is_followed = !found || bplj_import_redirect_all(NAME, (uintptr_t)reset_thread);
    pthread_mutex_unlock(&lock);
    return is_followed;
}

void bplj_resets_forget(void)
{
    pthread_mutex_lock(&lock);
    if (--follower_count == 0 && original)
        bplj_import_redirect_all(NAME, (uintptr_t)original);
    pthread_mutex_unlock(&lock);
}
