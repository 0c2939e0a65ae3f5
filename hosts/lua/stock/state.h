/* What the module keeps for a state. It is a userdata, so it lasts as long as the state does. */
#ifndef HOSTS_LUA_STOCK_STATE_H
#define HOSTS_LUA_STOCK_STATE_H

#include <signal.h>

#include "common/library.h"
#include "stock/functions.h"
#include "stock/resumes.h"

typedef struct {
    /* The signal handler uses these. */
    lua_State *main_thread;
    bplua_resumes resumes;
    volatile sig_atomic_t is_interrupted;
    volatile sig_atomic_t is_counting;   /* the main thread should have our hook */
    volatile sig_atomic_t has_lost_hook; /* and was seen without it */

    int resting_mask; /* the events that are hooked between interrupts */
    bp_vm *vm;        /* NULL once the state is closing */
    bp_sampler *sampler;
    bplua_library *library;
    struct bplua_alarm *alarm;
    bp_probes probes;
    bplua_functions functions;
    bplua_natives natives;
    bplua_position position; /* set while the hook may take a sample */
    lua_CFunction original_resume, original_wrap, original_close, original_sethook,
        original_gethook;
} bplua_state;

#endif
