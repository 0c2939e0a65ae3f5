/* What the profiler keeps for one lua_State and its coroutines. */
#ifndef HOSTS_LUA_VM_VM_H
#define HOSTS_LUA_VM_VM_H

#include "vm/extend.h"

#include <pthread.h>

#include "common/walk.h"
#include "memory/watch.h"
#include "vm/native_costs.h"

typedef struct bplua_vm {
    lua_State *main_thread;
    bp_vm *handle;
    bp_sampler *sampler;
    bp_probes probes;
    /* Guards the next two against the provider's thread, which holds it to look at a blocked
     * stack. The VM's thread may take it twice. */
    pthread_mutex_t lock;
    struct bplua_chunk *chunks;
    bplua_natives natives;
    struct bplua_alarm *alarm;     /* NULL if the thread cannot be held */
    bool is_polling;               /* atomic */
    void *counted_code;            /* a tree of the functions that have a shadow, by address */
    const CallInfo *stopped_frame; /* polls before an instruction that it has not saved */
    const Instruction *stopped_before;
    bplua_position position; /* set around each call that may take a sample */
    uint64_t numbered_threads;
    const Instruction *repeated_instruction; /* about to run again after a yield */
    const CallInfo *unsaved_frame; /* raises an error at a position that it did not save */
    const Instruction *unsaved_position;
    uint32_t steps_to_sample;
    uint32_t random;
    bplua_memory memory;
    bool is_collecting;                  /* in a pause that will be reported */
    bplua_native_cost native_costs[256]; /* a cache, by a hash of the address */
} bplua_vm;

static inline const bplua_prototype *bplua_view(const Proto *prototype)
{
    return (const bplua_prototype *)prototype;
}

static inline bool bplua_follows_blocks(const bp_probes *probes)
{
    return probes->counts == BP_COUNTS_BLOCKS || probes->covering;
}

static inline bool bplua_needs_shadows(const bp_probes *probes)
{
    return probes->counts != BP_COUNTS_NONE || probes->covering || probes->shadow_stack;
}

/* NULL if the frame runs a C function. */
static inline Proto *bplua_running_prototype(const CallInfo *frame)
{
    return isLua(frame) ? (Proto *)bplua_frame_prototype((const bplua_frame *)frame) : NULL;
}

#endif
