#include "jit/threads.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "common/compat.h"
#include "memory/chain.h"

#define NO_SIZE SIZE_MAX

/* Stamps, where LuaJIT does not mind them, that are gone once it has done a certain thing. */
enum {
    HAS_LOOKED = BPLJ_FINALIZED, /* in the empty string's color, until the next marking ends */
    IS_NOT_RESET = 0xFF          /* as a thread's `built_in`, until lua_resetthread() */
};

enum { MOST_BYTES_TO_EMPTY_STRING = 256 };

struct bplj_threads {
    bplua_chain_link link;
    const bplj_collector *collector;
    bplj_object *empty_string;
    size_t watched_size; /* that of a new stack, or NO_SIZE */
    size_t stack_size;
    lua_State *main_thread;
    const bplj_object *witness; /* a userdata that lives until the state closes */
    BP_ARRAY(bplj_thread *) all;
    atomic_size_t count; /* a copy, for other threads */
    bplj_threads_options options;
};

static bool is_watching(const bplj_threads *threads)
{
    return threads->watched_size != NO_SIZE;
}

static bool is_dead(const bplj_threads *threads, uint8_t color)
{
    return color & ~threads->collector->white & BPLJ_WHITES;
}

static void add(bplj_threads *threads, bplj_thread *thread)
{
    bplj_thread **added = bp_array_push(&threads->all);
    if (added)
        *added = thread;
    else
        *threads->options.has_lost_frames = true;
    thread->built_in = IS_NOT_RESET;
    threads->count = threads->all.count;
}

static void notice_reset(const bplj_threads *threads, bplj_thread *thread)
{
    if (thread->built_in == IS_NOT_RESET)
        return;
    thread->built_in = IS_NOT_RESET;
    *threads->options.has_lost_frames = true;
}

static void drop_dead(bplj_threads *threads)
{
    size_t kept = 0;
    for (size_t index = 0; index < threads->all.count; index++) {
        bplj_thread *thread = threads->all.items[index];
        notice_reset(threads, thread);
        if (!is_dead(threads, thread->color))
            threads->all.items[kept++] = thread;
        else if (thread->status == LUA_YIELD)
            bplj_visit_frames(thread, threads->options.visit_dead, threads->options.user);
    }
    threads->count = threads->all.count = kept;
}

/* ---- The allocator ---- */

static void *pass_on(const bplj_threads *threads, void *block, size_t old_size, size_t size)
{
    return threads->link.original(threads->link.original_user, block, old_size, size);
}

/* The collector's white would not do: it is the same again after a cycle that frees nothing. */
static bool has_looked(const bplj_threads *threads)
{
    return threads->empty_string->color & HAS_LOOKED;
}

/* Under an allocator of the program's, ours tries again to leave after each marking. */
static __attribute__((noinline)) void *free_first(bplj_threads *threads, void *block, size_t size)
{
    int saved_errno = errno;
    threads->empty_string->color |= HAS_LOOKED;
    if (is_watching(threads))
        drop_dead(threads);
    else
        bplua_chain_leave(&threads->link, threads->main_thread);
    errno = saved_errno;
    return pass_on(threads, block, size, 0);
}

static __attribute__((noinline)) void *allocate_stack(bplj_threads *threads, void *block,
                                                      size_t old_size, size_t size)
{
    bplj_thread *newest = (bplj_thread *)threads->collector->newest;
    void *stack = pass_on(threads, block, old_size, size);
    if (stack && newest->type == BPLJ_TYPE_THREAD && !newest->stack)
        add(threads, newest);
    return stack;
}

static void *reallocate(void *user, void *block, size_t old_size, size_t size)
{
    bplj_threads *threads = user;
    if (size == threads->watched_size)
        return allocate_stack(threads, block, old_size, size);
    if (size == 0 && !has_looked(threads))
        return free_first(threads, block, old_size);
    return pass_on(threads, block, old_size, size);
}

/* Frees nothing, to see whether the program has gone round ours. That also drops the dead. */
static bool is_still_in_chain(bplj_threads *threads)
{
    void *user = NULL;
    lua_Alloc allocator = lua_getallocf(threads->main_thread, &user);
    threads->empty_string->color &= (uint8_t)~HAS_LOOKED;
    allocator(user, NULL, 0, 0);
    threads->link.is_in_chain &= has_looked(threads);
    return threads->link.is_in_chain;
}

