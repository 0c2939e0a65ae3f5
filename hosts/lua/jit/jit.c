#include "jit/jit.h"

#include <stdlib.h>

#include "common/compat.h"
#include "jit/loaders.h"
#include "jit/profiler.h"
#include "jit/resets.h"
#include "jit/script.h"
#include "jit/state.h"

#define MAX_CHAIN 200
#define MAX_POLLS_AT_ONCE 8

bool bplua_jit_is_running(void)
{
    return luaJIT_setmode != NULL;
}

lua_State *bplua_jit_main_thread(lua_State *L)
{
    const bplj_core *core = bplua_jit_is_running() ? bplj_find_core(L) : NULL;
    return core ? core->main_thread : NULL;
}

static bool are_probes_wanted(void)
{
    const char *counts = getenv("BLOCKPIPE_COUNTS");
    return counts && (strcmp(counts, "blocks") == 0 || strcmp(counts, "covered") == 0);
}

void bplua_jit_open(bplua_state *state, lua_State *L, lua_Hook hook,
                    void (*poll)(bplua_state *state, bplua_stop_place place))
{
    int top = lua_gettop(L);
    bplua_jit *jit = lua_newuserdata(L, sizeof *jit);
    *jit = (bplua_jit){.core = bplj_find_core(L), .hook = hook, .poll = poll};
    jit->running = jit->core ? bplj_find_running(jit->core, L) : NULL;
    bplua_register(L, &state->jit);
    bplj_chunks_init(&jit->chunks);
    if (bplua_push_loaded(L, "coroutine")) {
        lua_getfield(L, -1, "resume");
        jit->resume_address = bplua_native_address(L, -1);
    }
    lua_settop(L, top);
    jit->has_probes = jit->core && are_probes_wanted();
    state->jit = jit;
    if (jit->has_probes) {
        jit->chunks.misses_frames =
            !bplj_resets_follow() ||
            !bplj_chunks_follow_threads(&jit->chunks, L, state->main_thread) ||
            !bplj_errors_follow(&jit->errors, L, jit->core, &jit->chunks);
        if (jit->chunks.misses_frames)
            bplj_chunks_forget_threads(&jit->chunks);
        bplj_wrap_loaders(state, L);
        bplj_script_await(state, L);
    }
}

/* ---- Samples ---- */

static int depth_of(const lua_State *L)
{
    const bplj_thread *thread = (const bplj_thread *)L;
    return (int)(((uintptr_t)thread->base - (uintptr_t)thread->stack) / sizeof *thread->stack);
}

static lua_State *innermost_link(const bplua_state *state)
{
    return bplua_resumes_innermost(&state->resumes)->thread;
}

/* The callback comes at the next instruction. A C function has returned by then, or called Lua. */
static int level_of_sample(bplua_state *state, lua_State *L)
{
    bplua_jit *jit = state->jit;
    jit->is_called_from_c =
        jit->was_doing == BPLJ_IN_C && L == innermost_link(state) && depth_of(L) > jit->was_depth;
    return jit->was_outside ? BPLUA_NO_FRAME : jit->is_called_from_c;
}

static void on_sample(void *user, lua_State *L, int samples, int doing)
{
    (void)user;
    (void)samples;
    (void)doing;
    bplua_state *state = bplua_state_of(L);
    if (!state || !state->vm)
        return;
    int polls = 0;
    state->jit->is_in_callback = true;
    do /* an interrupt that comes meanwhile cannot raise the flag */
        state->jit->poll(state, (bplua_stop_place){L, level_of_sample(state, L)});
    while (state->is_interrupted && ++polls < MAX_POLLS_AT_ONCE);
    state->jit->is_in_callback = false;
}

/* Without the application's word for it, a main thread that is not running has to do. */
static bool seems_outside(const bplua_state *state)
{
    return state->jit->core->doing == BPLJ_IN_C && state->resumes.depth == 0 &&
           !((const bplj_thread *)state->main_thread)->c_frame;
}

/* Raising the flag would restart a count hook of the program's own, which might then never fire. In
 * a finalizer it cannot be raised, but a hook can be set for afterwards. */
