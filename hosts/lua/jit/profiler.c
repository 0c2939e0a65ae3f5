#include "jit/profiler.h"

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include <lauxlib.h>

#define NEVER "i1000000000" /* milliseconds */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static lua_State *occupant;
static bplj_sample_callback *shared_callback;
static int watched_count;

/* What starting and stopping LuaJIT's profiler overwrite. */
typedef struct {
    struct sigaction action;
    struct itimerval timer;
} settings;

static settings read_settings(void)
{
    settings saved;
    sigaction(SIGPROF, NULL, &saved.action);
    getitimer(ITIMER_PROF, &saved.timer);
    return saved;
}

static void restore_settings(const settings *saved)
{
    setitimer(ITIMER_PROF, &saved->timer, NULL);
    sigaction(SIGPROF, &saved->action, NULL);
}

/* A start that is refused says nothing, but leaves the handler as it was. */
static void occupy(const settings *before)
{
    occupant = luaL_newstate();
    if (!occupant)
        return;
    luaJIT_profile_start(occupant, NEVER, shared_callback, NULL);
    if (read_settings().action.sa_handler == before->action.sa_handler) {
        lua_close(occupant);
        occupant = NULL;
    }
}

bool bplj_profiler_watch(lua_State *L, bplj_sample_callback *callback)
{
    pthread_mutex_lock(&lock);
    settings saved = read_settings();
    shared_callback = callback;
    if (!occupant)
        occupy(&saved);
    bool is_watched = occupant != NULL;
    if (is_watched)
        luaJIT_profile_start(L, "l", callback, NULL); /* it takes the mode, and no more */
    watched_count += is_watched;
    restore_settings(&saved);
    pthread_mutex_unlock(&lock);
    return is_watched;
}

/* Only the state that has the profiler can give up its mode. */
void bplj_profiler_unwatch(lua_State *L)
{
    pthread_mutex_lock(&lock);
    settings saved = read_settings();
    luaJIT_profile_stop(occupant);
    luaJIT_profile_start(L, NEVER, shared_callback, NULL);
    luaJIT_profile_stop(L);
    if (--watched_count > 0) {
        luaJIT_profile_start(occupant, NEVER, shared_callback, NULL);
    } else {
        lua_close(occupant);
        occupant = NULL;
    }
    restore_settings(&saved);
    pthread_mutex_unlock(&lock);
}

/* Setting the hook, to what it is, makes the interpreter rebuild its table for the flag. */
static void set_flag(bplj_core *core, uint8_t flag)
{
    lua_State *L = core->main_thread;
    core->hooks = (uint8_t)((core->hooks & ~BPLJ_SAMPLE_IS_DUE) | flag);
    lua_sethook(L, lua_gethook(L), lua_gethookmask(L), lua_gethookcount(L));
}

/* Setting the hook would abort a trace that is being recorded, and count against its code. The
 * table is rebuilt anyway when the recording ends.
 *
 * A signal in the middle of LuaJIT's own rebuilding can leave the flag up and the table deaf to it,
 * so that compiled code exits without end. The next one, after the silence, mends that. */
void bplj_profiler_raise_flag(bplj_core *core)
{
    if (core->hooks & BPLJ_SAMPLE_IS_DUE)
        set_flag(core, 0);
    else if (core->dispatch & BPLJ_IS_RECORDING) {
        core->hooks |= BPLJ_SAMPLE_IS_DUE;
        return;
    }
    set_flag(core, BPLJ_SAMPLE_IS_DUE);
}
