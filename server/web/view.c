/* All that the page shows of a recording, from one moment. page/api.js describes the JSON. */
#include <inttypes.h>

#include "server/export/flame_tree.h"
#include "server/web/routes.h"
#include "server/web/timeline.h"

#define MOST_FUNCTIONS 20000
#define MOST_FLAME_NODES 30000
#define MOST_THREADS 1000

static void put_facts(json_writer *json, const profile *source)
{
    json_put_text(json, "runtime", source->runtime);
    json_put_text(json, "notice", source->notice);
    json_put_text(json, "cut_reason", source->complete ? NULL : source->cut_reason);
    json_put_count(json, "pid", source->pid);
    json_put_count(json, "lost_events", source->lost_events);
    json_put_bool(json, "cpu_clock", source->cpu_clock);
    json_begin_array(json, "threads");
    for (size_t index = 0; index < source->threads.count && index < MOST_THREADS; index++) {
        char id[24];
        snprintf(id, sizeof id, "%" PRIu64, source->threads.items[index].id);
        json_begin_object(json, NULL);
        json_put_text(json, "id", id);
        json_put_text(json, "name", source->threads.items[index].name);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_formats(json_writer *json, const profile *source)
{
    json_begin_array(json, "formats");
    for (const export_format *format = export_formats; format->name; format++) {
        if (!export_format_suits(format, source))
            continue;
        json_begin_object(json, NULL);
        json_put_text(json, "name", format->name);
        json_put_text(json, "summary", format->summary);
        json_put_text(json, "suffix", format->suffixes[0]);
        json_end_object(json);
    }
    json_end_array(json);
}

typedef struct {
    const profile_function *function;
    uint64_t executions;
} row;

static int compare_rows(const void *left, const void *right)
{
    const row *first = left, *second = right;
    int order = BP_COMPARE(second->function->total.ns, first->function->total.ns);
    order = order ? order : BP_COMPARE(second->executions, first->executions);
    return order ? order : BP_COMPARE(first->function, second->function);
}

static void put_row(json_writer *json, const profile *source, const row *item)
{
    const profile_function *function = item->function;
    const profile_module *module = &source->modules.items[function->module];
    char hash[24];
    snprintf(hash, sizeof hash, "%" PRIu64, module->source_hash);
    json_begin_object(json, NULL);
    json_put_text(json, "name", function->name);
    json_put_text(json, "module", module->name);
    json_put_text(json, "path", profile_function_path(source, function));
    json_put_text(json, "hash", hash);
    json_put_count(json, "line", function->line);
    json_put_measured(json, "self_ns", source->sampled, function->self.ns);
    json_put_measured(json, "total_ns", source->sampled, function->total.ns);
    json_put_measured(json, "calls", function->counts >= PROFILE_COUNTS_CALLS, function->calls);
    json_put_measured(json, "blocks", function->counts == PROFILE_COUNTS_BLOCKS, item->executions);
    json_put_bool(json, "has_source", function->line > 0 || function->lines.count > 0);
    json_put_bool(json, "approximate", function->approximate);
    json_end_object(json);
}

static void put_functions(json_writer *json, const profile *source)
{
    BP_ARRAY(row) rows = {0};
    uint64_t calls = 0, blocks = 0;
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        row item = {function, profile_function_executions(function)};
        calls += function->calls;
        blocks += function->counts == PROFILE_COUNTS_BLOCKS ? item.executions : 0;
        if (function->total.samples > 0 || function->calls > 0 || item.executions > 0)
            *bp_array_push(&rows) = item;
    }
    bp_array_sort(&rows, compare_rows);
    bool counted = !source->counts_missing;
    json_put_measured(json, "calls", counted && source->counts >= PROFILE_COUNTS_CALLS, calls);
    json_put_measured(json, "blocks", counted && source->counts == PROFILE_COUNTS_BLOCKS, blocks);
    json_put_count(json, "function_count", rows.count);
    json_begin_array(json, "functions");
    for (size_t index = 0; index < rows.count && index < MOST_FUNCTIONS; index++)
        put_row(json, source, &rows.items[index]);
    json_end_array(json);
    bp_array_fini(&rows);
}

static void put_selected(json_writer *json, const profile *source)
{
    json_put_count(json, "duration_ns", source->duration_ns);
    json_put_measured(json, "samples", source->sampled, source->time.samples);
    json_put_count(json, "sampled_ns", source->time.ns);
    put_functions(json, source);
    json_put_bool(json, "counts_out_of_range", source->counts_out_of_range);
    bool is_whole = flame_tree_write(json, "flame", source, NULL, MOST_FLAME_NODES);
    json_put_bool(json, "flame_is_cut", !is_whole);
}

/* The timeline shows the chosen thread's whole time; the rest is narrowed to the chosen range. */
static int put_view(json_writer *json, const web_job *job, bp_error *error)
{
    profile_selection whole = {.thread = job->selection.thread};
    trace_file *trace;
    int status = web_job_query(job, &whole, &trace, error);
    if (status != 0)
        return status;
    put_facts(json, trace_file_profile(trace));
    put_formats(json, trace_file_profile(trace));
    status = web_put_timeline(json, web_reading_timeline(job->reading), trace, &whole, error);
    if (status == 0 && (job->selection.from_ns != 0 || job->selection.until_ns != 0))
        status = web_job_query(job, &job->selection, &trace, error);
    if (status != 0)
        return status;
    put_selected(json, trace_file_profile(trace));
    if (job->source_path[0])
        web_put_source(json, "source", job, trace_file_profile(trace));
    return 0;
}

static int write_view(const web_job *job, FILE *answer, bp_error *error)
{
    json_writer json = {.stream = answer};
    json_begin_object(&json, NULL);
    int status = put_view(&json, job, error);
    json_end_object(&json);
    return status;
}

void web_get_view(web_call *call, web_recording *recording)
{
    web_job *job = web_job_create(call, recording, write_view);
    if (web_job_select(job))
        web_job_start(job);
}
