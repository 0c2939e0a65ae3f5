#include "server/report/slowest.h"

#include "base/intern.h"
#include "base/map.h"
#include "server/profile/budget.h"
#include "server/profile/range_tree.h"
#include "server/profile/wording.h"
#include "server/report/breakdown.h"
#include "server/report/report_text.h"
#include "server/support/units.h"

/* Each function that a frame ran is summed up in a table, and then printed. */
#define COST_PER_STACK_LEVEL 128

#define AWAITED (UINT32_C(1) << 31)

/* Frames that follow tasks overlap, but not those of one thread and task. */
typedef struct {
    const profile *source;
    slow_frames *frames;
    bp_intern owners;           /* a thread, and a task or 0... */
    BP_ARRAY(range_tree) spans; /* ...and its frames that are looked at */
    bp_map stack_times; /* frame and stack, marked if it is AWAITED, to the time that they share */
} frame_search;

static const profile_stack *stack_at(const profile *source, uint32_t marked)
{
    measure_id measure = marked & AWAITED ? MEASURE_AWAIT : MEASURE_TIME;
    return &source->measures[measure].stacks.items[marked & ~AWAITED];
}

/* Gives each frame the part of the stretch that falls in it. */
static void share_out(frame_search *search, const range_tree *spans, const trace_sample *sample,
                      uint64_t first, uint64_t last)
{
    uint32_t stack = sample->stack | (sample->measure == MEASURE_AWAIT ? AWAITED : 0);
    const range_entry *span = NULL;
    while (first <= last && (span = range_tree_find(spans, first, last))) {
        uint64_t start = span->first > first ? span->first : first;
        uint64_t end = span->last < last ? span->last : last;
        slow_frame *frame = &search->frames->items[span->value];
        if (frame->frame->task && sample->task_name && !frame->task_name)
            frame->task_name = bp_copy_string(NULL, sample->task_name);
        *bp_map_insert(&search->stack_times, (uint64_t)span->value << 32 | stack) +=
            end - start + 1;
        if (start > first)
            share_out(search, spans, sample, first, start - 1);
        first = end + 1;
    }
}

static void share_with(frame_search *search, const trace_sample *sample, uint64_t task)
{
    const uint64_t key[] = {
        search->source->measures[sample->measure].stacks.items[sample->stack].thread, task};
    uint32_t owner = bp_intern_find(&search->owners, key, sizeof key);
    if (owner != BP_INTERN_NONE && sample->weight_ns > 0 && sample->weight_ns < INT64_MAX)
        share_out(search, &search->spans.items[owner], sample, sample->time_ns,
                  sample->time_ns + sample->weight_ns - 1);
}

static void on_sample(void *user, const trace_sample *sample)
{
    if (sample->measure == MEASURE_TIME)
        share_with(user, sample, 0);
    if (sample->coroutine && (sample->measure == MEASURE_TIME || sample->measure == MEASURE_AWAIT))
        share_with(user, sample, sample->coroutine);
}

static void look_at(frame_search *search, const profile_span *frame)
{
    const uint64_t key[] = {frame->thread, frame->task};
    uint32_t owner = bp_intern_add(&search->owners, key, sizeof key, NULL);
    if (owner == search->spans.count)
        bp_array_push(&search->spans);
    if (frame->duration_ns > 0)
        range_tree_add(&search->spans.items[owner],
                       (range_entry){frame->start_ns, frame->start_ns + frame->duration_ns - 1,
                                     (uint32_t)search->frames->count});
    bp_array_push(search->frames)->frame = frame;
}

static int check_cost(const frame_search *search, bp_error *error)
{
    const profile *source = search->source;
    work_budget budget = budget_for_input(source->input_bytes);
    const bp_map_entry *shared = NULL;
    for (size_t position = 0; (shared = bp_map_next(&search->stack_times, &position));)
        budget_spend(&budget, (uint64_t)COST_PER_STACK_LEVEL *
                                  stack_at(source, (uint32_t)shared->key)->depth);
    for (size_t index = 0; index < source->frames.count; index++)
        budget_spend(&budget, breakdown_pauses_to_search(source, &source->frames.items[index]));
    return budget_check(&budget, "--slowest", "ask for fewer frames", error);
}