bool bplua_jit_ring(bplua_state *state)
{
    bplua_jit *jit = state->jit;
    lua_State *L = state->main_thread;
    if (!jit || jit->is_in_callback)
        return jit != NULL;
    if (!jit->is_watched || (lua_gethookmask(L) & LUA_MASKCOUNT) ||
        jit->core->hooks & (BPLJ_IN_EVENT | BPLJ_IN_FINALIZER))
        return false;
    if (!(jit->core->hooks & BPLJ_SAMPLE_IS_DUE)) {
        jit->was_doing = jit->core->doing;
        jit->was_depth = depth_of(innermost_link(state));
        jit->was_outside = seems_outside(state);
    }
    bplj_profiler_raise_flag(jit->core);
    return true;
}

bool bplua_jit_may_set_hook(const bplua_state *state)
{
    return !state->jit || !state->jit->is_in_callback;
}

bool bplua_jit_has_frames(const bplua_state *state)
{
    return !state->jit || (state->jit->core && state->jit->core->doing == BPLJ_IN_C);
}

bool bplua_jit_is_collecting(const bplua_state *state)
{
    const bplj_core *core = state->jit ? state->jit->core : NULL;
    return core && (core->doing == BPLJ_COLLECTING || core->hooks & BPLJ_IN_FINALIZER);
}

static void push_stand_in(bplua_state *state, bp_stack *stack, const char *name)
{
    const bplua_native *native = bplua_natives_find(&state->natives, (uintptr_t)name);
    if (!native)
        native = bplua_natives_add(&state->natives, state->vm, (uintptr_t)name, name);
    if (native)
        bp_stack_push(stack, native->function, 0);
}

void bplua_jit_describe_sample(bplua_state *state, bp_stack *stack)
{
    const bplua_jit *jit = state->jit;
    if (!jit || !jit->is_in_callback || jit->was_outside || jit->is_called_from_c ||
        state->is_settling)
        return;
    if (jit->was_doing >= 0 || jit->was_doing == BPLJ_LEAVING_TRACE) {
        bp_stack_set_execution(stack, BP_EXECUTION_COMPILED);
    } else if (jit->was_doing == BPLJ_INTERPRETING) {
        bp_stack_set_execution(stack, BP_EXECUTION_INTERPRETED);
    } else if (jit->was_doing == BPLJ_IN_C) {
        push_stand_in(state, stack, "[C function]");
        bp_stack_set_waiting(stack);
    } else {
        push_stand_in(state, stack,
                      jit->was_doing == BPLJ_COLLECTING ? "[garbage collector]" : "[JIT compiler]");
    }
}

/* A frame's index is its link's slot, under the distance to that of the frame it called. A vararg
 * function has a second link, and an error can leave a frame that has the thread for a function. */
bool bplua_jit_step_out(const bplua_state *state, lua_State *thread, int level, lua_Debug *frame)
{
    if (!state->jit->core)
        return lua_getstack(thread, level + 1, frame);
    const uint64_t *stack = ((const bplj_thread *)thread)->stack;
    const uint64_t *link = stack + (uint16_t)frame->i_ci;
    const uint64_t *callee;
    do {
        callee = bplj_own_link(link);
        link = bplj_caller_link(callee);
    } while (link > stack + 1 && (link[-1] & BPLJ_ADDRESS_BITS) == (uintptr_t)thread);
    frame->i_ci = (int)((size_t)(callee - link) << 16 | (size_t)(link - stack));
    return link > stack + 1;
}

/* ---- Coroutines ---- */

/* coroutine.resume has the coroutine as its first argument, and a wrapper as its upvalue. */
lua_State *bplua_jit_resumed_by(const bplua_state *state, lua_State *thread)
{
    lua_Debug frame;
    if (!state->jit || lua_status(thread) != LUA_OK || !lua_getstack(thread, 0, &frame))
        return NULL;
    int top = lua_gettop(thread);
    lua_getinfo(thread, "f", &frame);
    uintptr_t address = bplua_native_address(thread, -1);
    if (address && address == state->jit->resume_address)
        lua_getlocal(thread, &frame, 1);
    else if (address && !lua_tocfunction(thread, -1))
        lua_getupvalue(thread, -1, 1);
    lua_State *resumed = lua_tothread(thread, -1);
    lua_settop(thread, top);
    bool is_running = resumed && resumed != thread && lua_status(resumed) == LUA_OK &&
                      lua_getstack(resumed, 0, &frame);
    return is_running ? resumed : NULL;
}

lua_State *bplua_jit_innermost(const bplua_state *state, lua_State *thread)
{
    lua_State *resumed;
    for (int depth = 0; depth < MAX_CHAIN && (resumed = bplua_jit_resumed_by(state, thread));
         depth++)
        thread = resumed;
    return thread;
}

