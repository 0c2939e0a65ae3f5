/* `require "blockpipe"` in an unmodified Lua, from 5.1 to 5.5, or in LuaJIT. */
#include <dlfcn.h>

#include "alarm/alarm.h"
#include "common/busted.h"
#include "common/process.h"
#include "jit/jit.h"
#include "memory/chain.h"
#include "stock/entries.h"
#include "stock/frames.h"
#include "stock/hook.h"
#include "stock/onlooker.h"
#include "stock/overrides.h"
#include "stock/release.h"

#if LUA_VERSION_NUM < 501 || LUA_VERSION_NUM > 505
#error "This module needs a Lua from 5.1 to 5.5, or LuaJIT"
#endif

#define EXPORTED __attribute__((visibility("default")))

const char bplua_state_key = 0;

static int live_states; /* in the whole process */

static const char *counts_hint(const bplua_state *state)
{
    if (state->jit)
        return "LuaJIT counts blocks only in code that is loaded with probes: start the program "
               "with BLOCKPIPE_COUNTS=blocks in its environment";
    if (LUA_VERSION_NUM == 504)
        return "stock Lua counts only calls; for blocks, run the program with blockpipe-lua or "
               "link it with libblockpipe-lua";
    return "this Lua counts only calls; for blocks, run the program with blockpipe-lua (Lua 5.4) "
           "or with LuaJIT";
}

static bp_provider *open_provider(const bplua_state *state)
{
    bp_provider *provider;
    bp_provider_options options = {
        .runtime_name = state->jit ? "LuaJIT" : "Lua",
        .runtime_version = state->jit ? "2.1" : bplua_own_version,
        .default_counts = bplua_jit_has_probes(state) ? BP_COUNTS_BLOCKS : BP_COUNTS_NONE,
        .most_counts = bplua_jit_has_probes(state) ? BP_COUNTS_BLOCKS : BP_COUNTS_CALLS,
        .can_cover = bplua_jit_has_probes(state),
        .finish_on_sigterm = true,
        .counts_hint = counts_hint(state)};
    bplua_process_start(options, &provider);
    return provider;
}

/* Lua unloads the module when the last state that required it closes. */
static __attribute__((destructor)) void close_provider(void)
{
    if (__atomic_load_n(&live_states, __ATOMIC_ACQUIRE) == 0)
        bplua_process_stop();
}

static void interrupt(void *user)
{
    bplua_state *state = user;
    state->is_interrupted = true;
    bplua_alarm_raise(state->alarm);
}

static uint64_t heap_bytes(void *user)
{
    const bplua_state *state = user;
    int kilobytes = lua_gc(state->main_thread, LUA_GCCOUNT, 0); /* negative in a finalizer */
    return kilobytes > 0 ? (uint64_t)kilobytes * 1024 : 0;
}

static const bplua_resume *innermost_resume(void *user)
{
    const bplua_state *state = user;
    return bplua_resumes_innermost(&state->resumes);
}

static lua_Alloc standard_allocator(void)
{
    lua_State *scratch = luaL_newstate();
    lua_Alloc allocator = scratch ? lua_getallocf(scratch, NULL) : NULL;
    if (scratch)
        lua_close(scratch);
    return allocator;
}

static bool walk_blocked_stack(void *user, bp_stack *stack)
{
    bplua_state *state = user;
    bp_stack_set_thread(stack, bplua_alarm_thread(state->alarm));
    return bplua_hook_walk_waiting_stack(state, stack) || bplua_onlooker_walk(state, stack);
}

