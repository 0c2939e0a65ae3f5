#include "stock/entries.h"

#include <pthread.h>

#include "alarm/alarm.h"
#include "stock/hook.h"

/* A state is known by its registry, which all of its threads share. */
static struct {
    const void *_Atomic registry;
    bplua_state *state;
} places[BPLUA_MAX_ALARMS];
static atomic_int places_used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void go_outside(bplua_state *state)
{
    bp_sampler_leave_vm(state->sampler);
    bplua_alarm_silence(state->alarm);
    state->is_outside = true;
}

static void change_threads(bplua_state *state)
{
    pthread_mutex_lock(&state->staying_lock);
    state->has_changed_threads = true;
    pthread_mutex_unlock(&state->staying_lock);
}

static void come_inside(bplua_state *state)
{
    state->is_outside = false;
    if (!state->has_changed_threads && !pthread_equal(state->first_thread, pthread_self()))
        change_threads(state);
    bplua_alarm_move_here(state->alarm);
    if (state->is_interrupted)
        bplua_hook_poll(state, (bplua_stop_place){state->main_thread, BPLUA_NO_FRAME});
    bp_sampler_enter_vm(state->sampler);
}

void bplua_entries_add(bplua_state *state)
{
    lua_Debug frame;
    int index = 0;
    pthread_mutex_lock(&lock);
    while (places[index].registry) /* there are no more states than alarms */
        index++;
    places[index].state = state;
    places[index].registry = lua_topointer(state->main_thread, LUA_REGISTRYINDEX);
    places_used += index == places_used;
    pthread_mutex_unlock(&lock);
    if (!lua_getstack(state->main_thread, 0, &frame))
        go_outside(state);
}

void bplua_entries_remove(bplua_state *state)
{
    pthread_mutex_lock(&lock);
    for (int index = 0; index < places_used; index++) {
        if (places[index].state == state)
            places[index].registry = NULL;
    }
    pthread_mutex_unlock(&lock);
}

bplua_state *bplua_entries_find(lua_State *L)
{
    const void *registry = lua_topointer(L, LUA_REGISTRYINDEX);
    for (int index = 0; index < places_used; index++) {
        if (places[index].registry == registry)
            return places[index].state;
    }
    return NULL;
}

static bool has_frames(lua_State *thread)
{
    lua_Debug frame;
    return lua_getstack(thread, 0, &frame);
}

/* An error or a yield may jump over the end of an inner call, so those are followed only where they
 * are protected and change the thread. */
bplua_entry bplua_entries_enter(lua_State *L, bool is_protected)
{
    bplua_state *state = bplua_entries_find(L);
    if (!state)
        return (bplua_entry){0};
    bplua_resumes *resumes = &state->resumes;
    lua_State *running = bplua_resumes_innermost(resumes)->thread;
    /* The call in which the libraries were opened has ended unseen. */
    bool is_outermost = state->is_outside || (resumes->depth == 0 && !has_frames(running));
    if (!is_outermost && (!is_protected || L == running || L == state->main_thread))
        return (bplua_entry){0};
    if (is_outermost)
        come_inside(state);
    int depth = L == running ? resumes->depth : bplua_resumes_enter(resumes, running, L);
    bplua_hook_follow(state, L);
    return (bplua_entry){state, depth, is_outermost};
}

void bplua_entries_leave(lua_State *L, bplua_entry entry)
{
    bplua_state *state = entry.state;
    if (!state || bplua_entries_find(L) != state)
        return;
    bplua_resumes_leave(&state->resumes, entry.depth);
    if (entry.is_outermost)
        go_outside(state);
    if (state->borrowing.thread)
        bplua_return_hook(&state->borrowing, bplua_hook, BPLUA_NO_EVENT);
    if (!entry.is_outermost)
        bplua_hook_follow(state, bplua_resumes_innermost(&state->resumes)->thread);
}

void bplua_entries_idle(void)
{
    for (int index = 0; index < places_used; index++) {
        bplua_state *state = places[index].state;
        if (places[index].registry && state->is_outside)
            bplua_hook_poll(state, (bplua_stop_place){state->main_thread, BPLUA_NO_FRAME});
    }
}
