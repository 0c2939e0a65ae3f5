/* Usage: RUNNER SCRIPT [steps]
 *
 * Runs a script under a clock that owes nothing to the machine. It moves when the script calls
 * pass(milliseconds); or with `steps`, by a fixed amount whenever the script's thread reads it. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

#include <blockpipe/provider.h>
#include <lauxlib.h>
#include <lualib.h>

#define STEP_NS 100000
#define MILLISECOND_NS 1000000

static atomic_ullong now_ns = 1000ULL * MILLISECOND_NS;
static pthread_t script_thread;
static bool is_stepping;
static bool has_ticker;
static atomic_bool is_interrupted;
static void (*host_interrupt)(void *user);

static uint64_t read_clock(void *user)
{
    (void)user;
    uint64_t step = is_stepping && pthread_equal(pthread_self(), script_thread) ? STEP_NS : 0;
    return atomic_fetch_add(&now_ns, step) + step;
}

/* An interrupt from the script's own core finds it standing still, which is the easy case. */
static void move_threads_apart(void)
{
    const pthread_t threads[] = {script_thread, pthread_self()};
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2)
        return;
    for (int core = 0, placed = 0; placed < 2; core++) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(core, &one);
        if (CPU_ISSET(core, &allowed))
            pthread_setaffinity_np(threads[placed++], sizeof one, &one);
    }
}

static void interrupt(void *user)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (is_stepping && !pthread_equal(pthread_self(), script_thread))
        pthread_once(&once, move_threads_apart);
    host_interrupt(user);
    is_interrupted = true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's --wrap */
int __real_bp_provider_create(const bp_provider_options *options, bp_provider **provider);
int __real_bp_vm_create(bp_provider *provider, const bp_vm_options *options, bp_vm **vm);

int __wrap_bp_provider_create(const bp_provider_options *options, bp_provider **provider)
{
    bp_provider_options own = *options;
    own.clock_ns = read_clock;
    return __real_bp_provider_create(&own, provider);
}

int __wrap_bp_vm_create(bp_provider *provider, const bp_vm_options *options, bp_vm **vm)
{
    bp_vm_options own = *options;
    host_interrupt = options->interrupt;
    own.interrupt = interrupt;
    has_ticker = bp_provider_descriptor(provider) < 0;
    return __real_bp_vm_create(provider, &own, vm);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* It lasts until the provider's thread has noticed, as a call that really took so long would. */
static int pass(lua_State *L)
{
    is_interrupted = false;
    now_ns += (uint64_t)luaL_checkinteger(L, 1) * MILLISECOND_NS;
    while (has_ticker && !is_interrupted)
        sched_yield();
    sched_yield(); /* a signal that is on its way arrives at a system call's end */
    return 0;
}

static int now(lua_State *L)
{
    lua_pushinteger(L, (lua_Integer)(now_ns / MILLISECOND_NS));
    return 1;
}

__attribute__((weak)) int luaopen_blockpipe(lua_State *L);

int main(int argc, char **argv)
{
    script_thread = pthread_self();
    is_stepping = argc > 2;
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    if (luaopen_blockpipe)
        luaL_requiref(L, "blockpipe", luaopen_blockpipe, false);
    lua_register(L, "pass", pass);
    lua_register(L, "now", now);
    int status = luaL_dofile(L, argv[1]);
    if (status != LUA_OK)
        fprintf(stderr, "%s\n", lua_tostring(L, -1));
    lua_close(L);
    return status;
}