/* Lua unloads its modules before it frees the rest of a state. */
static void stay_loaded(void)
{
    Dl_info library;
    if (dladdr(&live_states, &library))
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static void stop_profiling(bplua_state *state)
{
    bplua_entries_remove(state);
    bplua_hook_admit_losses(state);
    bplua_jit_end_frames(state);
    bplua_memory_close(&state->memory);
    bplua_jit_stop(state);
    bplua_known_clear(&state->known);
    bp_sampler_destroy(state->sampler);
    bplua_onlooker_destroy(state->onlooker);
    bp_vm_destroy(state->vm);
    bplua_alarm_destroy(state->alarm);
    bplua_natives_fini(&state->natives);
    bplua_jit_close(state);
    if (bplua_chain_has_stuck_link())
        stay_loaded();
    state->vm = state->library->vm = NULL;
    state->probes = (bp_probes){0};
    state->is_counting = state->resting_mask = 0;
    state->is_interrupted = false;
    __atomic_fetch_sub(&live_states, 1, __ATOMIC_RELEASE);
}

static bool create_vm(bplua_state *state, bp_provider *provider)
{
    bp_vm_options options = {.size = sizeof options,
                             .name = "Lua",
                             .interrupt = interrupt,
                             .switch_probes = bplua_hook_switch_probes,
                             .heap_bytes = heap_bytes,
                             .user = state,
                             .sampling = BP_SAMPLE_ON_INTERRUPT,
                             .gather_counters = bplua_jit_gather_counters};
    if (bplua_jit_has_probes(state))
        options.tell_frames = bplua_jit_tell_frames;
    bp_sampler_options sampling = {.size = sizeof sampling,
                                   .walk_stack = bplua_hook_walk_stack,
                                   .user = state,
                                   .walk_blocked_stack = walk_blocked_stack};
    state->alarm = bplua_alarm_create(bplua_hook_ring, state);
    return state->alarm && bp_vm_create(provider, &options, &state->vm) == 0 &&
           bp_sampler_create(state->vm, &sampling, &state->sampler) == 0;
}

static void start_profiling(bplua_state *state, lua_State *L)
{
    __atomic_fetch_add(&live_states, 1, __ATOMIC_RELAXED);
    bp_provider *provider = open_provider(state);
    if (!provider || !create_vm(state, provider)) {
        stop_profiling(state);
        return;
    }
    state->memory = (bplua_memory){state->main_thread,
                                   state->sampler,
                                   innermost_resume,
                                   bplua_hook_walk_stack,
                                   bplua_hook_arm,
                                   .user = state,
                                   .standard_allocator = standard_allocator};
    bplua_memory_watch(&state->memory, state->vm);
    *state->library = (bplua_library){state->vm, state->sampler};
    bplua_hook_poll(state, (bplua_stop_place){L, 0});
}

static int close_state(lua_State *L)
{
    bplua_state *state = lua_touserdata(L, 1);
    if (state->vm)
        stop_profiling(state);
    return 0;
}

static lua_State *main_thread_of(lua_State *L)
{
#if LUA_VERSION_NUM == 501
    lua_State *main_thread = lua_pushthread(L) ? L : bplua_jit_main_thread(L);
    if (!main_thread)
        luaL_error(L, "in Lua 5.1, require blockpipe outside any coroutine");
#else
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    lua_State *main_thread = lua_tothread(L, -1);
#endif
    lua_pop(L, 1);
    return main_thread;
}

/* The registry keeps it under `key`. */
static lua_State *create_spare_thread(lua_State *L, const void *key, int room)
{
    lua_State *thread = lua_newthread(L);
    bplua_register(L, key);
    if (!lua_checkstack(thread, room))
        luaL_error(L, "not enough memory");
    return thread;
}

/* The registry has the module's table under the address of `library`. */
static bplua_state *create_state(lua_State *L)
{
    bplua_state *state = lua_newuserdata(L, sizeof *state);
    *state = (bplua_state){.main_thread = main_thread_of(L),
                           .first_thread = pthread_self(),
                           .staying_lock = PTHREAD_MUTEX_INITIALIZER};
    state->search = create_spare_thread(L, &state->search, 2 * BPLUA_NATIVE_SEARCH_SLOTS);
#if LUA_VERSION_NUM == 504
    state->has_collector_flags = bplua_running_release() >= 4;
#endif
    bool is_jit = bplua_jit_is_running();
    if (!bplua_frames_are_readable(L) ||
        !bplua_resumes_init(&state->resumes, state->main_thread,
                            create_spare_thread(L, &state->resumes, BPLUA_MAX_RESUMES), !is_jit))
        luaL_error(L, "blockpipe does not know this build of Lua: use blockpipe-lua");
    state->library = bplua_push_library(L, NULL, NULL);
    bplua_register(L, &state->library);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, close_state);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    bplua_register(L, &bplua_state_key);
    if (is_jit)
        bplua_jit_open(state, L, bplua_hook, bplua_hook_poll);
    else
        bplua_borrowing_init(&state->borrowing, state->search);
    return state;
}

static bplua_state *open_state(lua_State *L)
{
    bplua_state *state = bplua_state_of(L);
    if (state)
        return state;
    state = create_state(L);
    bplua_install_overrides(L, state);
    state->onlooker = bplua_onlooker_create(L);
    start_profiling(state, L);
    return state;
}

EXPORTED int luaopen_blockpipe(lua_State *L)
{
    bplua_check_release(L);
    bplua_push_registered(L, &open_state(L)->library);
    return 1;
}

EXPORTED int luaopen_blockpipe_busted(lua_State *L)
{
    bplua_check_release(L);
    return bplua_open_busted(L);
}

/* ---- For libblockpipe-inject ---- */

/* It leaves the globals and package.loaded as they are, but lets `require` find it. */
static int open_unasked(lua_State *L)
{
    bplua_check_release(L);
    open_state(L);
    if (!bplua_push_loaded(L, "package"))
        return 0;
    lua_getfield(L, -1, "preload");
    lua_pushcfunction(L, luaopen_blockpipe);
    lua_setfield(L, -2, "blockpipe");
    bplua_preload_busted(L);
    return 0;
}

/* For a program that holds its Lua, whose calls cannot be followed. */
EXPORTED int luaopen_blockpipe_unasked(lua_State *L)
{
    return open_unasked(L);
}

static void open_injected(lua_State *L)
{
    int top = lua_gettop(L);
    if (bplua_entries_find(L) || !lua_checkstack(L, 2))
        return;
    lua_pushcfunction(L, open_unasked);
    if (lua_pcall(L, 0, 0, 0) == LUA_OK && open_state(L)->vm)
        bplua_entries_add(open_state(L));
    lua_settop(L, top);
}

static void chunk_loaded(lua_State *L)
{
    bplua_state *state = bplua_entries_find(L);
    if (state)
        bplua_jit_loaded(state, L);
}

static bool dump_function(lua_State *L, bplua_writer *write, void *user, int *status)
{
    bplua_state *state = bplua_entries_find(L);
    return state && bplua_jit_dump(state, L, write, user, status);
}

EXPORTED const bplua_protocol blockpipe_lua_protocol = {open_injected,       bplua_entries_enter,
                                                        bplua_entries_leave, bplua_entries_idle,
                                                        chunk_loaded,        dump_function};
