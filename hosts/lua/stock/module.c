/* `require "blockpipe"` in an unmodified Lua 5.4. */
#include <string.h>

#include <lauxlib.h>

#include "common/bytecode.h"
#include "common/process.h"
#include "stock/alarm.h"
#include "stock/hook.h"
#include "stock/overrides.h"
#include "stock/release.h"

#if LUA_VERSION_NUM != 504
#error "This module needs Lua 5.4"
#endif

static int live_states; /* in the whole process */

/* Tests the numbers in common/layout.h, on a known function, before it follows any pointer. */
static bool has_expected_layout(lua_State *L)
{
    static const char known[] = "\nreturn function(a, b) return 'text' end";
    if (luaL_loadbufferx(L, known, sizeof known - 1, "=known", "t") != LUA_OK)
        lua_error(L);
    const bplua_closure *closure = lua_topointer(L, -1);
    const bplua_prototype *chunk = closure->upvalue_count == 1 ? closure->prototype : NULL;
    const bplua_prototype *child =
        chunk && chunk->child_count == 1 && chunk->upvalue_count == 1 ? chunk->children[0] : NULL;
    bool matches = child && child->parameter_count == 2 && child->local_count == 2 &&
                   child->constant_count == 1 && child->first_line == 2 && child->last_line == 2 &&
                   bplua_opcode_of(child->code[1]) == BPLUA_RETURN1 &&
                   child->constants->tag == BPLUA_TAG_SHORT_STRING &&
                   strcmp(child->source->text, "=known") == 0;
    const bplua_value *top = ((const bplua_thread *)L)->top;
    lua_pop(L, 1);
    return matches && ((const bplua_thread *)L)->top == top - 1;
}

static bp_provider *open_provider(void)
{
    bp_provider *provider;
    bp_provider_options options = {
        .runtime_version = LUA_VERSION_MAJOR "." LUA_VERSION_MINOR,
        .default_counts = BP_COUNTS_NONE,
        .most_counts = BP_COUNTS_CALLS,
        .finish_on_sigterm = true,
        .counts_hint = "stock Lua counts only calls; for blocks, run the program with "
                       "blockpipe-lua or link it with libblockpipe-lua"};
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
    const bplua_state *state = user;
    bplua_alarm_raise(state->alarm);
}

static uint64_t heap_bytes(void *user)
{
    const bplua_state *state = user;
    int kilobytes = lua_gc(state->main_thread, LUA_GCCOUNT); /* negative in a finalizer */
    return kilobytes > 0 ? (uint64_t)kilobytes * 1024 : 0;
}

static void stop_profiling(bplua_state *state)
{
    bplua_hook_admit_losses(state);
    bplua_functions_clear(&state->functions);
    bp_vm_destroy(state->vm);
    bplua_alarm_destroy(state->alarm);
    bplua_natives_fini(&state->natives);
    state->vm = state->library->vm = NULL;
    state->probes = (bp_probes){0};
    state->is_interrupted = state->is_counting = state->resting_mask = 0;
    __atomic_fetch_sub(&live_states, 1, __ATOMIC_RELEASE);
}

static void start_profiling(bplua_state *state)
{
    bp_vm_options options = {.size = sizeof options,
                             .name = "Lua",
                             .interrupt = interrupt,
                             .switch_probes = bplua_hook_switch_probes,
                             .heap_bytes = heap_bytes,
                             .user = state,
                             .sampling = BP_SAMPLE_ON_INTERRUPT};
    bp_sampler_options sampling = {
        .size = sizeof sampling, .walk_stack = bplua_hook_walk_stack, .user = state};
    __atomic_fetch_add(&live_states, 1, __ATOMIC_RELAXED);
    bp_provider *provider = open_provider();
    state->alarm = provider ? bplua_alarm_create(bplua_hook_arm, state) : NULL;
    if (!state->alarm || bp_vm_create(provider, &options, &state->vm) != 0 ||
        bp_sampler_create(state->vm, &sampling, &state->sampler) != 0) {
        stop_profiling(state);
        return;
    }
    state->functions = (bplua_functions){.vm = state->vm, .main_thread = state->main_thread};
    *state->library = (bplua_library){state->vm, state->sampler};
    bp_vm_poll(state->vm);
}

static int close_state(lua_State *L)
{
    bplua_state *state = lua_touserdata(L, 1);
    if (state->vm)
        stop_profiling(state);
    return 0;
}

/* Pushes it. Its first user value is the module's table. */
static bplua_state *create_state(lua_State *L)
{
    bplua_state *state = lua_newuserdatauv(L, sizeof *state, 2);
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    *state = (bplua_state){.main_thread = lua_tothread(L, -1)};
    lua_pop(L, 1);
    bplua_resumes_init(&state->resumes, L, state->main_thread);
    lua_setiuservalue(L, -2, 2);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, close_state);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    state->library = bplua_push_library(L, NULL, NULL);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &bplua_state_key);
    return state;
}

__attribute__((visibility("default"))) int luaopen_blockpipe(lua_State *L)
{
    luaL_checkversion(L);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &bplua_state_key) == LUA_TNIL) {
        bplua_check_release(L);
        if (!has_expected_layout(L))
            return luaL_error(L, "blockpipe does not know this build of Lua: use blockpipe-lua");
        bplua_state *state = create_state(L);
        bplua_install_overrides(L, state);
        start_profiling(state);
    }
    lua_getiuservalue(L, -1, 1);
    return 1;
}
