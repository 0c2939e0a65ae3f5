/* Adds up each task's time from the history, for a view that offers the tasks to choose from. */
#include "server/profile/store/watch.h"

static void add_entry(void *user, const row_entry *entry)
{
    profile_store *store = user;
    row_lane lane = rows_lane_at(&store->rows, store->rows.rows.items[entry->row].lane);
    if (entry->task == 0 || (lane.measure != MEASURE_TIME && lane.measure != MEASURE_AWAIT))
        return;
    traced_task *task = &store->table.tasks.items[entry->task - 1];
    bool is_running = lane.measure == MEASURE_TIME && !lane.waiting;
    *(is_running ? &task->running_ns : &task->waiting_ns) += entry->value;
}

/* By name, and after those for all the unnamed ones together. The caller frees them. */
static profile_sum *sum_by_name(const process_table *table)
{
    profile_sum *sums = bp_allocate(NULL, ((size_t)table->task_names.count + 1) * sizeof *sums);
    for (uint32_t number = 1; number <= table->tasks.count; number++) {
        const traced_task *task = &table->tasks.items[number - 1];
        const char *name = process_table_task_name(table, number);
        profile_sum *sum =
            &sums[name && !task_is_unnamed(name) ? task->name : table->task_names.count];
        sum->ns += task->running_ns + task->waiting_ns;
        sum->waiting_ns += task->waiting_ns;
    }
    return sums;
}

void profile_watch_visit_tasks(const profile_watch *watch, watched_task_handler *on_task,
                               void *user)
{
    profile_store *store = watch->store;
    const bp_intern *names = &store->table.task_names;
    if (names->count == 0 && !store->amounts.recorded[MEASURE_AWAIT])
        return; /* such as Lua's coroutines, which nobody could tell apart in a list */
    rows_replay(&store->rows, &store->tasks_position, 0, UINT64_MAX, add_entry, store);
    profile_sum *sums = sum_by_name(&store->table);
    for (uint32_t name = 0; name <= names->count; name++)
        if (sums[name].ns > 0)
            on_task(user, name < names->count ? bp_intern_key(names, name, NULL) : UNNAMED_TASK "*",
                    sums[name]);
    bp_free(NULL, sums);
}