static frame_function *function_in(slow_frame *frame, uint32_t function, uint64_t *place)
{
    if (*place == 0) {
        bp_array_push(&frame->functions)->function = function;
        *place = frame->functions.count;
    }
    return &frame->functions.items[*place - 1];
}

static void sum_by_function(const frame_search *search)
{
    const profile *source = search->source;
    bp_map places = {0};
    size_t *latest = bp_allocate(NULL, source->functions.count * sizeof *latest);
    const bp_map_entry *shared = NULL;
    for (size_t position = 0, turn = 1; (shared = bp_map_next(&search->stack_times, &position));
         turn++) {
        uint64_t number = shared->key >> 32;
        slow_frame *frame = &search->frames->items[number];
        const profile_stack *stack = stack_at(source, (uint32_t)shared->key);
        bool awaited = shared->key & AWAITED;
        *(awaited ? &frame->await_ns : &frame->sampled_ns) += shared->value;
        for (uint32_t depth = 0; depth < stack->depth; depth++) {
            uint32_t function = source->locations.items[stack->locations[depth]].function;
            if (latest[function] == turn)
                continue; /* recursion counts once */
            latest[function] = turn;
            frame_function *sum =
                function_in(frame, function, bp_map_insert(&places, number << 32 | function));
            *(awaited ? &sum->total_await_ns : &sum->total_ns) += shared->value;
            *(awaited ? &sum->self_await_ns : &sum->self_ns) += depth == 0 ? shared->value : 0;
            sum->nearness += profile_nearness(shared->value, depth);
        }
    }
    bp_free(NULL, latest);
    bp_map_fini(&places);
}

static int by_falling_time(const void *left, const void *right)
{
    const frame_function *first = left;
    const frame_function *second = right;
    int order =
        BP_COMPARE(second->self_ns + second->self_await_ns, first->self_ns + first->self_await_ns);
    if (order == 0)
        order = BP_COMPARE(second->nearness, first->nearness);
    if (order == 0)
        order = BP_COMPARE(second->total_ns + second->total_await_ns,
                           first->total_ns + first->total_await_ns);
    return order != 0 ? order : BP_COMPARE(first->function, second->function);
}

int slow_frames_find(trace_file *file, size_t count, slow_frames *frames, bp_error *error)
{
    profile *source = trace_file_profile(file);
    profile_spans_keep_longest(&source->frames, count);
    frame_search search = {.source = source, .frames = frames};
    for (size_t index = 0; index < source->frames.count; index++)
        look_at(&search, &source->frames.items[index]);
    int status = frames->count > 0 ? trace_file_replay(file, on_sample, &search, error) : 0;
    if (status == 0 && source->measures[MEASURE_AWAIT].recorded)
        status = profile_store_replay(trace_file_store(file), true, on_sample, &search, error);
    if (status == 0 && (status = check_cost(&search, error)) == 0)
        sum_by_function(&search);
    for (size_t index = 0; index < frames->count; index++)
        bp_array_sort(&frames->items[index].functions, by_falling_time);
    for (size_t owner = 0; owner < search.spans.count; owner++)
        range_tree_fini(&search.spans.items[owner]);
    bp_array_fini(&search.spans);
    bp_intern_fini(&search.owners);
    bp_map_fini(&search.stack_times);
    return status;
}

void slow_frames_fini(slow_frames *frames)
{
    for (size_t index = 0; index < frames->count; index++) {
        bp_array_fini(&frames->items[index].functions);
        bp_free(NULL, frames->items[index].task_name);
    }
    bp_array_fini(frames);
}

