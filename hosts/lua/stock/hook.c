#include "stock/hook.h"

#include <errno.h>

#include "alarm/alarm.h"
#include "common/compat.h"
#include "jit/jit.h"
#include "stock/frames.h"
#include "stock/pauses.h"
#include "stock/release.h"

#define ARMED_MASK (LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT)
#define INSTRUCTIONS_PER_SAMPLE_POINT 1000 /* without the provider's thread */
#define DEEP_STACK_FRAMES 2048
#define INSTRUCTIONS_PER_DEEP_FRAME 16
#define MAX_FRAMES_LEARNED 1024
#define COROUTINE_NUMBERS (1 << 21)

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
        bplua_known_mark_approximate(&state->known);
}

/* From 5.4 on, lua_sethook() visits every frame. Gives 0 where that is cheap, and otherwise at
 * least half their number. */
static int costly_depth(lua_State *thread)
{
    lua_Debug frame;
    int depth = 0;
    for (int level = DEEP_STACK_FRAMES;
         LUA_VERSION_NUM >= 504 && lua_getstack(thread, level, &frame); level *= 2)
        depth = level;
    return depth;
}

/* On a deep stack, setting the hook can outlast the sampling interval, and the program would run
 * one instruction for each sample. So there it first runs in proportion. */
static void arm(bplua_state *state, lua_State *thread)
{
    int depth = costly_depth(thread);
    if (bplua_has_foreign_hook(thread) && (depth > 0 || thread != running_thread(state) ||
                                           !bplua_borrow_hook(&state->borrowing, thread)))
        return;
    if (depth == 0)
        lua_sethook(thread, bplua_hook, ARMED_MASK, 1);
    else
        lua_sethook(thread, bplua_hook, state->resting_mask | LUA_MASKCOUNT,
                    depth * INSTRUCTIONS_PER_DEEP_FRAME);
}

static bool is_put_off(lua_State *thread)
{
    return lua_gethookcount(thread) > INSTRUCTIONS_PER_SAMPLE_POINT;
}

/* Setting LuaJIT's hook again mends a dispatch table that the last signal left torn. */
static bool is_armed(const bplua_state *state, lua_State *thread)
{
    return lua_gethook(thread) == bplua_hook &&
           (is_put_off(thread) || (!state->jit && lua_gethookmask(thread) == ARMED_MASK));
}

/* An outer thread may be the one that runs: in a callback, or after an error has jumped to it. */
void bplua_hook_arm(void *user)
{
    bplua_state *state = user;
    state->is_interrupted = true;
    if (bplua_jit_ring(state))
        return;
    check_hook(state);
    for (const bplua_resume *resume = bplua_resumes_innermost(&state->resumes); resume;
         resume = resume->outer) {
        if (!is_armed(state, resume->thread))
            arm(state, resume->thread);
    }
}

void bplua_hook_ring(void *user)
{
    bplua_pauses_look(user);
    bplua_hook_arm(user);
}

/* The signal may come at any point, so the flag is read after the hook was put to rest. */
void bplua_hook_update(bplua_state *state, lua_State *thread)
{
    if (state->borrowing.thread)
        bplua_return_hook(&state->borrowing, bplua_hook, BPLUA_NO_EVENT);
    if (bplua_has_foreign_hook(thread)) {
        if (state->resting_mask & LUA_MASKCALL)
            bplua_known_mark_approximate(&state->known);
    } else if (!state->borrowing.thread && bplua_jit_may_set_hook(state) &&
               (lua_gethookmask(thread) != state->resting_mask || is_put_off(thread))) {
        lua_sethook(thread, bplua_hook, state->resting_mask, INSTRUCTIONS_PER_SAMPLE_POINT);
    }
    if (state->is_interrupted && !bplua_jit_ring(state))
        arm(state, thread);
}

/* The running functions tell of their files, whose other functions may never be called. */
static void learn_thread(bplua_state *state, lua_State *thread)
{
    lua_Debug frame;
    for (int level = 0; level < MAX_FRAMES_LEARNED && lua_getstack(thread, level, &frame); level++)
        bplua_frames_function(state, thread, &frame);
}

void bplua_hook_switch_probes(void *user, const bp_probes *probes)
{
    bplua_state *state = user;
    bool hooks_calls = probes->counts != BP_COUNTS_NONE && !bplua_jit_has_probes(state);
    bplua_hook_admit_losses(state);
    state->is_counting = state->has_lost_hook = false;
    state->probes = *probes;
    state->resting_mask =
        (hooks_calls ? LUA_MASKCALL : 0) | (probes->sample_points ? LUA_MASKCOUNT : 0);
    if (probes->counts == BP_COUNTS_NONE && !probes->samples && !probes->covering)
        bplua_known_clear(&state->known);
    bplua_jit_switch(state);
    for (const bplua_resume *resume = bplua_resumes_innermost(&state->resumes); resume;
         resume = resume->outer) {
        bplua_hook_update(state, resume->thread);
        if (hooks_calls)
            learn_thread(state, resume->thread);
    }
    state->is_counting = hooks_calls && bplua_jit_may_set_hook(state);
}

