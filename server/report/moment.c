#include "server/report/moment.h"

#include <inttypes.h>

#include "base/map.h"
#include "server/support/json.h"
#include "server/support/table.h"

#define MOST_NAMED_TASKS 5
#define OUTDATED_NS (30 * NS_PER_MS)

typedef struct {
    const profile_stack *stack;
    uint64_t task;   /* the coroutine that it is of, or 0 */
    char *task_name; /* or NULL */
    bool is_suspended;
    uint64_t until_ns;
} moment_stack;

struct report_moment {
    uint64_t pid;
    char *runtime;
    char *command;
    profile *source;
    BP_ARRAY(moment_stack) stacks; /* the threads, running ones first, and then the tasks */
};

typedef struct {
    report_moment *moment;
    bp_map threads; /* these two give a place among the stacks, plus one */
    bp_map tasks;
} search;

static void on_sample(void *user, const trace_sample *sample)
{
    search *self = user;
    report_moment *moment = self->moment;
    const profile_stack *stack =
        &moment->source->measures[sample->measure].stacks.items[sample->stack];
    bool is_task = sample->measure == MEASURE_AWAIT;
    if ((!is_task && sample->measure != MEASURE_TIME) || stack->depth == 0)
        return;
    uint64_t *place = is_task ? bp_map_insert(&self->tasks, sample->coroutine)
                              : bp_map_insert(&self->threads, stack->thread);
    if (*place == 0) {
        bp_array_push(&moment->stacks);
        *place = moment->stacks.count;
    }
    moment_stack *latest = &moment->stacks.items[*place - 1];
    uint64_t until_ns = sample->time_ns + sample->weight_ns;
    if (until_ns < latest->until_ns)
        return;
    bp_free(NULL, latest->task_name);
    *latest = (moment_stack){stack, sample->coroutine,
                             sample->task_name ? bp_copy_string(NULL, sample->task_name) : NULL,
                             is_task, until_ns};
}

/* What was last seen well before the others has ended, and a task that runs is not suspended. */
static void drop_outdated(report_moment *moment)
{
    uint64_t latest_ns[2] = {0};
    bp_map running = {0};
    for (size_t index = 0; index < moment->stacks.count; index++) {
        const moment_stack *item = &moment->stacks.items[index];
        if (item->until_ns > latest_ns[item->is_suspended])
            latest_ns[item->is_suspended] = item->until_ns;
        if (!item->is_suspended && item->task != 0)
            bp_map_insert(&running, item->task);
    }
    size_t count = 0;
    for (size_t index = 0; index < moment->stacks.count; index++) {
        moment_stack item = moment->stacks.items[index];
        if (item.until_ns + OUTDATED_NS < latest_ns[item.is_suspended] ||
            (item.is_suspended && bp_map_find(&running, item.task)))
            bp_free(NULL, item.task_name);
        else
            moment->stacks.items[count++] = item;
    }
    moment->stacks.count = count;
    bp_map_fini(&running);
}

static int compare_frames(const profile_stack *left, const profile_stack *right)
{
    if (left->depth != right->depth)
        return BP_COMPARE(right->depth, left->depth);
    return memcmp(left->locations, right->locations, left->depth * sizeof *left->locations);
}

static int compare_stacks(const void *left_stack, const void *right_stack)
{
    const moment_stack *left = left_stack;
    const moment_stack *right = right_stack;
    int order = BP_COMPARE(left->is_suspended, right->is_suspended);
    if (order == 0)
        order = left->is_suspended ? compare_frames(left->stack, right->stack)
                                   : BP_COMPARE(left->stack->waiting, right->stack->waiting);
    if (order == 0)
        order = BP_COMPARE(left->stack->thread, right->stack->thread);
    if (order == 0 && left->task_name && right->task_name)
        order = strverscmp(left->task_name, right->task_name);
    return order != 0 ? order : BP_COMPARE(left->task, right->task);
}

int moments_add(report_moments *all, uint64_t pid, const char *runtime, const char *command,
                profile_store *store, bp_error *error)
{
    report_moment *moment = bp_array_push(all);
    *moment = (report_moment){pid, bp_copy_string(NULL, runtime), bp_copy_string(NULL, command),
                              .source = profile_store_query(store, NULL)};
    search self = {.moment = moment};
    int status = profile_store_replay(store, false, on_sample, &self, error);
    if (status == 0)
        status = profile_store_replay(store, true, on_sample, &self, error);
    bp_map_fini(&self.threads);
    bp_map_fini(&self.tasks);
    drop_outdated(moment);
    bp_array_sort(&moment->stacks, compare_stacks);
    return status;
}

void moments_fini(report_moments *all)
{
    for (report_moment *moment = all->items; moment < all->items + all->count; moment++) {
        for (size_t index = 0; index < moment->stacks.count; index++)
            bp_free(NULL, moment->stacks.items[index].task_name);
        bp_array_fini(&moment->stacks);
        profile_destroy(moment->source);
        bp_free(NULL, moment->runtime);
        bp_free(NULL, moment->command);
    }
    bp_array_fini(all);
}

/* ---- Text ---- */

