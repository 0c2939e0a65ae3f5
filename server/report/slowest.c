#include "server/report/slowest.h"

#include "base/buffer.h"
#include "base/map.h"
#include "server/profile/budget.h"
#include "server/profile/range_tree.h"
#include "server/report/breakdown.h"
#include "server/report/report_json.h"
#include "server/report/report_text.h"
#include "server/support/units.h"

/* Each function that a frame ran is summed up in a table, and then printed. */
#define COST_PER_STACK_LEVEL 128

typedef struct {
    const profile *source;
    slow_frames *frames;
    range_tree *spans;  /* for each thread, its frames that are looked at */
    bp_map stack_times; /* frame and stack to the time that they share */
} frame_search;

/* Gives each frame the part of the stretch that falls in it. */
static void share_out(frame_search *search, const range_tree *spans, uint32_t stack, uint64_t first,
                      uint64_t last)
{
    const range_entry *span = NULL;
    while (first <= last && (span = range_tree_find(spans, first, last))) {
        uint64_t start = span->first > first ? span->first : first;
        uint64_t end = span->last < last ? span->last : last;
        *bp_map_insert(&search->stack_times, (uint64_t)span->value << 32 | stack) +=
            end - start + 1;
        if (start > first)
            share_out(search, spans, stack, first, start - 1);
        first = end + 1;
    }
}

static void on_sample(void *user, const trace_sample *sample)
{
    frame_search *search = user;
    const range_tree *spans = &search->spans[search->source->stacks.items[sample->stack].thread];
    if (sample->weight_ns > 0)
        share_out(search, spans, sample->stack, sample->time_ns,
                  sample->time_ns + sample->weight_ns - 1);
}

static int check_cost(const frame_search *search, bp_error *error)
{
    const profile *source = search->source;
    work_budget budget = budget_for_input(source->input_bytes);
    const bp_map_entry *shared = NULL;
    for (size_t position = 0; (shared = bp_map_next(&search->stack_times, &position));)
        budget_spend(&budget, (uint64_t)COST_PER_STACK_LEVEL *
                                  source->stacks.items[(uint32_t)shared->key].depth);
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
        const profile_stack *stack = &source->stacks.items[(uint32_t)shared->key];
        frame->sampled_ns += shared->value;
        for (uint32_t depth = 0; depth < stack->depth; depth++) {
            uint32_t function = source->locations.items[stack->locations[depth]].function;
            if (latest[function] == turn)
                continue; /* recursion counts once */
            latest[function] = turn;
            frame_function *sum =
                function_in(frame, function, bp_map_insert(&places, number << 32 | function));
            sum->total_ns += shared->value;
            sum->self_ns += depth == 0 ? shared->value : 0;
        }
    }
    bp_free(NULL, latest);
    bp_map_fini(&places);
}

static int by_falling_time(const void *left, const void *right)
{
    const frame_function *first = left;
    const frame_function *second = right;
    if (first->self_ns != second->self_ns)
        return BP_COMPARE(second->self_ns, first->self_ns);
    return first->total_ns != second->total_ns ? BP_COMPARE(second->total_ns, first->total_ns)
                                               : BP_COMPARE(first->function, second->function);
}

int slow_frames_find(trace_file *file, size_t count, slow_frames *frames, bp_error *error)
{
    profile *source = trace_file_profile(file);
    profile_spans_keep_longest(&source->frames, count);
    frame_search search = {.source = source,
                           .frames = frames,
                           .spans = bp_allocate(NULL, source->threads.count * sizeof(range_tree))};
    for (uint32_t index = 0; index < source->frames.count; index++) {
        const profile_span *frame = &source->frames.items[index];
        bp_array_push(frames)->frame = frame;
        if (frame->duration_ns > 0)
            range_tree_add(
                &search.spans[frame->thread],
                (range_entry){frame->start_ns, frame->start_ns + frame->duration_ns - 1, index});
    }
    int status = frames->count > 0 ? trace_file_replay(file, on_sample, &search, error) : 0;
    if (status == 0 && (status = check_cost(&search, error)) == 0)
        sum_by_function(&search);
    for (size_t index = 0; index < frames->count; index++)
        bp_array_sort(&frames->items[index].functions, by_falling_time);
    for (size_t thread = 0; thread < source->threads.count; thread++)
        range_tree_fini(&search.spans[thread]);
    bp_free(NULL, search.spans);
    bp_map_fini(&search.stack_times);
    return status;
}

void slow_frames_fini(slow_frames *frames)
{
    for (size_t index = 0; index < frames->count; index++)
        bp_array_fini(&frames->items[index].functions);
    bp_array_fini(frames);
}

static void print_heading(FILE *stream, const profile *source, const profile_span *frame,
                          size_t rank)
{
    bp_buffer text = {0};
    bp_buffer_printf(&text, "%zu. %s: %s", rank, frame->name[0] ? frame->name : "frame",
                     units_duration(frame->duration_ns).text);
    fputc('\n', stream);
    text_print(stream, STYLE_BOLD, bp_buffer_text(&text));
    bp_buffer_clear(&text);
    if (source->frame_ns > 0)
        bp_buffer_printf(&text, ", %.1f times the average",
                         (double)frame->duration_ns * (double)source->frame_count /
                             (double)source->frame_ns);
    bp_buffer_printf(&text, ", at %s on %s",
                     units_duration(source->skipped_ns + frame->start_ns).text,
                     source->threads.items[frame->thread].name);
    text_print(stream, STYLE_PLAIN, bp_buffer_text(&text));
    uint64_t paused_ns = breakdown_paused_ns(source, frame);
    if (paused_ns > 0)
        fprintf(stream, "\n  garbage collection took %s of this frame's %s",
                units_duration(paused_ns).text, units_duration(frame->duration_ns).text);
    fputc('\n', stream);
    bp_buffer_fini(&text);
}

void slow_frames_print(FILE *stream, const profile *source, const slow_frames *frames, size_t top)
{
    for (size_t index = 0; index < frames->count; index++) {
        const slow_frame *slow = &frames->items[index];
        print_heading(stream, source, slow->frame, index + 1);
        text_table table = {{"self", "time", "total", "time", "function", ""}, .column_count = 6};
        for (size_t place = 0; place < slow->functions.count && place < top; place++) {
            const frame_function *sum = &slow->functions.items[place];
            report_put_value_cells(&table, MEASURE_TIME, sum->self_ns, slow->frame->duration_ns);
            report_put_value_cells(&table, MEASURE_TIME, sum->total_ns, slow->frame->duration_ns);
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
    json_break_line(json);
    json_begin_object(json, NULL);
    json_put_text(json, "name", slow->frame->name);
    json_put_count(json, "thread", source->threads.items[slow->frame->thread].id);
    json_put_count(json, "start_ns", source->skipped_ns + slow->frame->start_ns);
    json_put_count(json, "duration_ns", slow->frame->duration_ns);
    json_put_measured(json, "sampled_ns", source->sampled, slow->sampled_ns);
    json_put_measured(json, "paused_ns", source->pauses_recorded,
                      breakdown_paused_ns(source, slow->frame));
    json_begin_array(json, "functions");
    for (size_t index = 0; index < slow->functions.count; index++) {
        const profile_function *function =
            &source->functions.items[slow->functions.items[index].function];
        json_begin_object(json, NULL);
        report_put_identity(json, &source->modules.items[function->module], function);
        json_put_count(json, "self_ns", slow->functions.items[index].self_ns);
        json_put_count(json, "total_ns", slow->functions.items[index].total_ns);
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
