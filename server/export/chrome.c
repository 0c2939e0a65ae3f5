/* Chrome's trace-event JSON. A slice lasts while neighbouring samples agree, so it is an estimate
 * and may cover several calls. */
#include <errno.h>

#include "base/map.h"
#include "server/export/labels.h"
#include "server/export/writers.h"
#include "server/support/format.h"
#include "server/support/json.h"

enum { EDGE_BYTES = 60 /* apart from its texts */ };

typedef struct {
    const profile_stack *open; /* the stack whose slices are open, or NULL */
    uint64_t coroutine;
    uint64_t end_ns;
} chrome_track;

typedef struct {
    const profile *source;
    json_writer json;
    export_labels labels;
    chrome_track *tracks; /* one for each thread */
    profile_indexes open; /* the labels of the track in hand, outermost first... */
    profile_indexes path; /* ...and those that follow them */
    const char *task;     /* the name of the task whose slices begin, or NULL */
    bool measuring;       /* edges are charged to the budget, and not written */
    work_budget budget;
    uint64_t last_track_id;
} chrome_writer;

static void begin_event(json_writer *json, const char *phase, const char *name, uint64_t pid,
                        uint64_t track_id)
{
    json_begin_object(json, NULL);
    json_put_text(json, "ph", phase);
    json_put_text(json, "name", name);
    json_put_count(json, "pid", pid);
    json_put_count(json, "tid", track_id);
}

static void end_event(json_writer *json)
{
    json_end_object(json);
    json_break_line(json);
}

static void write_name(json_writer *json, const char *kind, uint64_t pid, uint64_t track_id,
                       const char *name)
{
    begin_event(json, "M", kind, pid, track_id);
    json_begin_object(json, "args");
    json_put_text(json, "name", name);
    json_end_object(json);
    end_event(json);
}

static void write_names(chrome_writer *writer)
{
    bp_map processes = {0};
    for (size_t index = 0; index < writer->source->threads.count; index++) {
        const profile_thread *thread = &writer->source->threads.items[index];
        if ((*bp_map_insert(&processes, thread->pid))++ == 0)
            write_name(&writer->json, "process_name", thread->pid, thread->id,
                       export_title(writer->source));
        if (thread->id > writer->last_track_id)
            writer->last_track_id = thread->id;
        write_name(&writer->json, "thread_name", thread->pid, thread->id, thread->name);
    }
    bp_map_fini(&processes);
}

static void write_edge(chrome_writer *writer, const char *phase, uint32_t thread, uint32_t label,
                       uint64_t time_ns)
{
    json_writer *json = &writer->json;
    const profile_thread *owner = &writer->source->threads.items[thread];
    const export_label *named = &writer->labels.list.items[label];
    if (writer->measuring) {
        budget_spend(&writer->budget, EDGE_BYTES + strlen(named->text) + strlen(named->module) +
                                          (writer->task ? strlen(writer->task) : 0));
        return;
    }
    begin_event(json, phase, named->text, owner->pid, owner->id);
    json_put_thousandths(json, "ts", time_ns);
    if (named->module[0])
        json_put_text(json, "cat", named->module);
    if (writer->task) {
        json_begin_object(json, "args");
        json_put_text(json, "task", writer->task);
        json_end_object(json);
    }
    end_event(json);
}

static void list_labels(chrome_writer *writer, const profile_stack *stack, profile_indexes *labels)
{
    labels->count = 0;
    if (stack)
        export_labels_of_stack(&writer->labels, stack, labels);
}

/* `next` is the label that begins at the same moment, or PROFILE_NONE. speedscope takes an end and
 * a beginning with one name and time for an empty slice, so such an end comes a nanosecond early.
 */
static void close_slices(chrome_writer *writer, uint32_t thread, size_t kept, uint32_t next)
{
    const profile_indexes *open = &writer->open;
    size_t early = kept;
    while (early < open->count && open->items[early] != next)
        early++;
    for (size_t level = open->count; level-- > kept;)
        write_edge(writer, "E", thread, open->items[level],
                   writer->tracks[thread].end_ns - (level >= early));
}

static void change_stack(chrome_writer *writer, const profile_stack *stack,
                         const trace_sample *sample)
{
    chrome_track *track = &writer->tracks[stack->thread];
    const profile_indexes *open = &writer->open;
    const profile_indexes *path = &writer->path;
    list_labels(writer, track->open, &writer->open);
    list_labels(writer, stack, &writer->path);
    bool adjoins = sample->time_ns <= track->end_ns;
    size_t shared = 0;
    if (adjoins && sample->coroutine == track->coroutine)
        while (shared < open->count && shared < path->count &&
               open->items[shared] == path->items[shared])
            shared++;
    close_slices(writer, stack->thread, shared,
                 shared < path->count && adjoins ? path->items[shared] : PROFILE_NONE);
    if (!adjoins)
        track->end_ns = sample->time_ns;
    writer->task = sample->task_name;
    for (size_t level = shared; level < path->count; level++)
        write_edge(writer, "B", stack->thread, path->items[level], track->end_ns);
    writer->task = NULL;
    track->open = stack;
    track->coroutine = sample->coroutine;
}

