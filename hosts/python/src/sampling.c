#include "hosts/python/src/thread_watch.h"

#include "base/hash.h"
#include "base/map.h"
#include "hosts/python/src/helper_thread.h"
#include "hosts/python/src/naming.h"
#include "hosts/python/src/peek.h"
#include "hosts/python/src/sampling.h"
#include "hosts/python/src/tasks.h"

#define FLUSH_PERIOD_NS (100 * NS_PER_MS)
#define TASK_FLUSH_PERIOD_NS (1000 * NS_PER_MS)

enum {
    MOST_THREADS = 100000,
    /* Looks are spaced out so that threads take at most a tenth of a core, and tasks a twentieth.
     */
    THREAD_PERIOD_PER_WORK = 10,
    TASK_PERIOD_PER_WORK = 20
};

static struct {
    bp_vm *vm; /* NULL unless sampling */
    uint64_t interval_ns;
    bp_map threads; /* by the id of the thread's state */
    uint64_t looked_ns;
    uint64_t looked_at_tasks_ns;
    uint64_t look_due_ns;
    uint64_t tasks_due_ns;
    uint64_t flush_due_ns;
    uint64_t task_flush_due_ns;
} sampling;

static thread_watch *next_thread(size_t *position)
{
    bp_map_entry *entry = bp_map_next(&sampling.threads, position);
    return entry ? bp_map_entry_pointer(entry) : NULL;
}

static void visit_threads(void (*visit)(thread_watch *))
{
    thread_watch *thread = NULL;
    for (size_t position = 0; (thread = next_thread(&position));)
        visit(thread);
}

static thread_watch *find_thread(uint64_t id, unsigned long native_id)
{
    thread_watch *thread = bp_map_find_pointer(&sampling.threads, id);
    if (thread)
        return thread;
    thread = thread_watch_create(sampling.vm, native_id, sampling.looked_ns);
    if (!thread || bp_map_put_pointer(&sampling.threads, id, thread))
        return thread;
    thread_watch_destroy(thread, true);
    return NULL;
}

static void add_mark(const finished_mark *mark)
{
    thread_watch *thread = find_thread(mark->thread, mark->native_id);
    if (thread)
        thread_watch_add_mark(thread, mark);
}

static void drop_ended_threads(uint64_t now_ns)
{
    bp_map kept = {0};
    bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(&sampling.threads, &position));) {
        thread_watch *thread = bp_map_entry_pointer(entry);
        if (thread_watch_last_look(thread) != now_ns ||
            !bp_map_put_pointer(&kept, entry->key, thread))
            thread_watch_destroy(thread, false);
    }
    bp_map_fini(&sampling.threads);
    sampling.threads = kept;
}

/* A thread that ends meanwhile can hide the ones after it. They get this time at the next look. */
static void look_at_threads(uint64_t now_ns)
{
    const PyInterpreterState *interpreter = PyInterpreterState_Main();
    const PyThreadState *address = PyInterpreterState_ThreadHead(PyInterpreterState_Main());
    size_t watched = 0;
    marks_take(add_mark);
    for (int seen = 0; address && seen < MOST_THREADS; seen++) {
        PyThreadState state;
        if (!peek(&state, address, sizeof state) || state.interp != interpreter)
            break;
        thread_watch *thread =
            state.native_thread_id ? find_thread(state.id, state.native_thread_id) : NULL;
        if (thread)
            thread_watch_look(thread, address, now_ns);
        watched += thread != NULL;
        address = state.next;
    }
    if (!address && watched < sampling.threads.count)
        drop_ended_threads(now_ns);
    sampling.looked_ns = now_ns;
}

static void look_at_tasks(uint64_t now_ns)
{
    thread_watch *thread = NULL;
    for (size_t position = 0; (thread = next_thread(&position));)
        thread_watch_look_at_tasks(thread, sampling.looked_at_tasks_ns, now_ns);
    sampling.looked_at_tasks_ns = now_ns;
}

static void flush(uint64_t now_ns, bool is_forced)
{
    bool with_tasks = is_forced || now_ns >= sampling.task_flush_due_ns;
    if (with_tasks || now_ns >= sampling.flush_due_ns) {
        visit_threads(thread_watch_flush);
        sampling.flush_due_ns = now_ns + FLUSH_PERIOD_NS;
    }
    if (!with_tasks)
        return;
    visit_threads(thread_watch_flush_tasks);
    sampling.task_flush_due_ns = now_ns + TASK_FLUSH_PERIOD_NS;
    if (naming_release(false))
        visit_threads(thread_watch_doubt_tasks);
}

/* Within a quarter of the interval either way, so that looks do not lock on to a periodic task. */
static uint64_t jittered(uint64_t interval_ns, uint64_t seed)
{
    return interval_ns - interval_ns / 4 + bp_hash_number(seed) % (interval_ns / 2 + 1);
}

static void plan_next_look(uint64_t now_ns, uint64_t work_ns)
{
    uint64_t due_ns = sampling.look_due_ns;
    /* Small delays are made up for, so that the mean rate is the one that was asked for. */
    if (now_ns - due_ns > sampling.interval_ns / 2)
        due_ns = now_ns;
    sampling.look_due_ns =
        due_ns + jittered(Py_MAX(sampling.interval_ns, work_ns * THREAD_PERIOD_PER_WORK), now_ns);
}

static void look(uint64_t now_ns)
{
    uint64_t cpu_ns = own_cpu_ns();
    peek_begin();
    look_at_threads(now_ns);
    uint64_t work_ns = own_cpu_ns() - cpu_ns;
    plan_next_look(now_ns, work_ns);
    if (now_ns >= sampling.tasks_due_ns) {
        look_at_tasks(now_ns);
        sampling.tasks_due_ns = now_ns + (own_cpu_ns() - cpu_ns - work_ns) * TASK_PERIOD_PER_WORK;
    }
    flush(now_ns, false);
}

/* Marks do not wait for the end of a long interval. */
uint64_t sampling_step(void)
{
    uint64_t now_ns = monotonic_ns();
    if (!sampling.vm)
        return 0;
    if (now_ns >= sampling.look_due_ns)
        look(now_ns);
    else
        marks_take(add_mark);
    return Py_MIN(sampling.look_due_ns, now_ns + FLUSH_PERIOD_NS);
}

void sampling_catch_up(void)
{
    uint64_t now_ns = monotonic_ns();
    if (!sampling.vm)
        return;
    peek_begin();
    look_at_threads(now_ns);
    look_at_tasks(now_ns);
    flush(now_ns, true);
}

void sampling_start(bp_vm *vm, uint64_t interval_ns)
{
    uint64_t now_ns = monotonic_ns();
    if (!sampling.vm)
        sampling.looked_ns = sampling.looked_at_tasks_ns = now_ns;
    if (!sampling.vm || interval_ns != sampling.interval_ns)
        sampling.look_due_ns = sampling.tasks_due_ns = now_ns;
    sampling.vm = vm;
    sampling.interval_ns = interval_ns;
    marks_switch(true);
}

void sampling_stop(void)
{
    if (!sampling.vm)
        return;
    marks_switch(false);
    thread_watch *thread = NULL;
    for (size_t position = 0; (thread = next_thread(&position));)
        thread_watch_destroy(thread, true);
    bp_map_fini(&sampling.threads);
    naming_release(true);
    tasks_forget();
    peek_end();
    sampling.vm = NULL;
}