static void print_frames(FILE *stream, const profile *source, const profile_stack *stack)
{
    for (uint32_t level = 0; level < stack->depth; level++) {
        const profile_location *location = &source->locations.items[stack->locations[level]];
        const profile_function *function = &source->functions.items[location->function];
        text_printf(stream, STYLE_PLAIN, "    %s  %s", profile_function_shown_name(function),
                    location->line ? profile_function_path(source, function)
                                   : source->modules.items[function->module].name);
        if (location->line)
            fprintf(stream, ":%u", location->line);
        fputc('\n', stream);
    }
    if (stack->cut)
        fputs("    (the outermost frames are missing)\n", stream);
}

static void print_thread(FILE *stream, const profile *source, const moment_stack *item)
{
    const profile_thread *thread = &source->threads.items[item->stack->thread];
    units_text unnamed = units_format("Thread %" PRIu64, thread->id);
    fputs(unnamed.text, stream);
    if (strcmp(thread->name, unnamed.text) != 0)
        text_printf(stream, STYLE_PLAIN, " %s", thread->name);
    fputs(item->stack->waiting ? ": waiting" : ": running", stream);
    if (item->task_name)
        text_printf(stream, STYLE_PLAIN, " in task %s", item->task_name);
}

/* Gives how many it stands for. */
static size_t print_tasks(FILE *stream, const moment_stack *first, size_t most)
{
    size_t count = 1;
    while (count < most && compare_frames(first->stack, first[count].stack) == 0)
        count++;
    fputs(count > 1 ? "Tasks " : "Task ", stream);
    for (size_t index = 0; index < count && index < MOST_NAMED_TASKS; index++)
        text_printf(stream, STYLE_PLAIN, "%s%s", index > 0 ? ", " : "",
                    first[index].task_name ? first[index].task_name : "without a name");
    if (count > MOST_NAMED_TASKS)
        fprintf(stream, " and %s more", units_count(count - MOST_NAMED_TASKS).text);
    fputs(": suspended", stream);
    return count;
}

static void print_process(FILE *stream, const report_moment *moment)
{
    text_printf(stream, STYLE_PLAIN, "Process %" PRIu64 " (%s): %s", moment->pid, moment->runtime,
                moment->command);
    fputs(moment->stacks.count > 0 ? "\n" : "\n\nNo thread has a stack.\n", stream);
    for (size_t index = 0, count = 1; index < moment->stacks.count; index += count) {
        const moment_stack *item = &moment->stacks.items[index];
        fputc('\n', stream);
        if (item->is_suspended)
            count = print_tasks(stream, item, moment->stacks.count - index);
        else
            print_thread(stream, moment->source, item);
        fputc('\n', stream);
        print_frames(stream, moment->source, item->stack);
    }
}

/* ---- JSON ---- */

static void put_json_frames(json_writer *json, const profile *source, const profile_stack *stack)
{
    json_put_bool(json, "cut", stack->cut);
    json_begin_array(json, "frames");
    for (uint32_t level = 0; level < stack->depth; level++) {
        const profile_location *location = &source->locations.items[stack->locations[level]];
        const profile_function *function = &source->functions.items[location->function];
        json_begin_object(json, NULL);
        json_put_text(json, "name", function->name);
        json_put_text(json, "module", source->modules.items[function->module].name);
        json_put_text(json, "path", profile_function_path(source, function));
        json_put_measured(json, "line", location->line != 0, location->line);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_json_list(json_writer *json, const report_moment *moment, bool of_tasks)
{
    json_begin_array(json, of_tasks ? "tasks" : "threads");
    for (size_t index = 0; index < moment->stacks.count; index++) {
        const moment_stack *item = &moment->stacks.items[index];
        const profile_thread *thread = &moment->source->threads.items[item->stack->thread];
        if (item->is_suspended != of_tasks)
            continue;
        json_begin_object(json, NULL);
        json_put_count(json, of_tasks ? "thread" : "id", thread->id);
        json_put_text(json, "name", of_tasks ? item->task_name : thread->name);
        if (!of_tasks) {
            json_put_bool(json, "waiting", item->stack->waiting);
            json_put_text(json, "task", item->task_name);
        }
        put_json_frames(json, moment->source, item->stack);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_json(FILE *stream, const report_moments *all)
{
    json_writer json = json_begin_document(stream);
    json_begin_array(&json, "processes");
    for (const report_moment *moment = all->items; moment < all->items + all->count; moment++) {
        json_begin_object(&json, NULL);
        json_put_count(&json, "pid", moment->pid);
        json_put_text(&json, "runtime", moment->runtime);
        json_put_text(&json, "command", moment->command);
        put_json_list(&json, moment, false);
        put_json_list(&json, moment, true);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_document(&json);
}

static int by_pid(const void *left, const void *right)
{
    return BP_COMPARE(((const report_moment *)left)->pid, ((const report_moment *)right)->pid);
}

void moments_write(FILE *stream, report_moments *all, bool as_json)
{
    bp_array_sort(all, by_pid);
    if (as_json) {
        write_json(stream, all);
        return;
    }
    for (size_t index = 0; index < all->count; index++) {
        fputs(index > 0 ? "\n" : "", stream);
        print_process(stream, &all->items[index]);
    }
}
