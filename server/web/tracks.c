#include "server/web/tracks.h"

#include <inttypes.h>

#include "base/map.h"
#include "server/support/units.h"
#include "server/web/call.h"

#define MOST_WORKERS 1000
#define MOST_SPANS 300
#define MOST_GAUGES 200

typedef struct {
    uint64_t id;
    const char *name;
    profile_sum time;
} worker;

typedef BP_ARRAY(worker) workers;

static int by_falling_work(const void *left, const void *right)
{
    const worker *first = left, *second = right;
    int order = BP_COMPARE(second->time.ns - second->time.waiting_ns,
                           first->time.ns - first->time.waiting_ns);
    order = order ? order : BP_COMPARE(second->time.ns, first->time.ns);
    return order ? order : BP_COMPARE(first->id, second->id);
}

/* A task has no id, and is chosen by its name. */
static void put_sorted(json_writer *json, const char *key, workers *list, bool has_ids)
{
    bp_array_sort(list, by_falling_work);
    json_begin_array(json, key);
    for (size_t index = 0; index < list->count && index < MOST_WORKERS; index++) {
        const worker *next = &list->items[index];
        json_begin_object(json, NULL);
        json_put_text(json, "id", has_ids ? units_format("%" PRIu64, next->id).text : next->name);
        web_put_clipped(json, "name", next->name);
        json_put_count(json, "ns", next->time.ns);
        json_end_object(json);
    }
    json_end_array(json);
    bp_array_fini(list);
}

static void add_task(void *user, const char *name, profile_sum time)
{
    workers *tasks = user;
    worker task = {tasks->count, name, time};
    *bp_array_push(tasks) = task;
}

void web_put_workers(json_writer *json, const profile_watch *watch)
{
    const profile *whole = profile_watch_profile(watch);
    profile_sum *times = profile_thread_sums(whole, MEASURE_TIME);
    workers threads = {0}, processes = {0}, tasks = {0};
    bp_map places = {0}; /* by pid, among the processes, from 1 */
    for (size_t index = 0; index < whole->threads.count; index++) {
        const profile_thread *thread = &whole->threads.items[index];
        if (!thread->is_unlisted)
            *bp_array_push(&threads) = (worker){thread->id, thread->name, times[index]};
        uint64_t *place = bp_map_insert(&places, thread->pid);
        if (*place == 0)
            *place = processes.count + 1;
        if (*place > processes.count)
            bp_array_push(&processes)->id = thread->pid;
        profile_sum_merge(&processes.items[*place - 1].time, &times[index]);
    }
    profile_watch_visit_tasks(watch, add_task, &tasks);
    put_sorted(json, "processes", &processes, true);
    put_sorted(json, "threads", &threads, true);
    put_sorted(json, "tasks", &tasks, false);
    bp_map_fini(&places);
    bp_free(NULL, times);
}

static void put_longest(json_writer *json, const char *key, const profile_spans *spans)
{
    profile_spans longest = {0};
    for (size_t index = 0; index < spans->count; index++) {
        profile_span *copy = bp_array_push(&longest);
        *copy = spans->items[index];
        copy->name = bp_copy_string(NULL, copy->name);
    }
    profile_spans_keep_longest(&longest, MOST_SPANS);
    json_begin_array(json, key);
    for (size_t index = 0; index < longest.count; index++) {
        json_begin_object(json, NULL);
        web_put_clipped(json, "name", longest.items[index].name);
        json_put_count(json, "start_ns", longest.items[index].start_ns);
        json_put_count(json, "duration_ns", longest.items[index].duration_ns);
        json_end_object(json);
        bp_free(NULL, longest.items[index].name);
    }
    json_end_array(json);
    bp_array_fini(&longest);
}

static void put_points(json_writer *json, const profile_gauge *gauge)
{
    json_begin_array(json, "points");
    for (size_t index = 0; index < gauge->peaks.count; index++) {
        json_begin_array(json, NULL);
        json_put_count(json, NULL, gauge->peaks.items[index].time_ns);
        json_put_double(json, NULL, gauge->peaks.items[index].value);
        json_end_array(json);
    }
    json_end_array(json);
}

void web_put_tracks(json_writer *json, const profile *whole)
{
    put_longest(json, "frames", &whole->frames);
    put_longest(json, "pauses", &whole->pauses);
    json_begin_array(json, "gauges");
    for (size_t index = 0; index < whole->gauges.count && index < MOST_GAUGES; index++) {
        const profile_gauge *gauge = &whole->gauges.items[index];

        json_begin_object(json, NULL);
        web_put_clipped(json, "name", gauge->name);
        web_put_clipped(json, "unit", gauge->unit);
        json_put_double(json, "least", gauge->least);
        json_put_double(json, "most", gauge->most);
        json_put_double(json, "last", gauge->last.value);
        put_points(json, gauge);
        json_end_object(json);
    }
    json_end_array(json);
}
