/* What the module keeps for a state. It is a userdata, so it lasts as long as the state does. */
#ifndef HOSTS_LUA_STOCK_STATE_H
#define HOSTS_LUA_STOCK_STATE_H

#include <pthread.h>

#include "common/compat.h"
#include "common/library.h"
#include "common/natives.h"
#include "memory/watch.h"
#include "stock/borrowing.h"
#include "stock/known.h"
#include "stock/resumes.h"

/* Where a sample is taken. */
typedef struct {
    lua_State *thread; /* NULL where a C function has called the provider */
    int level;         /* of the innermost frame that counts; BPLUA_NO_FRAME for none */
} bplua_stop_place;

#define BPLUA_NO_FRAME (-1)

typedef struct bplua_state {
    /* The signal handler uses these. */
    lua_State *main_thread;
    bplua_resumes resumes;
    bplua_borrowing borrowing;
    _Atomic uint64_t pause_begun_ns; /* 0 unless the last signal found the collector at work */
    _Atomic uint64_t paused_ns;      /* in pauses that are over, and not yet reported */
    bool has_collector_flags;        /* as Lua has from 5.4.4 on */
    atomic_bool is_interrupted;
    volatile sig_atomic_t is_counting;   /* the main thread should have our hook */
    volatile sig_atomic_t has_lost_hook; /* and was seen without it */
    struct bplua_jit *jit;               /* NULL unless this is LuaJIT */

    int resting_mask; /* the events that are hooked between interrupts */
    bp_vm *vm;        /* NULL once the state is closing */
    bp_sampler *sampler;
    bplua_library *library;
    struct bplua_alarm *alarm;
    bp_probes probes;
    bplua_known known;
    bplua_natives natives;
    bplua_memory memory;
    struct bplua_onlooker *onlooker;
    unsigned poll_count;
    lua_State *search;      /* never runs; it has room to look for names */
    bplua_stop_place place; /* set while the provider may take a sample */
    bool is_settling;       /* the stack is walked for an allocation */
    bool is_outside;        /* the application has said that it is not running the state */
    pthread_t first_thread;
    atomic_bool has_changed_threads;
    pthread_mutex_t staying_lock; /* keeps it from being run on a second thread */
    lua_CFunction original_resume, original_wrap, original_close, original_sethook,
        original_gethook;
} bplua_state;

/* The registry holds the bplua_state under this address. */
extern const char bplua_state_key;

/* NULL until the module is loaded into the state. */
static inline bplua_state *bplua_state_of(lua_State *L)
{
    bplua_push_registered(L, &bplua_state_key);
    bplua_state *state = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return state;
}

#endif
