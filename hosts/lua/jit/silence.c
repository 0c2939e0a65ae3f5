/* The frames of a state that does not answer when a session starts or stops: it waits, or the
 * process exits. */
#include <time.h>

#include "alarm/alarm.h"
#include "jit/jit.h"
#include "jit/state.h"

enum { MOST_TRIES = 20, PAUSE_NS = 5000000 };

/* With the state to itself. Only in a C function are its frames whole. */
static bool tell_if_in_c(bplua_state *state)
{
    bool is_in_c = bplua_jit_has_frames(state) && !state->place.thread;
    if (is_in_c)
        bplj_chunks_put_off_frames(&state->jit->chunks);
    return is_in_c;
}

static bool hold_and_tell(bplua_state *state)
{
    pthread_mutex_lock(&state->staying_lock);
    bool is_held = state->has_changed_threads ? bplua_alarm_hold(state->alarm)
                                              : bplua_alarm_hold_last_thread(state->alarm);
    bool is_told = is_held && tell_if_in_c(state);
    if (is_held)
        bplua_alarm_release(state->alarm);
    pthread_mutex_unlock(&state->staying_lock);
    return is_told;
}

/* Without coroutines, an idle state has no frames, and one that runs is cut where it happens to be.
 */
static bool tell_silent_frames(bplua_state *state)
{
    const bplj_chunks *chunks = &state->jit->chunks;
    bool must_tell = bplj_threads_count(chunks->threads) > 0 || chunks->has_lost_frames;
    bool is_outside = bplua_alarm_thread(state->alarm) == 0;
    if (bplua_alarm_is_here(state->alarm) && !(is_outside && state->has_changed_threads))
        return tell_if_in_c(state) || (is_outside && !must_tell);
    if (!must_tell) {
        if (!is_outside)
            hold_and_tell(state);
        return true;
    }
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (hold_and_tell(state))
            return true;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
        if (!state->is_interrupted)
            break;
    }
    return false;
}

bool bplua_jit_tell_frames(void *user, bool is_silent)
{
    bplua_state *state = user;
    bplj_chunks *chunks = &state->jit->chunks;
    if (is_silent)
        return !chunks->is_counting || chunks->misses_frames || tell_silent_frames(state);
    bplj_chunks_put_off_frames(chunks);
    return true;
}
