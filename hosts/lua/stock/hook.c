#include "stock/hook.h"

#include <errno.h>

#include "stock/release.h"

#define ARMED_MASK (LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT)
#define INSTRUCTIONS_PER_SAMPLE_POINT 1000 /* without the provider's thread */
#define DEEP_STACK_FRAMES 2048
#define INSTRUCTIONS_PER_DEEP_FRAME 8
#define COROUTINE_NUMBERS (1 << 21)

const char bplua_state_key = 0;

bool bplua_has_foreign_hook(lua_State *thread)
{
    lua_Hook hook = lua_gethook(thread);
    return hook && hook != bplua_hook;
}

static lua_State *running_thread(const bplua_state *state)
{
    return bplua_resumes_innermost(&state->resumes)->thread;
}

/* C code can call lua_sethook() behind the module's back. */
static void check_hook(bplua_state *state)
{
    if (state->is_counting && lua_gethook(state->main_thread) != bplua_hook)
        state->has_lost_hook = true;
}

void bplua_hook_admit_losses(bplua_state *state)
{
    check_hook(state);
    if (state->has_lost_hook)
        bplua_functions_mark_approximate(&state->functions);
}

static int depth_of(lua_State *thread)
{
    lua_Debug top;
    int depth = 0;
    const bplua_frame *frame = lua_getstack(thread, 0, &top) ? (const bplua_frame *)top.i_ci : NULL;
    for (; frame; frame = frame->caller)
        depth++;
    return depth;
}

/* lua_sethook() visits every frame. On a deep stack that can outlast the sampling interval, and the
 * program would run one instruction for each sample. So there it first runs in proportion. */
static void arm(const bplua_state *state, lua_State *thread)
{
    int depth = depth_of(thread);
    if (depth < DEEP_STACK_FRAMES)
        lua_sethook(thread, bplua_hook, ARMED_MASK, 1);
    else
        lua_sethook(thread, bplua_hook, state->resting_mask | LUA_MASKCOUNT,
                    depth * INSTRUCTIONS_PER_DEEP_FRAME);
}

static bool is_put_off(lua_State *thread)
{
    return lua_gethookcount(thread) > INSTRUCTIONS_PER_SAMPLE_POINT;
}

/* An outer thread may be the one that runs: in a callback, or after an error has jumped to it. */
void bplua_hook_arm(void *user)
{
    bplua_state *state = user;
    state->is_interrupted = true;
    check_hook(state);
    for (const bplua_resume *resume = bplua_resumes_innermost(&state->resumes); resume;
         resume = resume->outer) {
        if (!bplua_has_foreign_hook(resume->thread))
            arm(state, resume->thread);
    }
}

/* The signal may come at any point, so the flag is read after the hook was put to rest. */
void bplua_hook_update(bplua_state *state, lua_State *thread)
{
    if (bplua_has_foreign_hook(thread)) {
        if (state->probes.counts != BP_COUNTS_NONE)
            bplua_functions_mark_approximate(&state->functions);
        return;
    }
    if (lua_gethookmask(thread) != state->resting_mask || is_put_off(thread))
        lua_sethook(thread, bplua_hook, state->resting_mask, INSTRUCTIONS_PER_SAMPLE_POINT);
    if (state->is_interrupted)
        arm(state, thread);
}

static bp_function *find_function(void *user, const bplua_frame *frame)
{
    return bplua_functions_find(user, frame);
}

/* The running functions tell of their files, whose other functions may never be called. */
static void learn_thread(bplua_state *state, lua_State *thread)
{
    lua_Debug top;
    if (!lua_getstack(thread, 0, &top))
        return;
    for (const bplua_frame *frame = (const bplua_frame *)top.i_ci; frame; frame = frame->caller) {
        if (bplua_frame_prototype(frame))
            bplua_functions_find(&state->functions, frame);
    }
}