static void stop(bplj_threads *threads)
{
    threads->watched_size = NO_SIZE;
    threads->count = 0;
    bp_array_fini(&threads->all);
    if (threads->link.is_in_chain)
        is_still_in_chain(threads);
}

static void start(bplj_threads *threads)
{
    stop(threads);
    if (!threads->link.is_in_chain)
        bplua_chain_join(&threads->link, threads->main_thread, reallocate, threads);
    threads->watched_size = threads->stack_size;
    for (const bplj_object *object = threads->collector->newest;
         object != (const bplj_object *)threads->main_thread; object = object->next_object) {
        if (object->type == BPLJ_TYPE_THREAD && !is_dead(threads, object->color))
            add(threads, (bplj_thread *)object);
    }
}

/* ---- The interface ---- */

/* It is part of the global state. NULL if it is not. */
static bplj_object *find_empty_string(lua_State *L)
{
    const bplj_thread *thread = (const bplj_thread *)L;
    lua_pushliteral(L, "");
    const void *found = bplj_pointer_in(thread->top[-1] & BPLJ_ADDRESS_BITS);
    lua_pop(L, 1);
    bool is_inside = (uintptr_t)found - (uintptr_t)thread->global < MOST_BYTES_TO_EMPTY_STRING;
    return is_inside ? (bplj_object *)found : NULL;
}

/* The newest userdata follows the main thread in the collector's list. */
bplj_threads *bplj_threads_create(lua_State *L, lua_State *main_thread,
                                  const bplj_threads_options *options)
{
    static const char witness_key = 0;
    bplj_object *empty_string = find_empty_string(L);
    lua_newuserdata(L, 0);
    const bplj_object *witness = ((const bplj_object *)main_thread)->next_object;
    bplua_register(L, &witness_key);
    const bplj_thread *fresh = (const bplj_thread *)lua_newthread(L);
    const bplj_collector *collector = (const bplj_collector *)fresh->global;
    bool is_known = empty_string && collector->newest == (const bplj_object *)fresh &&
                    fresh->color == (collector->white & BPLJ_WHITES) &&
                    fresh->last_slot < fresh->stack + fresh->slot_count &&
                    fresh->slot_count < BPLJ_MOST_SLOTS;
    bplj_threads *threads = is_known ? malloc(sizeof *threads) : NULL;
    if (threads)
        *threads = (bplj_threads){.collector = collector,
                                  .empty_string = empty_string,
                                  .watched_size = NO_SIZE,
                                  .stack_size = fresh->slot_count * sizeof *fresh->stack,
                                  .main_thread = main_thread,
                                  .witness = witness,
                                  .options = *options};
    lua_pop(L, 1);
    return threads;
}

void bplj_threads_destroy(bplj_threads *threads)
{
    bplj_threads_watch(threads, false);
    if (threads && bplua_chain_link_fini(&threads->link))
        free(threads);
}

void bplj_threads_watch(bplj_threads *threads, bool is_wanted)
{
    if (threads && !is_wanted)
        stop(threads);
    else if (threads && !is_watching(threads))
        start(threads);
}

size_t bplj_threads_count(const bplj_threads *threads)
{
    return threads->count;
}

void bplj_threads_visit(bplj_threads *threads, bplj_thread_visitor *visit, void *user)
{
    if (is_watching(threads) && !is_still_in_chain(threads)) {
        *threads->options.has_lost_frames = true;
        start(threads);
    }
    visit(user, (const bplj_thread *)threads->main_thread);
    for (size_t index = 0; index < threads->all.count; index++)
        visit(user, threads->all.items[index]);
}

typedef struct {
    bplj_frame_visitor *visit;
    void *user;
} frame_visit;

static void visit_frames(void *user, const bplj_thread *thread)
{
    const frame_visit *frames = user;
    bplj_visit_frames(thread, frames->visit, frames->user);
}

void bplj_threads_visit_frames(bplj_threads *threads, bplj_frame_visitor *visit, void *user)
{
    bplj_threads_visit(threads, visit_frames, &(frame_visit){visit, user});
}

bool bplj_threads_are_closing(const bplj_threads *threads)
{
    return threads->witness->color & BPLJ_FINALIZED;
}
