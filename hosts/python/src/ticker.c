#include "hosts/python/src/ticker.h"

#include "base/hash.h"
#include "base/map.h"
#include "hosts/python/src/helper_thread.h"
#include "hosts/python/src/peek.h"

enum {
    MOST_THREADS = 10000,
    MOST_WAITING_FRAMES = 1 << 18, /* 10 MB */
    /* With many threads, ticks are spaced out so that they take at most a tenth of a core. */
    LEAST_REST_PER_WORK = 9
};

static struct {
    helper_thread helper;
    _Atomic uint64_t interval_ns;
    uint64_t started_ns;
    pthread_mutex_t lock; /* of `filling` and `latest_runs` */
    tick_batch filling;
    bp_map latest_runs; /* one more than the index in `filling`, by thread */
    tick_batch taken;
} ticker = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool continues(const stack_run *run, const peeked_stack *stack, uint64_t start_ns)
{
    if (!run || run->end_ns != start_ns || run->depth != stack->depth ||
        run->holds_gil != stack->holds_gil)
        return false;
    for (uint32_t i = 0; i < stack->depth; i++) {
        const frame_view *kept = &ticker.filling.frames.items[run->first_frame + i];
        if (kept->instruction != stack->frames[i].instruction ||
            kept->address != stack->frames[i].address)
            return false;
    }
    return true;
}

static bool has_room_for(const peeked_stack *stack)
{
    size_t needed = ticker.filling.frames.count + stack->depth;
    return needed <= MOST_WAITING_FRAMES && bp_array_reserve(&ticker.filling.frames, needed);
}

static stack_run *begin_run(const peeked_stack *stack, uint64_t start_ns)
{
    tick_batch *batch = &ticker.filling;
    stack_run *run = bp_array_push(&batch->runs);
    if (!run)
        return NULL;
    *run = (stack_run){.thread = stack->thread,
                       .holds_gil = stack->holds_gil,
                       .start_ns = start_ns,
                       .depth = stack->depth,
                       .first_frame = batch->frames.count};
    for (uint32_t i = 0; i < stack->depth; i++)
        batch->frames.items[batch->frames.count++] = stack->frames[i];
    return run;
}

static void keep(peeked_stack *stack, uint64_t start_ns, uint64_t end_ns)
{
    pthread_mutex_lock(&ticker.lock);
    uint64_t *latest = bp_map_insert(&ticker.latest_runs, stack->thread.id);
    stack_run *run = latest && *latest ? &ticker.filling.runs.items[*latest - 1] : NULL;
    if (!continues(run, stack, start_ns) && !has_room_for(stack))
        stack->depth = 0;
    if (latest && !continues(run, stack, start_ns)) {
        run = begin_run(stack, start_ns);
        *latest = run ? ticker.filling.runs.count : 0;
    }
    if (run)
        run->end_ns = end_ns;
    pthread_mutex_unlock(&ticker.lock);
}

static void tick(uint64_t start_ns, uint64_t end_ns)
{
    static peeked_stack stack;
    peek_begin();
    const PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Main());
    for (int seen = 0; thread && seen < MOST_THREADS; seen++) {
        thread = peek_thread(thread, &stack);
        if (stack.depth > 0 || stack.unreadable)
            keep(&stack, start_ns, end_ns);
    }
}

static uint64_t own_cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000U + (uint64_t)used.tv_nsec;
}

/* Within a quarter of the interval either way, so that ticks do not lock on to a periodic task. */
static uint64_t jittered_interval(uint64_t seed)
{
    uint64_t interval_ns = ticker.interval_ns;
    return interval_ns - interval_ns / 4 + bp_hash_number(seed) % (interval_ns / 2 + 1);
}

static void *run_ticks(void *unused)
{
    uint64_t previous_ns = ticker.started_ns;
    uint64_t due_ns = previous_ns + jittered_interval(previous_ns);
    while (helper_thread_sleep(&ticker.helper, due_ns)) {
        uint64_t now_ns = monotonic_ns();
        uint64_t cpu_ns = own_cpu_ns();
        tick(previous_ns, now_ns);
        uint64_t rest_ns = (own_cpu_ns() - cpu_ns) * LEAST_REST_PER_WORK;
        /* Small delays are made up for, so that the mean rate is the one that was asked for. */
        if (now_ns < due_ns || now_ns - due_ns > ticker.interval_ns / 2)
            due_ns = now_ns;
        due_ns = Py_MAX(due_ns + jittered_interval(now_ns), now_ns + rest_ns);
        previous_ns = now_ns;
    }
    peek_end();
    return unused;
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&ticker.lock);
}

static void unlock_in_parent(void)
{
    pthread_mutex_unlock(&ticker.lock);
}

static void reset_in_child(void)
{
    ticker.helper.running = false;
    peek_end();
    pthread_mutex_unlock(&ticker.lock);
    ticker.filling.runs.count = ticker.filling.frames.count = 0;
    bp_map_clear(&ticker.latest_runs);
}

void ticker_set_interval(uint64_t interval_ns)
{
    static bool ready_for_forks;
    if (interval_ns == 0) {
        helper_thread_stop(&ticker.helper);
        return;
    }
    if (!ready_for_forks)
        ready_for_forks = pthread_atfork(lock_for_fork, unlock_in_parent, reset_in_child) == 0;
    bool changed = atomic_exchange(&ticker.interval_ns, interval_ns) != interval_ns;
    if (!ticker.helper.running && ready_for_forks) {
        ticker.started_ns = monotonic_ns();
        helper_thread_start(&ticker.helper, "blockpipe-ticks", run_ticks);
    } else if (changed) {
        helper_thread_wake(&ticker.helper);
    }
}

const tick_batch *ticker_take(void)
{
    ticker.taken.runs.count = ticker.taken.frames.count = 0;
    pthread_mutex_lock(&ticker.lock);
    if (ticker.filling.runs.count > 0) {
        tick_batch empty = ticker.taken;
        ticker.taken = ticker.filling;
        ticker.filling = empty;
        bp_map_clear(&ticker.latest_runs);
    }
    pthread_mutex_unlock(&ticker.lock);
    return &ticker.taken;
}

void ticker_release(void)
{
    bp_array_fini(&ticker.filling.runs);
    bp_array_fini(&ticker.filling.frames);
    bp_array_fini(&ticker.taken.runs);
    bp_array_fini(&ticker.taken.frames);
    bp_map_fini(&ticker.latest_runs);
}