void bplua_hook_name_coroutine(const bplua_state *state, const lua_State *thread, bp_stack *stack)
{
    if (thread != state->main_thread)
        bp_stack_set_coroutine(stack, 1 + (uintptr_t)thread / 64 % COROUTINE_NUMBERS);
}

static void walk_from(bplua_state *state, bplua_stop_place place, bp_stack *stack)
{
    if (place.level == BPLUA_NO_FRAME)
        return;
    bplua_hook_name_coroutine(state, place.thread, stack);
    bplua_frames_walk(state, place.thread, place.level, stack);
}

static bplua_stop_place innermost_place(bplua_state *state)
{
    return (bplua_stop_place){bplua_jit_innermost(state, running_thread(state)), 0};
}

void bplua_hook_walk_stack(void *user, bp_stack *stack)
{
    bplua_state *state = user;
    bplua_jit_describe_sample(state, stack);
    walk_from(state, state->place.thread ? state->place : innermost_place(state), stack);
}

/* Under a hook of the program's own, silence does not mean that it stays where it is. */
bool bplua_hook_is_silent(const bplua_state *state)
{
    return !state->place.thread && !bplua_has_foreign_hook(running_thread(state));
}

bool bplua_hook_walk_waiting_stack(bplua_state *state, bp_stack *stack)
{
    if (!bplua_alarm_hold(state->alarm))
        return false;
    bool is_known = bplua_hook_is_silent(state) && bplua_jit_has_frames(state);
    if (is_known) {
        walk_from(state, innermost_place(state), stack);
        bp_vm_list_heap(state->vm);
    }
    bplua_alarm_release(state->alarm);
    return is_known;
}

void bplua_hook_poll(bplua_state *state, bplua_stop_place place)
{
    int saved_errno = errno;
    bplua_hook_admit_losses(state);
    bplua_known_trim(&state->known);
    state->place = place;
    state->poll_count++;
    bplua_pauses_report(state);
    bplua_alarm_answer(state->alarm);
    state->is_interrupted = false;
    state->is_settling = true;
    bplua_allocator_settle(state->memory.allocator);
    state->is_settling = false;
    if (state->probes.sample_points)
        bp_sampler_poll(state->sampler);
    bp_vm_poll(state->vm);
    if (bplua_jit_is_switch_due(state))
        bplua_jit_switch(state);
    state->place.thread = NULL;
    errno = saved_errno;
}

static void poll_in_hook(bplua_state *state, lua_State *L, int level)
{
    bplua_resumes_repair(&state->resumes, L);
    bplua_hook_poll(state, (bplua_stop_place){L, level});
    bplua_hook_update(state, L);
}

void bplua_hook_cover_blind_time(bplua_state *state, lua_State *thread)
{
    if (state->vm && thread == running_thread(state) && !state->jit)
        poll_in_hook(state, thread, BPLUA_NO_FRAME);
}

static void count_call(bplua_state *state, lua_State *L, lua_Debug *event)
{
    int saved_errno = errno;
    bplua_known_trim(&state->known);
    bp_function *function = bplua_frames_function(state, L, event);
    if (function)
        bp_count(bp_function_counters(function));
    errno = saved_errno;
}

static bool is_call(const lua_Debug *event)
{
#if LUA_VERSION_NUM == 501
    return event->event == LUA_HOOKCALL;
#else
    return event->event == LUA_HOOKCALL || event->event == LUA_HOOKTAILCALL;
#endif
}

void bplua_hook(lua_State *L, lua_Debug *event)
{
    bplua_state *state = bplua_state_of(L);
    lua_Hook due = NULL;
    if (state->borrowing.thread)
        due = bplua_return_hook(&state->borrowing, bplua_hook,
                                state->borrowing.thread == L ? event->event : BPLUA_NO_EVENT);
    if (!state->vm) {
        bplua_mark_running(L);
        if (!bplua_has_foreign_hook(L))
            lua_sethook(L, NULL, 0, 0);
        return;
    }
    /* The time before a call is the caller's. */
    if (!is_call(event) || !(state->resting_mask & LUA_MASKCALL) ||
        (atomic_load_explicit(&state->is_interrupted, memory_order_relaxed) &&
         (!is_put_off(L) || bplua_has_foreign_hook(L)))) {
        bplua_mark_running(L);
        poll_in_hook(state, L, event->event == LUA_HOOKCALL);
    }
    if (is_call(event) && (state->resting_mask & LUA_MASKCALL))
        count_call(state, L, event);
    if (is_call(event))
        bplua_jit_called(state, L, event);
    if (due)
        due(L, event);
}