/* ---- Switching ---- */

/* LuaJIT raises an error for this in a finalizer. */
static bool set_mode(const bplua_state *state, int mode)
{
    const bplj_core *core = state->jit->core;
    return !(core && core->hooks & BPLJ_IN_FINALIZER) &&
           luaJIT_setmode(state->main_thread, 0, mode);
}

/* Compiled code calls no hook. */
static void switch_compiler(bplua_state *state, bool hooks_calls)
{
    bplua_jit *jit = state->jit;
    if (hooks_calls && (!jit->core || jit->core->dispatch & BPLJ_COMPILER_IS_ON)) {
        jit->has_stopped_compiler =
            set_mode(state, BPLJ_MODE_OFF) && set_mode(state, BPLJ_MODE_FLUSH);
        if (!jit->has_stopped_compiler)
            bplua_known_mark_approximate(&state->known);
    } else if (!hooks_calls && jit->has_stopped_compiler) {
        jit->has_stopped_compiler = !set_mode(state, BPLJ_MODE_ON);
    }
}

static void switch_profiler(bplua_state *state, bool is_wanted)
{
    bplua_jit *jit = state->jit;
    if (is_wanted && !jit->is_watched && jit->core) {
        jit->is_watched = bplj_profiler_watch(state->main_thread, on_sample);
    } else if (!is_wanted && jit->is_watched) {
        jit->is_watched = false;
        bplj_profiler_unwatch(state->main_thread);
    }
}

bool bplua_jit_is_switch_due(const bplua_state *state)
{
    return state->jit && state->jit->is_switch_due;
}

/* LuaJIT crashes if its traces are discarded while it records one that continues them. The switch
 * then waits for the next poll. */
void bplua_jit_switch(bplua_state *state)
{
    bplua_jit *jit = state->jit;
    if (!jit)
        return;
    jit->is_switch_due = jit->core && jit->core->dispatch & BPLJ_IS_RECORDING;
    if (jit->is_switch_due) {
        state->is_interrupted = true;
        return;
    }
    switch_compiler(state, state->resting_mask & LUA_MASKCALL);
    switch_profiler(state, state->probes.samples && state->resting_mask == 0);
    if (!jit->has_probes)
        return;
    if (bplj_chunks_switch(&jit->chunks, &state->probes) && !set_mode(state, BPLJ_MODE_FLUSH) &&
        jit->chunks.is_counting)
        bplj_chunks_mark_approximate(&jit->chunks);
}

void bplua_jit_end_frames(bplua_state *state)
{
    if (state->jit)
        bplj_chunks_end_all_frames(&state->jit->chunks);
}

void bplua_jit_stop(bplua_state *state)
{
    if (!state->jit)
        return;
    switch_profiler(state, false);
    if (state->jit->has_probes)
        bplj_resets_forget();
    state->jit->has_probes = false;
    bplj_errors_forget(&state->jit->errors);
    bplj_chunks_release(&state->jit->chunks);
}

void bplua_jit_close(bplua_state *state)
{
    if (state->jit)
        bplj_chunks_fini(&state->jit->chunks);
}

/* ---- Block counts ---- */

bool bplua_jit_has_probes(const bplua_state *state)
{
    return state->jit && state->jit->has_probes;
}

bp_function *bplua_jit_probed_function(const bplua_state *state, lua_State *L, int line,
                                       uint32_t *offset)
{
    return bplj_chunks_find_line(&state->jit->chunks, bplj_prototype_at(L, -1), line, offset);
}

void bplua_jit_loaded(bplua_state *state, lua_State *L)
{
    if (state->jit)
        bplj_add_probes(state, L);
}

bool bplua_jit_dump(bplua_state *state, lua_State *L, bplua_writer *write, void *user, int *status)
{
    bp_buffer dump = {0};
    if (!bplua_jit_has_probes(state) ||
        !bplj_chunks_put_original(&state->jit->chunks, L, -1, &dump))
        return false;
    *status = dump.failed ? LUA_ERRMEM : write(L, dump.bytes, dump.size, user);
    bp_buffer_fini(&dump);
    return true;
}

void bplua_jit_called(bplua_state *state, lua_State *L, lua_Debug *event)
{
    if (bplua_jit_has_probes(state))
        bplj_script_called(state, L, event);
}

void bplua_jit_gather_counters(void *user)
{
    bplua_state *state = user;
    if (state->jit)
        bplj_chunks_gather(&state->jit->chunks);
}
