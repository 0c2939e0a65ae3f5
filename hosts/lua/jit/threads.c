#include "jit/threads.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/array.h"
#include "common/compat.h"

#define NO_SIZE SIZE_MAX

enum { NO_WHITE = 0xFF };

struct bplj_threads {
    lua_Alloc original;
    void *original_user;
    const bplj_collector *collector;
    uint8_t white;       /* as of the last look for the dead */
    size_t watched_size; /* that of a new stack, or NO_SIZE */
    size_t stack_size;
    lua_State *main_thread;
    const bplj_object *witness; /* a userdata that lives until the state closes */
    BP_ARRAY(const bplj_thread *) all;
    atomic_size_t count; /* a copy, for other threads */
    bplj_frame_visitor *visit_dead;
    void *user;
    bool is_in_chain;
    bool has_missed;
};

static bool is_watching(const bplj_threads *threads)
{
    return threads->watched_size != NO_SIZE;
}

static bool is_dead(const bplj_threads *threads, uint8_t color)
{
    return color & ~threads->collector->white & BPLJ_WHITES;
}

static void add(bplj_threads *threads, const bplj_object *thread)
{
    const bplj_thread **added = bp_array_push(&threads->all);
    if (added)
        *added = (const bplj_thread *)thread;
    threads->has_missed |= !added;
    threads->count = threads->all.count;
}

static void drop_dead(bplj_threads *threads)
{
    size_t kept = 0;
    for (size_t index = 0; index < threads->all.count; index++) {
        const bplj_thread *thread = threads->all.items[index];
        if (!is_dead(threads, thread->color))
            threads->all.items[kept++] = thread;
        else if (thread->status == LUA_YIELD)
            bplj_visit_frames(thread, threads->visit_dead, threads->user);
    }
    threads->count = threads->all.count = kept;
}

/* ---- The allocator ---- */

static bool is_on_top(const bplj_threads *threads)
{
    void *user = NULL;
    lua_getallocf(threads->main_thread, &user);
    return user == threads;
}

/* One that has been put on top goes on calling ours, which tries again after each marking. */
static void leave_chain(bplj_threads *threads)
{
    if (!is_on_top(threads))
        return;
    lua_setallocf(threads->main_thread, threads->original, threads->original_user);
    threads->is_in_chain = false;
}

static __attribute__((noinline)) void *free_first(bplj_threads *threads, void *block, size_t size)
{
    int saved_errno = errno;
    threads->white = threads->collector->white;
    if (is_watching(threads))
        drop_dead(threads);
    else
        leave_chain(threads);
    errno = saved_errno;
    return threads->original(threads->original_user, block, size, 0);
}

static __attribute__((noinline)) void *allocate_stack(bplj_threads *threads, void *block,
                                                      size_t old_size, size_t size)
{
    const bplj_object *newest = threads->collector->newest;
    void *stack = threads->original(threads->original_user, block, old_size, size);
    if (stack && newest->type == BPLJ_TYPE_THREAD && !((const bplj_thread *)newest)->stack)
        add(threads, newest);
    return stack;
}

static void *reallocate(void *user, void *block, size_t old_size, size_t size)
{
    bplj_threads *threads = user;
    if (size == threads->watched_size)
        return allocate_stack(threads, block, old_size, size);
    if (size == 0 && threads->white != threads->collector->white)
        return free_first(threads, block, old_size);
    return threads->original(threads->original_user, block, old_size, size);
}

/* Frees nothing, to see whether the program has gone round ours. That also drops the dead. */
static bool is_still_in_chain(bplj_threads *threads)
{
    void *user = NULL;
    lua_Alloc allocator = lua_getallocf(threads->main_thread, &user);
    threads->white = NO_WHITE;
    allocator(user, NULL, 0, 0);
    threads->is_in_chain &= threads->white != NO_WHITE;
    return threads->is_in_chain;
}

static void stop(bplj_threads *threads)
{
    threads->watched_size = NO_SIZE;
    threads->count = 0;
    bp_array_fini(&threads->all);
    if (threads->is_in_chain)
        is_still_in_chain(threads);
}

static void start(bplj_threads *threads)
{
    stop(threads);
    if (!threads->is_in_chain) {
        threads->original = lua_getallocf(threads->main_thread, &threads->original_user);
        threads->is_in_chain = true;
        lua_setallocf(threads->main_thread, reallocate, threads);
    }
    threads->watched_size = threads->stack_size;
    for (const bplj_object *object = threads->collector->newest;
         object != (const bplj_object *)threads->main_thread; object = object->next_object) {
        if (object->type == BPLJ_TYPE_THREAD && !is_dead(threads, object->color))
            add(threads, object);
    }
}

/* ---- The interface ---- */

/* The newest userdata follows the main thread in the collector's list. */
bplj_threads *bplj_threads_create(lua_State *L, lua_State *main_thread,
                                  bplj_frame_visitor *visit_dead, void *user)
{
    static const char witness_key = 0;
    lua_newuserdata(L, 0);
    const bplj_object *witness = ((const bplj_object *)main_thread)->next_object;
    bplua_register(L, &witness_key);
    const bplj_thread *fresh = (const bplj_thread *)lua_newthread(L);
    const bplj_collector *collector = (const bplj_collector *)fresh->global;
    bool is_known = collector->newest == (const bplj_object *)fresh &&
                    fresh->color == (collector->white & BPLJ_WHITES) &&
                    fresh->last_slot < fresh->stack + fresh->slot_count &&
                    fresh->slot_count < BPLJ_MOST_SLOTS;
    bplj_threads *threads = is_known ? malloc(sizeof *threads) : NULL;
    if (threads)
        *threads = (bplj_threads){.collector = collector,
                                  .watched_size = NO_SIZE,
                                  .stack_size = fresh->slot_count * sizeof *fresh->stack,
                                  .main_thread = main_thread,
                                  .witness = witness,
                                  .visit_dead = visit_dead,
                                  .user = user};
    lua_pop(L, 1);
    return threads;
}

/* An allocator that stays on top of ours needs this library for as long as the state lasts. */
void bplj_threads_destroy(bplj_threads *threads)
{
    static const char in_this_library = 0;
    Dl_info library;
    bplj_threads_watch(threads, false);
    if (!threads || !threads->is_in_chain)
        free(threads);
    else if (dladdr(&in_this_library, &library))
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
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
        threads->has_missed = true;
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

bool bplj_threads_take_loss(bplj_threads *threads)
{
    bool has_missed = threads->has_missed;
    threads->has_missed = false;
    return has_missed;
}

bool bplj_threads_are_closing(const bplj_threads *threads)
{
    return threads->witness->color & BPLJ_FINALIZED;
}
