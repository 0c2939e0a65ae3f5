#include "server/live/thread_states.h"

#include <unistd.h>

#include "base/map.h"
#include "server/live/procfs.h"

enum { LOOK_MS = 4, LOOKS_BETWEEN_LISTINGS = 10, MAX_STRETCHES = 4096 };

typedef struct {
    uint64_t from_ns;
    uint64_t until_ns; /* UINT64_MAX while it lasts */
} stretch;

typedef struct {
    uint64_t id;    /* as seen from here */
    int state_file; /* -1 once it has ended */
    uint64_t ended_look;
    BP_ARRAY(stretch) running;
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
        polled_thread thread = {id, .state_file = procfs_open_state(states->pid, id)};
        bp_map_put_pointer(&states->threads, status.own_pid, bp_copy(NULL, &thread, sizeof thread));
    }
    bp_array_fini(&ids);
}

static void drop_stretches(polled_thread *thread, size_t count)
{
    if (count > 0 && thread->running.items)
        memmove(thread->running.items, thread->running.items + count,
                (thread->running.count -= count) * sizeof(stretch));
}

/* A change is taken to have come halfway between two looks. */
static void look_at(live_thread_states *states, polled_thread *thread, uint64_t change_ns)
{
    char state = procfs_read_state(thread->state_file);
    stretch *last =
        thread->running.count ? &thread->running.items[thread->running.count - 1] : NULL;
    bool was_running = last && last->until_ns == UINT64_MAX;
    if (was_running && state != 'R')
        last->until_ns = change_ns;
    else if (!was_running && state == 'R')
        *bp_array_push(&thread->running) = (stretch){change_ns, UINT64_MAX};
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

bool live_thread_was_running(live_thread_states *states, uint64_t thread, uint64_t time_ns)
{
    polled_thread *found = bp_map_find_pointer(&states->threads, thread);
    if (!found)
        return false;
    size_t over = 0;
    while (over < found->running.count && found->running.items[over].until_ns <= time_ns)
        over++;
    drop_stretches(found, over);
    return found->running.count > 0 && found->running.items[0].from_ns <= time_ns;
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