static void add_sample(void *user, const trace_sample *sample)
{
    chrome_writer *writer = user;
    if (sample->weight_ns == 0)
        return;
    const profile_stack *stack = &writer->source->stacks.items[sample->stack];
    chrome_track *track = &writer->tracks[stack->thread];
    bool changes = stack != track->open || sample->coroutine != track->coroutine ||
                   sample->time_ns > track->end_ns;
    if (changes && (!writer->measuring ||
                    budget_spend(&writer->budget, (uint64_t)stack->depth * BUDGET_PER_FRAME)))
        change_stack(writer, stack, sample);
    track->end_ns += sample->weight_ns;
}

/* Leaves the tracks as it found them. */
static int write_slices(chrome_writer *writer, trace_file *trace, bp_error *error)
{
    int result = trace_file_replay(trace, add_sample, writer, error);
    for (uint32_t thread = 0; thread < writer->source->threads.count; thread++) {
        if (writer->budget.left > 0) {
            list_labels(writer, writer->tracks[thread].open, &writer->open);
            close_slices(writer, thread, 0, PROFILE_NONE);
        }
        writer->tracks[thread] = (chrome_track){0};
    }
    return result;
}

static int check_size(chrome_writer *writer, trace_file *trace, bp_error *error)
{
    writer->budget = budget_for_input(writer->source->input_bytes);
    writer->measuring = true;
    int result = write_slices(writer, trace, error);
    writer->measuring = false;
    return result < 0 ? result : export_check_budget(&writer->budget, error);
}

/* Spans do not nest with slices, so each thread's get a track of their own. Those that follow a
 * task overlap, and are asynchronous events. */
static void write_span(chrome_writer *writer, const profile_span *span, const char *category,
                       uint64_t track_id)
{
    json_writer *json = &writer->json;
    uint64_t pid = writer->source->threads.items[span->thread].pid;
    for (int ends = false; ends <= (span->task != 0); ends++) {
        begin_event(json, !span->task ? "X" : ends ? "e" : "b", span->name, pid, track_id);
        json_put_text(json, "cat", category);
        json_put_thousandths(json, "ts", span->start_ns + (ends ? span->duration_ns : 0));
        if (span->task)
            json_put_count(json, "id", span->task);
        else
            json_put_thousandths(json, "dur", span->duration_ns);
        end_event(json);
    }
}

static void write_spans(chrome_writer *writer, const profile_spans *spans, const char *title,
                        const char *category)
{
    const profile *source = writer->source;
    uint64_t *track_ids = bp_allocate(NULL, source->threads.count * sizeof *track_ids);
    for (size_t index = 0; index < spans->count; index++) {
        const profile_span *span = &spans->items[index];
        const profile_thread *thread = &source->threads.items[span->thread];
        if (track_ids[span->thread] == 0) {
            track_ids[span->thread] = ++writer->last_track_id;
            char *name = format_text("%s of %s", title, thread->name);
            write_name(&writer->json, "thread_name", thread->pid, writer->last_track_id, name);
            bp_free(NULL, name);
        }
        write_span(writer, span, category, track_ids[span->thread]);
    }
    bp_free(NULL, track_ids);
}

static void write_reading(void *json, const profile_gauge *gauge, profile_reading reading)
{
    begin_event(json, "C", gauge->name, gauge->pid, 0);
    json_put_thousandths(json, "ts", reading.time_ns);
    json_begin_object(json, "args");
    json_put_double(json, "value", reading.value);
    json_end_object(json);
    end_event(json);
}

static void write_facts(json_writer *json, const profile *source)
{
    json_put_text(json, "displayTimeUnit", "ms");
    json_begin_object(json, "otherData");
    json_put_text(json, "exporter", "blockpipe@" BLOCKPIPE_VERSION);
    json_put_text(json, "clock", source->cpu_clock ? "cpu" : "wall");
    json_put_bool(json, "complete", source->complete);
    json_put_count(json, "lost_events", source->lost_events);
    json_end_object(json);
}

static int write_file(chrome_writer *writer, trace_file *trace, FILE *stream, bp_error *error)
{
    json_writer *json = &writer->json;
    *json = json_begin_document(stream);
    json_begin_array(json, "traceEvents");
    write_names(writer);
    int result = write_slices(writer, trace, error);
    write_spans(writer, &writer->source->frames, "Frames", "frame");
    write_spans(writer, &writer->source->pauses, "GC pauses", "gc");
    if (result == 0)
        result = profile_store_replay_readings(trace_file_store(trace), write_reading, json, error);
    json_end_array(json);
    write_facts(json, writer->source);
    json_end_document(json);
    return result;
}

int export_chrome(const export_request *request, FILE *stream, bp_error *error)
{
    if (!request->trace)
        return bp_fail(error, -EINVAL,
                       "chrome needs the order of the samples; save a trace and export that");
    const profile *source = request->profile;
    if (source->measure != MEASURE_TIME)
        return bp_fail(error, -EINVAL, "chrome is a timeline of time; leave --measure out");
    chrome_writer writer = {.source = source};
    writer.tracks = bp_allocate(NULL, (source->threads.count + 1) * sizeof *writer.tracks);
    export_labels_init(&writer.labels, source);

    int result = check_size(&writer, request->trace, error);
    if (result == 0)
        result = write_file(&writer, request->trace, stream, error);

    bp_array_fini(&writer.open);
    export_labels_fini(&writer.labels);
    bp_array_fini(&writer.path);
    bp_free(NULL, writer.tracks);
    return result;
}