static void print_heading(FILE *stream, const profile *source, const slow_frame *slow, size_t rank)
{
    const profile_span *frame = slow->frame;
    fputc('\n', stream);
    text_printf(stream, STYLE_BOLD, "%zu. %s: %s", rank, frame->name[0] ? frame->name : "frame",
                units_duration(frame->duration_ns).text);
    if (source->frame_ns > 0)
        fprintf(stream, ", %.1f times the average",
                (double)frame->duration_ns * (double)source->frame_count /
                    (double)source->frame_ns);
    text_printf(stream, STYLE_PLAIN, ", at %s on %s",
                units_duration(source->skipped_ns + frame->start_ns).text,
                source->threads.items[frame->thread].name);
    if (slow->task_name)
        text_printf(stream, STYLE_PLAIN, ", in %s", slow->task_name);
    if (slow->await_ns > 0)
        fprintf(stream, "\n  it ran for %s, and awaited %s", units_duration(slow->sampled_ns).text,
                units_duration(slow->await_ns).text);
    uint64_t paused_ns = breakdown_paused_ns(source, frame);
    if (paused_ns > 0)
        fprintf(stream, "\n  garbage collection took %s of this frame's %s",
                units_duration(paused_ns).text, units_duration(frame->duration_ns).text);
    fputc('\n', stream);
}

void slow_frames_print(FILE *stream, const profile *source, const slow_frames *frames, size_t top)
{
    for (size_t index = 0; index < frames->count; index++) {
        const slow_frame *slow = &frames->items[index];
        print_heading(stream, source, slow, index + 1);
        text_table table = {{"self", "time", "total", "time", slow->await_ns ? "awaited" : NULL,
                             slow->await_ns ? "time" : NULL, "function", ""},
                            .column_count = 8};
        for (size_t place = 0; place < slow->functions.count && place < top; place++) {
            const frame_function *sum = &slow->functions.items[place];
            report_put_value_cells(&table, MEASURE_TIME, sum->self_ns, slow->frame->duration_ns);
            report_put_value_cells(&table, MEASURE_TIME, sum->total_ns, slow->frame->duration_ns);
            report_put_value_cells(&table, MEASURE_AWAIT, sum->total_await_ns,
                                   slow->frame->duration_ns);
            report_put_function_cells(&table, source, sum->function,
                                      source->functions.items[sum->function].line, "");
        }
        if (table.cells.count > 0)
            table_print(&table, stream);
        else
            fputs("  no sample fell in it\n", stream);
    }
}

static void put_frame(json_writer *json, const profile *source, const slow_frame *slow)
{
    json_begin_row(json);
    json_put_text(json, "name", slow->frame->name);
    json_put_count(json, "thread", source->threads.items[slow->frame->thread].id);
    json_put_count(json, "start_ns", source->skipped_ns + slow->frame->start_ns);
    json_put_count(json, "duration_ns", slow->frame->duration_ns);
    json_put_measured(json, "sampled_ns", source->sampled, slow->sampled_ns);
    bool awaits = source->measures[MEASURE_AWAIT].recorded;
    json_put_text(json, "task", slow->task_name);
    json_put_measured(json, "await_ns", awaits, slow->await_ns);
    json_put_measured(json, "paused_ns", source->pauses_recorded,
                      breakdown_paused_ns(source, slow->frame));
    json_begin_array(json, "functions");
    for (size_t index = 0; index < slow->functions.count; index++) {
        const frame_function *sum = &slow->functions.items[index];
        const profile_function *function = &source->functions.items[sum->function];
        json_begin_object(json, NULL);
        profile_put_identity(json, &source->modules.items[function->module], function);
        json_put_count(json, "self_ns", sum->self_ns);
        json_put_count(json, "total_ns", sum->total_ns);
        json_put_measured(json, "self_await_ns", awaits, sum->self_await_ns);
        json_put_measured(json, "total_await_ns", awaits, sum->total_await_ns);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void slow_frames_put_json(json_writer *json, const profile *source, const slow_frames *frames)
{
    json_begin_array(json, "slowest_frames");
    for (size_t index = 0; index < frames->count; index++)
        put_frame(json, source, &frames->items[index]);
    json_end_array(json);
}
