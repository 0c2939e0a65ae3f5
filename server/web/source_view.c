/* The lines of one source file, with their counts and times. */
#include "server/report/line_totals.h"
#include "server/web/routes.h"

#define MOST_LINES 3000
#define LINES_BEFORE 1000

/* Gives false if no function of the trace is in that file, which then must not be read. */
static bool total_lines(const profile *source, const web_job *job, report_lines *totals)
{
    uint32_t *files = bp_reallocate(NULL, NULL, source->functions.count + 1, sizeof *files);
    bool is_named = false;
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        bool is_in_file = source->modules.items[function->module].source_hash == job->source_hash &&
                          strcmp(profile_function_path(source, function), job->source_path) == 0;
        files[index] = is_in_file ? 0 : PROFILE_NONE;
        is_named |= is_in_file;
    }
    report_line_totals_by_file(source, files, totals, 1);
    bp_free(NULL, files);
    return is_named;
}

static void put_line(json_writer *json, const report_line *total, const char *text)
{
    json_begin_object(json, NULL);
    json_put_count(json, "line", total->line);
    web_put_clipped(json, "text", text);
    json_put_measured(json, "count", total->counted, total->count);
    json_put_count(json, "self_ns", total->self.ns);
    json_put_count(json, "total_ns", total->total.ns);
    json_end_object(json);
}

/* Past the end of the text, only the lines that have figures. */
static void put_lines(json_writer *json, const report_lines *totals, const source_file *file,
                      uint64_t first_line)
{
    size_t next = 0;
    uint64_t line = first_line;
    json_begin_array(json, "lines");
    for (size_t written = 0; written < MOST_LINES; written++, line++) {
        while (next < totals->count && totals->items[next].line < line)
            next++;
        if (line > file->lines.count && next == totals->count)
            break;
        if (line > file->lines.count)
            line = totals->items[next].line;
        bool has_total = next < totals->count && totals->items[next].line == line;
        put_line(json, has_total ? &totals->items[next] : &(report_line){.line = (uint32_t)line},
                 line <= file->lines.count ? file->lines.items[line - 1] : "");
    }
    json_end_array(json);
}

static void put_file(json_writer *json, const web_job *job, const report_lines *totals)
{
    source_file file = {0};
    bp_error problem;
    const char *note = NULL;
    if (totals->count == 0 && job->line == 0)
        note = "This function has no source lines.";
    else if (source_load(&job->sources, job->source_path, job->source_hash, &file, &problem) < 0)
        note = problem.message;
    else if (file.changed)
        note = "This file has changed since it was loaded, so the lines may not match.";
    else if (file.lines.count > MOST_LINES)
        note = "This file is long, so only the lines around the function are shown.";
    json_put_text(json, "note", note);
    bool starts_later = file.lines.count > MOST_LINES || totals->count > MOST_LINES;
    put_lines(json, totals, &file,
              starts_later && job->line > LINES_BEFORE ? job->line - LINES_BEFORE : 1);
    source_file_fini(&file);
}

void web_put_source(json_writer *json, const char *key, const web_job *job, const profile *source)
{
    report_lines totals = {0};
    json_begin_object(json, key);
    if (total_lines(source, job, &totals)) {
        put_file(json, job, &totals);
    } else {
        json_put_text(json, "note", "Nothing in this selection comes from that file.");
        put_lines(json, &totals, &(source_file){0}, 1);
    }
    json_end_object(json);
    bp_array_fini(&totals);
}

static int write_source(const web_job *job, FILE *answer, bp_error *error)
{
    trace_file *trace;
    int status = web_job_query(job, &job->selection, &trace, error);
    if (status == 0)
        web_put_source(&(json_writer){.stream = answer}, NULL, job, trace_file_profile(trace));
    return status;
}

void web_get_source(web_call *call, web_recording *recording)
{
    web_job *job = web_job_create(call, recording, write_source);
    if (web_job_select(job))
        web_job_start(job);
}