static void switch_thread(bplua_state *state, lua_State *thread)
{
    bplua_hook_update(state, thread);
    if (state->probes.counts != BP_COUNTS_NONE)
        learn_thread(state, thread);
}

void bplua_hook_switch_probes(void *user, const bp_probes *probes)
{
    bplua_state *state = user;
    bplua_hook_admit_losses(state);
    state->is_counting = state->has_lost_hook = false;
    state->probes = *probes;
    state->resting_mask = (probes->counts != BP_COUNTS_NONE ? LUA_MASKCALL : 0) |
                          (probes->sample_points ? LUA_MASKCOUNT : 0);
    if (probes->counts == BP_COUNTS_NONE && !probes->samples)
        bplua_functions_clear(&state->functions);
    for (const bplua_resume *resume = bplua_resumes_innermost(&state->resumes); resume;
         resume = resume->outer)
        switch_thread(state, resume->thread);
    state->is_counting = probes->counts != BP_COUNTS_NONE;
}

void bplua_hook_walk_stack(void *user, bp_stack *stack)
{
    bplua_state *state = user;
    bplua_position position = state->position;
    lua_Debug top;
    if (!position.thread) { /* one of the module's own functions has called the provider */
        position.thread = running_thread(state);
        position.frame =
            lua_getstack(position.thread, 0, &top) ? (const bplua_frame *)top.i_ci : NULL;
    }
    if (!position.frame || !lua_checkstack(position.thread, BPLUA_NATIVE_SEARCH_SLOTS))
        return;
    if (position.thread != state->main_thread)
        bp_stack_set_coroutine(stack, 1 + (uintptr_t)position.thread / 64 % COROUTINE_NUMBERS);
    bplua_walker walker = {.vm = state->vm,
                           .main_thread = state->main_thread,
                           .natives = &state->natives,
                           .search = position.thread,
                           .find_function = find_function,
                           .user = &state->functions};
    bplua_walk(&walker, &position, bplua_resumes_innermost(&state->resumes), stack);
}

static void poll_provider(bplua_state *state, lua_State *L, const bplua_frame *frame)
{
    bplua_resumes_repair(&state->resumes, L);
    bplua_hook_admit_losses(state);
    state->position = (bplua_position){L, frame, NULL};
    state->is_interrupted = false;
    if (state->probes.sample_points)
        bp_sampler_poll(state->sampler);
    bp_vm_poll(state->vm);
    state->position.thread = NULL;
    bplua_hook_update(state, L);
}

void bplua_hook_cover_blind_time(bplua_state *state, lua_State *thread)
{
    if (state->vm && thread == running_thread(state))
        poll_provider(state, thread, NULL);
}

static void count_call(bplua_state *state, const bplua_frame *frame)
{
    if (!bplua_frame_prototype(frame))
        return;
    bp_function *function = bplua_functions_find(&state->functions, frame);
    if (function)
        bp_count(bp_function_counters(function));
    else
        bplua_functions_mark_approximate(&state->functions);
}

void bplua_hook(lua_State *L, lua_Debug *event)
{
    lua_rawgetp(L, LUA_REGISTRYINDEX, &bplua_state_key);
    bplua_state *state = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (!state->vm) {
        bplua_mark_running(L);
        lua_sethook(L, NULL, 0, 0);
        return;
    }
    int saved_errno = errno;
    const bplua_frame *frame = (const bplua_frame *)event->i_ci;
    bool is_call = event->event == LUA_HOOKCALL || event->event == LUA_HOOKTAILCALL;
    bplua_functions_trim(&state->functions);
    /* The time before a call is the caller's. */
    if (!is_call || (state->is_interrupted && !is_put_off(L)) ||
        state->probes.counts == BP_COUNTS_NONE) {
        bplua_mark_running(L);
        poll_provider(state, L, event->event == LUA_HOOKCALL ? frame->caller : frame);
    }
    if (is_call && state->probes.counts != BP_COUNTS_NONE)
        count_call(state, frame);
    errno = saved_errno;
}
