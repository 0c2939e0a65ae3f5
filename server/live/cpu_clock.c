#include "server/live/cpu_clock.h"

#include <unistd.h>

#include "base/map.h"
#include "base/proc_stat.h"
#include "schema/event_writer.h"
#include "server/live/procfs.h"
#include "server/support/units.h"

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

struct live_cpu_clock {
    uint64_t pid;
    bool is_local; /* otherwise no thread is looked at */
    uv_timer_t timer;
    uint64_t looks;
    uint64_t looked_ns;
    bp_map threads; /* by the id that the process knows */
    bp_map listed;  /* the ids as seen from here */
    bp_map running; /* by thread, the time of its latest sample if that was kept */
    bool has_session;
};

/* ---- Looking at the threads ---- */

static void drop_thread(polled_thread *thread)
{
    if (!thread)
        return;
    if (thread->state_file >= 0)
        close(thread->state_file);
    bp_array_fini(&thread->running);
    bp_free(NULL, thread);
}

static void add_new_threads(live_cpu_clock *clock)
{
    procfs_numbers ids = {0};
    procfs_list_threads(clock->pid, &ids);
    for (size_t index = 0; index < ids.count; index++) {
        uint64_t id = ids.items[index];
        procfs_status status;
        if (bp_map_find(&clock->listed, id) || !procfs_read_status(id, &status))
            continue;
        bp_map_insert(&clock->listed, id);
        drop_thread(bp_map_find_pointer(&clock->threads, status.own_pid));
        polled_thread thread = {id, .state_file = procfs_open_state(clock->pid, id),
                                .spent_ns = procfs_thread_cpu_ns(clock->pid, id)};
        bp_map_put_pointer(&clock->threads, status.own_pid, bp_copy(NULL, &thread, sizeof thread));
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
static void look_at(live_cpu_clock *clock, polled_thread *thread, uint64_t change_ns)
{
    char state = bp_proc_stat_read(thread->state_file).state;
    stretch *last =
        thread->running.count ? &thread->running.items[thread->running.count - 1] : NULL;
    bool was_running = last && last->until_ns == UINT64_MAX;
    uint64_t cpu_ns =
        was_running || state == 'R' ? procfs_thread_cpu_ns(clock->pid, thread->id) : 0;
    if (was_running)
        *last = (stretch){last->from_ns, change_ns, cpu_ns};
    if (state == 'R')
        *bp_array_push(&thread->running) = (stretch){change_ns, UINT64_MAX, cpu_ns};
    if (thread->running.count > MAX_STRETCHES)
        drop_stretches(thread, MAX_STRETCHES / 2);
    if (state == 0 && thread->ended_look == 0) {
        thread->ended_look = clock->looks;
        bp_map_remove(&clock->listed, thread->id);
    }
}

/* A thread's last samples arrive some time after it has ended. */
static void on_look(uv_timer_t *timer)
{
    enum { LOOKS_AFTER_END = 2000 / LOOK_MS };
    live_cpu_clock *clock = timer->data;
    if (clock->looks++ % LOOKS_BETWEEN_LISTINGS == 0)
        add_new_threads(clock);
    uint64_t now_ns = uv_hrtime();
    procfs_numbers ended = {0};
    size_t position = 0;
    for (const bp_map_entry *entry; (entry = bp_map_next(&clock->threads, &position));) {
        polled_thread *thread = bp_map_entry_pointer(entry);
        if (thread->ended_look == 0)
            look_at(clock, thread, clock->looked_ns / 2 + now_ns / 2);
        else if (clock->looks - thread->ended_look > LOOKS_AFTER_END)
            *bp_array_push(&ended) = entry->key;
    }
    for (size_t index = 0; index < ended.count; index++) {
        drop_thread(bp_map_find_pointer(&clock->threads, ended.items[index]));
        bp_map_remove(&clock->threads, ended.items[index]);
    }
    bp_array_fini(&ended);
    clock->looked_ns = now_ns;
}

/* ---- Samples, which come in time order for each thread ---- */

/* The one at that time, or else the next. NULL if there is neither. */
static const stretch *stretch_from(polled_thread *thread, uint64_t time_ns)
{
    for (; thread && thread->passed < thread->running.count; thread->passed++)
        if (time_ns < thread->running.items[thread->passed].until_ns)
            return &thread->running.items[thread->passed];
    return NULL;
}

/* False if its samples stand for all the time that its CPU clock had counted by the stretch's end.
 */
static bool has_cpu_time(polled_thread *thread, const stretch *next)
{
    if (!next || next->cpu_ns == 0)
        return true;
    if (thread->spent_ns + MOST_CREDIT_NS < next->cpu_ns)
        thread->spent_ns = next->cpu_ns - MOST_CREDIT_NS;
    return thread->spent_ns < next->cpu_ns;
}

static int put_session(const live_cpu_clock *clock, const bp_event *event,
                       live_event_handler *hand_on, void *user)
{
    Bp__Session session = BP__SESSION__INIT;
    session.format_version = BP_WRITER_FORMAT_VERSION;
    session.runtime_name = ".NET";
    session.interval_ns = NS_PER_MS;
    if (!clock->is_local)
        session.notice =
            "this .NET is out of sight, so its CPU time leaves native code out; attach "
            "with -p";
    session.clock = BP__CLOCK__CLOCK_CPU;
    Bp__Record record = BP__RECORD__INIT;
    record.session = &session;
    bp_event added = *event;
    added.kind = BP_DECODED_RECORD;
    added.record = &record;
    added.packed = (bp_cursor){0};
    return hand_on(user, &added);
}

static int put_sample(live_cpu_clock *clock, const bp_event *event, live_event_handler *hand_on,
                      void *user)
{
    static const uint32_t running_state = 2;
    bp_reader_event raw = *event->raw;
    bp_event changed = *event;
    changed.raw = &raw;
    polled_thread *thread = bp_map_find_pointer(&clock->threads, raw.thread);
    const stretch *next = stretch_from(thread, raw.ticks);
    if (event->sample.waiting && next && next->from_ns <= raw.ticks) {
        changed.sample.waiting = false;
        raw.payload = bp_cursor_over(&running_state, sizeof running_state);
    }
    const uint64_t *kept_ticks = bp_map_find(&clock->running, raw.thread);
    if (kept_ticks && thread && raw.ticks > *kept_ticks)
        thread->spent_ns += raw.ticks - *kept_ticks;
    if (!changed.sample.waiting && raw.stack && raw.stack->depth > 0 &&
        has_cpu_time(thread, next)) {
        *bp_map_insert(&clock->running, raw.thread) = raw.ticks;
    } else if (kept_ticks) {
        bp_map_remove(&clock->running, raw.thread);
        raw.stack = NULL;
    } else {
        return 0;
    }
    return hand_on(user, &changed);
}

int live_cpu_clock_convert(live_cpu_clock *clock, const bp_event *event,
                           live_event_handler *hand_on, void *user)
{
    int status = clock->has_session ? 0 : put_session(clock, event, hand_on, user);
    clock->has_session = true;
    if (status != 0)
        return status;
    return event->kind == BP_DECODED_SAMPLE ? put_sample(clock, event, hand_on, user)
                                            : hand_on(user, event);
}

/* A process that connected from elsewhere may have any local one's pid. */
live_cpu_clock *live_cpu_clock_create(uv_loop_t *loop, uint64_t pid)
{
    live_cpu_clock *clock = bp_allocate(NULL, sizeof *clock);
    *clock = (live_cpu_clock){pid, procfs_runs_dotnet(pid), .timer.data = clock};
    uv_timer_init(loop, &clock->timer);
    if (clock->is_local)
        uv_timer_start(&clock->timer, on_look, 0, LOOK_MS);
    return clock;
}

static void on_closed(uv_handle_t *timer)
{
    bp_free(NULL, timer->data);
}

void live_cpu_clock_destroy(live_cpu_clock *clock)
{
    if (!clock)
        return;
    size_t position = 0;
    for (const bp_map_entry *entry; (entry = bp_map_next(&clock->threads, &position));)
        drop_thread(bp_map_entry_pointer(entry));
    bp_map_fini(&clock->threads);
    bp_map_fini(&clock->listed);
    bp_map_fini(&clock->running);
    uv_close((uv_handle_t *)&clock->timer, on_closed);
}
