/* A state's life as the provider sees it: opened, switched and closed. */
#include "vm/dispatch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <blockpipe/lua.h>

#include "common/process.h"
#include "memory/layout.h"
#include "vm/blocked.h"
#include "vm/call_reports.h"
#include "vm/chunks.h"
#include "vm/memory.h"
#include "vm/sampling.h"
#include "vm/unwinding.h"

static int start(bp_provider_options options, bp_provider **provider)
{
    options.runtime_name = "Lua";
    options.runtime_version = &LUA_RELEASE[sizeof "Lua"];
    options.default_counts = BP_COUNTS_BLOCKS;
    options.most_counts = BP_COUNTS_BLOCKS;
    options.can_cover = true;
    return bplua_process_start(options, provider);
}

int bp_lua_start(const bp_provider_options *options)
{
    bp_provider_options own = {0};
    bp_provider *provider;
    if (!options || options->size < sizeof options->size)
        return -EINVAL;
    memcpy(&own, options, options->size < sizeof own ? options->size : sizeof own);
    return start(own, &provider);
}

bp_provider *bp_lua_provider(void)
{
    bp_provider *provider;
    start((bp_provider_options){.finish_on_sigterm = true}, &provider);
    return provider;
}

bp_vm *bp_lua_vm(lua_State *L)
{
    bplua_vm *vm = G(L)->blockpipe.vm;
    return vm ? vm->handle : NULL;
}

bp_sampler *bp_lua_sampler(lua_State *L)
{
    return G(L)->blockpipe.sampler;
}

static void interrupt(void *user)
{
    const bplua_vm *vm = user;
    bplua_dispatch_interrupt_anywhere(&G(vm->main_thread)->blockpipe);
}

/* An interpreter loop that waits for a call to return holds its function's shadow distance in a
 * variable. Lua's trap flag makes it read that again. */
static void trap_active_frames(lua_State *main_thread)
{
    lua_State *thread = main_thread;
    do {
        bool is_active = thread->status == LUA_OK;
        for (CallInfo *frame = thread->ci; is_active && frame; frame = frame->previous) {
            if (isLua(frame))
                frame->u.l.trap = 1;
        }
        thread = thread->blockpipe.next;
    } while (thread != main_thread);
}

static void set_attention(bplua_state_fields *state, unsigned bit, bool is_set)
{
    if (is_set)
        __atomic_fetch_or(&state->attention, bit, __ATOMIC_RELAXED);
    else
        __atomic_fetch_and(&state->attention, ~bit, __ATOMIC_RELAXED);
}

/* os.exit has told of the frames for good, if it closes the state. */
static void switch_counting(bplua_vm *vm, const bp_probes *probes)
{
    bplua_state_fields *state = &G(vm->main_thread)->blockpipe;
    bp_probes before = vm->probes;
    bool has_frames = state->counts_blocks || !bplua_follows_blocks(&before);
    bool is_mixed = (before.covering || probes->covering) &&
                    (before.counts != BP_COUNTS_NONE || probes->counts != BP_COUNTS_NONE);
    if (has_frames && is_mixed)
        bplua_leave_counted_frames(vm);
    vm->probes = *probes;
    state->counts_blocks = has_frames && bplua_follows_blocks(probes);
    if ((bplua_needs_shadows(&before) || bplua_needs_shadows(probes)) && bplua_switch_counting(vm))
        trap_active_frames(vm->main_thread);
    if (has_frames && is_mixed)
        bplua_resume_counted_frames(vm);
    else if (has_frames && (bplua_follows_blocks(&before) || bplua_follows_blocks(probes)))
        bplua_tell_frames_under_way(vm);
}

static void switch_probes(void *user, const bp_probes *probes)
{
    bplua_vm *vm = user;
    bplua_state_fields *state = &G(vm->main_thread)->blockpipe;
    bool had_shadow_stack = vm->probes.shadow_stack;
    switch_counting(vm, probes);
    set_attention(state, BPLUA_TIMING_NATIVES, probes->samples && probes->sample_points);
    set_attention(state, BPLUA_REPORTING_CALLS, probes->shadow_stack);
    if (probes->shadow_stack && !had_shadow_stack)
        bplua_report_open_calls(vm);
    bplua_dispatch_choose_handlers(state);
    bplua_dispatch_interrupt(state);
}

