#include "vm/sampling.h"

#include <errno.h>

#include "vm/chunks.h"

/* A countdown ends at a branch or a call. Going on for a random number of instructions before a
 * sample gives long straight code its share. */
#define MAX_STEPS_TO_SAMPLE 512

/* Between two instructions a thread's stack is in no state for the C API, so names are looked up
 * on this stand-in, which the collector never sees. */
typedef struct {
    lua_State thread;
    StackValue stack[BPLUA_NATIVE_SEARCH_SLOTS + EXTRA_STACK];
} search_thread;

static lua_State *init_search_thread(search_thread *search, global_State *global)
{
    lua_State *L = &search->thread;
    *search = (search_thread){.thread = {.l_G = global, .ci = &L->base_ci}};
    L->base_ci.callstatus = CIST_C;
    BPLUA_SLOT(L->stack) = BPLUA_SLOT(L->base_ci.func) = search->stack;
    BPLUA_CLEAR_CLOSE_LIST(L);
    BPLUA_SLOT(L->top) = search->stack + 1;
    BPLUA_SLOT(L->stack_last) = search->stack + BPLUA_NATIVE_SEARCH_SLOTS + 1;
    BPLUA_SLOT(L->base_ci.top) = BPLUA_SLOT(L->stack_last);
    return L;
}

static bplua_position position_of(lua_State *L, const CallInfo *frame)
{
    return (bplua_position){L, (const bplua_frame *)frame, NULL};
}

static bp_function *find_function(void *user, const bplua_frame *frame)
{
    return bplua_function_handle(user, (const Proto *)bplua_frame_prototype(frame));
}

void bplua_walk_stack(void *user, bp_stack *stack)
{
    bplua_vm *vm = user;
    global_State *global = G(vm->main_thread);
    const bplua_resume *resumes = global->blockpipe.resumes;
    lua_State *innermost = resumes ? resumes->thread : vm->main_thread;
    /* Without a position, a C function has called the provider itself. */
    bplua_position position =
        vm->position.thread ? vm->position : position_of(innermost, innermost->ci);
    if (position.thread != vm->main_thread) {
        bplua_thread_fields *coroutine = &position.thread->blockpipe;
        if (coroutine->number == 0)
            coroutine->number = ++vm->numbered_threads;
        bp_stack_set_coroutine(stack, coroutine->number);
    }
    search_thread search;
    bplua_walker walker = {.vm = vm->handle,
                           .main_thread = vm->main_thread,
                           .natives = &vm->natives,
                           .search = init_search_thread(&search, global),
                           .find_function = find_function,
                           .user = vm};
    pthread_mutex_lock(&vm->lock);
    bplua_walk(&walker, &position, resumes, stack);
    pthread_mutex_unlock(&vm->lock);
}

static void poll_at(bplua_vm *vm, bplua_position position, bool is_interrupted,
                    void (*poll_sampler)(bp_sampler *))
{
    int saved_errno = errno;
    /* It only waits for a look at the blocked stack to end: a poll may wait for the pump. */
    pthread_mutex_lock(&vm->lock);
    vm->position = position;
    __atomic_store_n(&vm->is_polling, true, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&vm->lock);
    if (poll_sampler)
        poll_sampler(vm->sampler);
    if (is_interrupted) {
        bplua_allocator_settle(vm->memory.allocator);
        bp_vm_poll(vm->handle);
    }
    vm->position.thread = NULL;
    __atomic_store_n(&vm->is_polling, false, __ATOMIC_RELEASE);
    errno = saved_errno;
}

/* ---- Between instructions ---- */

/* The time just past belongs to the C function that called this one, if this one has yet to start;
 * to the instruction before, if that was slow enough to save its position; and else to this one. */
static bplua_position position_before(lua_State *L, const Instruction *pc)
{
    const CallInfo *frame = L->ci;
    if (frame->u.l.savedpc != pc)
        return (bplua_position){L, (const bplua_frame *)frame, pc + 1};
    bool is_callback = pc == bplua_running_prototype(frame)->code &&
                       frame->callstatus == CIST_FRESH && !isLua(frame->previous);
    return position_of(L, is_callback && frame->previous->previous ? frame->previous : frame);
}

