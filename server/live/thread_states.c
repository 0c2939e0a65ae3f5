#include "server/live/thread_states.h"

#include <unistd.h>

#include "base/map.h"
#include "base/proc_stat.h"
#include "server/live/procfs.h"

enum { LOOK_MS = 4, LOOKS_BETWEEN_LISTINGS = 10, MAX_STRETCHES = 4096 };

/* Of CPU time that no sample stands for. It makes up for the kernel's ticks and the samples' gaps,
 * and is too little to move much from one function to the next. */
#define MOST_CREDIT_NS 20000000

/* From halfway since the look before, until halfway to the next. */
typedef struct {
    uint64_t from_ns;
    uint64_t until_ns; /* UINT64_MAX while it lasts */
    uint64_t cpu_ns;   /* the thread's clock after it, or 0 if that is unknown */
} stretch;

typedef struct {
    uint64_t id;    /* as seen from here */
    int state_file; /* -1 once it has ended */
    uint64_t ended_look;
    BP_ARRAY(stretch) running;
    size_t passed;     /* of those, by the times that were asked about */
    uint64_t spent_ns; /* on its clock, as far as samples stand for it */
} polled_thread;

struct live_thread_states {
    uint64_t pid;
    uv_timer_t timer;
    uint64_t looks;
    uint64_t looked_ns;
    bp_map threads; /* by the id that the process knows */
    bp_map listed;  /* the ids as seen from here */
};

static void drop_thread(polled_thread *thread)
{
    if (!thread)
        return;
    if (thread->state_file >= 0)
        close(thread->state_file);
    bp_array_fini(&thread->running);
    bp_free(NULL, thread);
}

static void add_new_threads(live_thread_states *states)
{
    procfs_numbers ids = {0};
    procfs_list_threads(states->pid, &ids);
    for (size_t index = 0; index < ids.count; index++) {
        uint64_t id = ids.items[index];
        procfs_status status;
        if (bp_map_find(&states->listed, id) || !procfs_read_status(id, &status))
            continue;
        bp_map_insert(&states->listed, id);
        drop_thread(bp_map_find_pointer(&states->threads, status.own_pid));
        polled_thread thread = {id, .state_file = procfs_open_state(states->pid, id),
                                .spent_ns = procfs_thread_cpu_ns(states->pid, id)};
        bp_map_put_pointer(&states->threads, status.own_pid, bp_copy(NULL, &thread, sizeof thread));
    }
    bp_array_fini(&ids);
}

static void drop_stretches(polled_thread *thread, size_t count)
{
    if (count > 0 && thread->running.items)
        memmove(thread->running.items, thread->running.items + count,
                (thread->running.count -= count) * sizeof(stretch));
    thread->passed -= count < thread->passed ? count : thread->passed;
}

/* A change is taken to have come halfway between two looks. */
static void look_at(live_thread_states *states, polled_thread *thread, uint64_t change_ns)
{
    char state = bp_proc_stat_read(thread->state_file).state;
    stretch *last =
        thread->running.count ? &thread->running.items[thread->running.count - 1] : NULL;
    bool was_running = last && last->until_ns == UINT64_MAX;
    uint64_t cpu_ns =
        was_running || state == 'R' ? procfs_thread_cpu_ns(states->pid, thread->id) : 0;
    if (was_running)
        *last = (stretch){last->from_ns, change_ns, cpu_ns};
    if (state == 'R')
        *bp_array_push(&thread->running) = (stretch){change_ns, UINT64_MAX, cpu_ns};
    if (thread->running.count > MAX_STRETCHES)
        drop_stretches(thread, MAX_STRETCHES / 2);
    if (state == 0 && thread->ended_look == 0) {
        thread->ended_look = states->looks;
        bp_map_remove(&states->listed, thread->id);
    }
}

/* A thread's last samples arrive some time after it has ended. */
static void on_look(uv_timer_t *timer)
{
    enum { LOOKS_AFTER_END = 2000 / LOOK_MS };
    live_thread_states *states = timer->data;
    if (states->looks++ % LOOKS_BETWEEN_LISTINGS == 0)
        add_new_threads(states);
    uint64_t now_ns = uv_hrtime();
    procfs_numbers ended = {0};
    size_t position = 0;
    for (const bp_map_entry *entry; (entry = bp_map_next(&states->threads, &position));) {
        polled_thread *thread = bp_map_entry_pointer(entry);
        if (thread->ended_look == 0)
            look_at(states, thread, states->looked_ns / 2 + now_ns / 2);
        else if (states->looks - thread->ended_look > LOOKS_AFTER_END)
            *bp_array_push(&ended) = entry->key;
    }
    for (size_t index = 0; index < ended.count; index++) {
        drop_thread(bp_map_find_pointer(&states->threads, ended.items[index]));
        bp_map_remove(&states->threads, ended.items[index]);
    }
    bp_array_fini(&ended);
    states->looked_ns = now_ns;
}

/* The one at that time, or else the next. NULL if there is neither. */
static const stretch *stretch_from(polled_thread *thread, uint64_t time_ns)
{
    for (; thread && thread->passed < thread->running.count; thread->passed++)
        if (time_ns < thread->running.items[thread->passed].until_ns)
            return &thread->running.items[thread->passed];
    return NULL;
}

bool live_thread_was_running(live_thread_states *states, uint64_t thread, uint64_t time_ns)
{
    const stretch *next = stretch_from(bp_map_find_pointer(&states->threads, thread), time_ns);
    return next && next->from_ns <= time_ns;
}

bool live_thread_has_cpu_time(live_thread_states *states, uint64_t thread, uint64_t time_ns)
{
    polled_thread *found = bp_map_find_pointer(&states->threads, thread);
    const stretch *next = stretch_from(found, time_ns);
    if (!next || next->cpu_ns == 0)
        return true;
    if (found->spent_ns + MOST_CREDIT_NS < next->cpu_ns)
        found->spent_ns = next->cpu_ns - MOST_CREDIT_NS;
    return found->spent_ns < next->cpu_ns;
}

void live_thread_spend(live_thread_states *states, uint64_t thread, uint64_t sampled_ns)
{
    polled_thread *found = bp_map_find_pointer(&states->threads, thread);
    if (found)
        found->spent_ns += sampled_ns;
}

live_thread_states *live_thread_states_create(uv_loop_t *loop, uint64_t pid)
{
    live_thread_states *states = bp_allocate(NULL, sizeof *states);
    states->pid = pid;
    uv_timer_init(loop, &states->timer);
    states->timer.data = states;
    uv_timer_start(&states->timer, on_look, 0, LOOK_MS);
    return states;
}

static void on_closed(uv_handle_t *timer)
{
    bp_free(NULL, timer->data);
}

void live_thread_states_destroy(live_thread_states *states)
{
    if (!states)
        return;
    size_t position = 0;
    for (const bp_map_entry *entry; (entry = bp_map_next(&states->threads, &position));)
        drop_thread(bp_map_entry_pointer(entry));
    bp_map_fini(&states->threads);
    bp_map_fini(&states->listed);
    uv_close((uv_handle_t *)&states->timer, on_closed);
}