static uint64_t heap_bytes(void *user)
{
    const bplua_vm *vm = user;
    return gettotalbytes(G(vm->main_thread));
}

static void destroy_vm(bplua_vm *vm)
{
    if (!vm)
        return;
    bp_vm_destroy(vm->handle);
    bplua_alarm_destroy(vm->alarm);
    bplua_natives_fini(&vm->natives);
    pthread_mutex_destroy(&vm->lock);
    free(vm);
}

static void init_lock(pthread_mutex_t *lock)
{
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(lock, &recursive);
    pthread_mutexattr_destroy(&recursive);
}

static bplua_vm *create_vm(lua_State *L)
{
    bp_provider *provider = bp_lua_provider();
    bplua_vm *vm = provider ? calloc(1, sizeof *vm) : NULL;
    if (!vm)
        return NULL;
    vm->main_thread = L;
    vm->alarm = bplua_alarm_create_quiet();
    init_lock(&vm->lock);
    bp_vm_options options = {.size = sizeof options,
                             .name = "Lua",
                             .interrupt = interrupt,
                             .switch_probes = switch_probes,
                             .heap_bytes = heap_bytes,
                             .user = vm,
                             .sampling = BP_SAMPLE_ON_INTERRUPT,
                             .cover_again = bplua_cover_again,
                             .tell_frames = bplua_tell_counted_frames};
    bp_sampler_options sampling = {.size = sizeof sampling,
                                   .walk_stack = bplua_walk_stack,
                                   .user = vm,
                                   .walk_blocked_stack = BPLUA_WALK_BLOCKED_STACK};
    if (bp_vm_create(provider, &options, &vm->handle) == 0 &&
        bp_sampler_create(vm->handle, &sampling, &vm->sampler) == 0)
        return vm;
    destroy_vm(vm);
    return NULL;
}

/* How Lua allocates a thread. The main one is followed by the global state. */
typedef struct {
    char extra[LUA_EXTRASPACE];
    lua_State thread;
} thread_block;

/* What our members add to that block. They follow `errfunc`, and on a 32-bit machine they bring
 * padding too: before the thread, before themselves and after `hookmask`, its last member. */
static l_mem added_thread_bytes(void)
{
    size_t before = offsetof(lua_State, errfunc) + sizeof(ptrdiff_t);
    size_t after = offsetof(lua_State, hookmask) + sizeof(l_signalT) -
                   (offsetof(lua_State, blockpipe) + sizeof(bplua_thread_fields));
    size_t plain_bytes = LUA_EXTRASPACE + before + after + -after % sizeof(void *);
    return (l_mem)(sizeof(thread_block) - plain_bytes);
}

/* Here and below, the added members are taken out of the collector's sums, so that it runs at the
 * same moments as in plain Lua and collectgarbage("count") gives the same. */
void bplua_state_opened(lua_State *L)
{
    bplua_state_fields *state = &G(L)->blockpipe;
    int saved_errno = errno;
    G(L)->totalbytes -= (l_mem)(sizeof(global_State) - sizeof(bplua_global)) + added_thread_bytes();
    *state = (bplua_state_fields){0};
    L->blockpipe = (bplua_thread_fields){.previous = L, .next = L};
    bplua_dispatch_init(L);
    state->vm = create_vm(L);
    if (state->vm) {
        state->sampler = state->vm->sampler;
        bplua_watch_memory(state->vm);
        bp_sampler_leave_vm(state->sampler);
        bp_vm_poll(state->vm->handle);
    }
    errno = saved_errno;
}

void bplua_state_closing(lua_State *L)
{
    destroy_vm(G(L)->blockpipe.vm);
}

void bplua_thread_created(lua_State *thread)
{
    lua_State *main_thread = G(thread)->mainthread;
    G(thread)->GCdebt -= added_thread_bytes();
    thread->blockpipe =
        (bplua_thread_fields){.previous = main_thread, .next = main_thread->blockpipe.next};
    thread->blockpipe.next->blockpipe.previous = thread;
    main_thread->blockpipe.next = thread;
}

void bplua_thread_freed(lua_State *thread)
{
    bplua_abandon_dead_thread(thread);
    G(thread)->GCdebt += added_thread_bytes();
    thread->blockpipe.previous->blockpipe.next = thread->blockpipe.next;
    thread->blockpipe.next->blockpipe.previous = thread->blockpipe.previous;
}