static bool is_time_to_poll(bplua_vm *vm, bool has_counted_down)
{
    if (vm->steps_to_sample > 0)
        return --vm->steps_to_sample == 0;
    if (!has_counted_down && !(vm->probes.sample_points && bp_sampler_count_down(vm->sampler)))
        return false;
    if (!bp_sampler_is_due(vm->sampler))
        return true;
    vm->random = vm->random * 1664525U + 1013904223U;
    vm->steps_to_sample = 1 + (vm->random >> 16) % MAX_STEPS_TO_SAMPLE;
    return false;
}

void bplua_poll_before(lua_State *L, const Instruction *pc, bool is_interrupted,
                       bool has_counted_down)
{
    bplua_vm *vm = G(L)->blockpipe.vm;
    bool polls_sampler = is_time_to_poll(vm, has_counted_down);
    if (!is_interrupted && !polls_sampler)
        return;
    vm->stopped_frame = L->ci;
    vm->stopped_before = pc;
    poll_at(vm, position_before(L, pc), is_interrupted, polls_sampler ? bp_sampler_poll : NULL);
    vm->stopped_frame = NULL;
}

/* ---- Around C functions ---- */

static inline bplua_native_cost *cached_cost(lua_State *L, lua_CFunction function)
{
    uint32_t hash = (uint32_t)(uintptr_t)function * 0x9E3779B1U;
    return &G(L)->blockpipe.vm->native_costs[hash >> 24];
}

static inline bool is_known_to_be_short(lua_State *L, lua_CFunction function)
{
    const bplua_native_cost *cost = cached_cost(L, function);
    StkId arguments = BPLUA_SLOT(L->ci->func) + 1;
    return cost->function == function && bplua_call_is_short(cost, (const bplua_value *)arguments,
                                                             BPLUA_SLOT(L->top) - arguments);
}

static void learn_cost(lua_State *L, lua_CFunction function)
{
    bplua_vm *vm = G(L)->blockpipe.vm;
    const bplua_frame *frame = (const bplua_frame *)L->ci;
    search_thread search;
    int saved_errno = errno;
    const bplua_native *native =
        bplua_native_of_frame(&vm->natives, vm->handle, init_search_thread(&search, G(L)), frame);
    *cached_cost(L, function) = bplua_cost_of_native(native ? native->name : "", frame);
    errno = saved_errno;
}

/* What is due by now is the caller's. The poll may start a session, which must time this call. */
static __attribute__((noinline)) void attend_to_call(lua_State *L, lua_CFunction function)
{
    const bplua_state_fields *state = &G(L)->blockpipe;
    if (BPLUA_LOAD(state->attention) & BPLUA_INTERRUPTED && state->vm)
        poll_at(state->vm, position_of(L, L->ci->previous), true, NULL);
    if (!(BPLUA_LOAD(state->attention) & BPLUA_TIMING_NATIVES))
        return;
    if (cached_cost(L, function)->function != function)
        learn_cost(L, function);
    if (is_known_to_be_short(L, function))
        return;
    L->ci->callstatus |= BPLUA_CALL_IS_TIMED;
    if (bp_sampler_is_due(state->sampler))
        poll_at(state->vm, position_of(L, L->ci->previous), false, bp_sampler_poll);
}

void bplua_native_called(lua_State *L)
{
    lua_CFunction function = bplua_frame_c_function((const bplua_frame *)L->ci);
    if (BPLUA_LOAD(G(L)->blockpipe.attention) != BPLUA_TIMING_NATIVES ||
        !is_known_to_be_short(L, function))
        attend_to_call(L, function);
}

void bplua_native_returned(lua_State *L)
{
    const bplua_state_fields *state = &G(L)->blockpipe;
    bool is_timed = L->ci->callstatus & BPLUA_CALL_IS_TIMED;
    if (state->vm && L->status == LUA_OK && L->ci != &L->base_ci)
        poll_at(state->vm, position_of(L, L->ci), BPLUA_LOAD(state->attention) & BPLUA_INTERRUPTED,
                is_timed ? bp_sampler_poll_native : NULL);
}
