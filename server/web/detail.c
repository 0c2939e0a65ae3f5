/* One function: the lines of its file with their figures and branches, its callers and callees. */
#include <errno.h>

#include "server/coverage/branches.h"
#include "server/profile/sorted.h"
#include "server/web/routes.h"

#define MOST_LINES 3000
#define LINES_BEFORE 1000
#define MOST_NEIGHBOURS 300

typedef struct {
    const web_job *job;
    const profile_watch *watch;
    const profile *source;
    const profile_function *first; /* of the chosen function's versions */
    const web_function_sums *sums;
    BP_ARRAY(placed_function) in_file;
    report_lines totals; /* borrowed from the sums */
    coverage_branches branches;
    source_file file;
} detail;

/* ---- Callers and callees ---- */

typedef struct {
    uint32_t function;
    uint64_t value;
} neighbour;

static int by_falling_value(const void *left, const void *right)
{
    const neighbour *first = left, *second = right;
    int order = BP_COMPARE(second->value, first->value);
    return order ? order : BP_COMPARE(first->function, second->function);
}

static void put_neighbours(json_writer *json, const char *key, const detail *self, int side)
{
    BP_ARRAY(neighbour) all = {0};
    for (uint32_t frame = 0; frame < self->sums->neighbours[side].count; frame++)
        if (self->sums->neighbours[side].items[frame].value > 0)
            *bp_array_push(&all) = (neighbour){profile_watch_function(self->watch, frame),
                                               self->sums->neighbours[side].items[frame].value};
    bp_array_sort(&all, by_falling_value);
    json_begin_array(json, key);
    for (size_t index = 0; index < MOST_NEIGHBOURS && index < all.count; index++) {
        json_begin_object(json, NULL);
        web_put_function_name(json, self->source,
                              &self->source->functions.items[all.items[index].function]);
        json_put_count(json, "value", all.items[index].value);
        json_end_object(json);
    }
    json_end_array(json);
    bp_array_fini(&all);
}

/* ---- Lines ---- */

/* Of the lines where the chosen function was sampled, or else where it is defined. */
static uint32_t find_hottest_line(const detail *self)
{
    const profile *source = self->source;
    report_line hottest = {.line = self->first->line};
    for (size_t index = 0; index < source->locations.count; index++) {
        const profile_location *place = &source->locations.items[index];
        size_t found = sorted_count_below(&self->totals, line, place->line);
        const report_line *line = found < self->totals.count ? &self->totals.items[found] : NULL;
        if (!line || line->line != place->line ||
            !web_is_chosen(&self->job->question, source, &source->functions.items[place->function]))
            continue;
        int order = BP_COMPARE(line->total.value, hottest.total.value);
        if (order > 0 || (order == 0 && line->total.value > 0 && line->line < hottest.line))
            hottest = *line;
    }
    return hottest.line;
}

/* Steps `*next` over the branches up to those of the line, and writes these. */
static void put_branches(json_writer *json, const coverage_branches *branches, uint32_t line,
                         size_t *next)
{
    json_begin_array(json, "branches");
    for (; *next < branches->count && branches->items[*next].from <= line; ++*next) {
        if (branches->items[*next].from < line)
            continue;
        json_begin_array(json, NULL);
        json_put_double(json, NULL, (double)branches->items[*next].to);
        json_put_count(json, NULL, branches->items[*next].count);
        json_end_array(json);
    }
    json_end_array(json);
}

/* Where only calls were counted, they stand on the line that defines the function. */
static bool calls_on_line(const detail *self, uint32_t line, uint64_t *calls)
{
    bool counted = false, is_under_way = false;
    for (size_t index = 0;
         self->source->counts == PROFILE_COUNTS_CALLS && index < self->in_file.count; index++) {
        const profile_function *function = self->in_file.items[index].function;
        bool is_here = function->line == line && function->counts == PROFILE_COUNTS_CALLS;
        *calls += is_here ? function->calls : 0;
        counted |= is_here;
        is_under_way |= is_here && function->total.samples > 0;
    }
    return counted && (*calls > 0 || !is_under_way);
}

static void put_line(json_writer *json, const detail *self, report_line total, size_t *next_branch)
{
    bool counted = total.counted || calls_on_line(self, total.line, &total.count);
    json_begin_object(json, NULL);
    json_put_count(json, "line", total.line);
    web_put_clipped(json, "text",
                    total.line <= self->file.lines.count ? self->file.lines.items[total.line - 1]
                                                         : "");
    json_put_measured(json, "count", counted, total.count);
    json_put_count(json, "self", total.self.value);
    json_put_count(json, "total", total.total.value);
    put_branches(json, &self->branches, total.line, next_branch);
    json_end_object(json);
}

/* Past the end of the text, only the lines that have figures. */
static void put_lines(json_writer *json, const detail *self, uint32_t line)
{
    const report_lines *totals = &self->totals;
    size_t next = 0, next_branch = 0;
    json_begin_array(json, "lines");
    for (size_t written = 0; written < MOST_LINES && line > 0; written++, line++) {
        while (next < totals->count && totals->items[next].line < line)
            next++;
        if (line > self->file.lines.count && next == totals->count)
            break;
        if (line > self->file.lines.count)
            line = totals->items[next].line;
        bool has_total = next < totals->count && totals->items[next].line == line;
        put_line(json, self, has_total ? totals->items[next] : (report_line){.line = line},
                 &next_branch);
    }
    json_end_array(json);
}

static void put_coverage(json_writer *json, const detail *self)
{
    uint64_t lines = 0, ran = 0, taken = 0;
    for (size_t index = 0; index < self->totals.count; index++) {
        lines += self->totals.items[index].counted;
        ran += self->totals.items[index].counted && self->totals.items[index].count > 0;
    }
    for (size_t index = 0; index < self->branches.count; index++)
        taken += self->branches.items[index].count > 0;
    json_begin_object(json, "coverage");
    json_put_count(json, "lines", lines);
    json_put_count(json, "covered_lines", ran);
    json_put_count(json, "branches", self->branches.count);
    json_put_count(json, "covered_branches", taken);
    json_end_object(json);
}

/* Only a file that the trace names is ever read. Gives a note for the user, or NULL. */
static const char *load_file(detail *self, bp_error *problem)
{
    const char *path = profile_function_path(self->source, self->first);
    if (self->first->lines.count == 0 && self->first->line == 0) {
        self->totals.count = 0;
        return "This function has no source lines.";
    }
    /* The hash is the module's, which for .NET is not the source file. */
    uint64_t hash = self->first->source_path ? 0 : self->job->question.hash;
    if (source_load(&self->job->sources, path, hash, &self->file, problem) < 0)
        return problem->message;
    branches_find(&self->branches, coverage_language_of(path, self->source->runtime), &self->file,
                  self->in_file.items, self->in_file.count);
    if (self->file.changed)
        return "This file has changed since it was loaded, so the lines may not match.";
    return self->file.lines.count > MOST_LINES
               ? "This file is long, so only the lines around the function's hottest are shown."
               : NULL;
}

static void put_chosen(json_writer *json, detail *self)
{
    bp_error problem;
    uint32_t hottest = find_hottest_line(self);
    web_put_function_name(json, self->source, self->first);
    json_put_text(json, "note", load_file(self, &problem));
    json_put_count(json, "hottest_line", hottest);
    json_put_bool(json, "only_whether", self->source->covered);
    bool is_long = self->file.lines.count > MOST_LINES || self->totals.count > MOST_LINES;
    put_lines(json, self, is_long && hottest > LINES_BEFORE ? hottest - LINES_BEFORE : 1);
    put_coverage(json, self);
    if (self->job->question.source_only)
        return;
    put_neighbours(json, "callers", self, WEB_CALLERS);
    put_neighbours(json, "callees", self, WEB_CALLEES);
}

static void find_functions(detail *self)
{
    const profile *source = self->source;
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        if (web_is_in_chosen_file(&self->job->question, source, function))
            bp_array_push(&self->in_file)->function = function;
        if (!self->first && web_is_chosen(&self->job->question, source, function))
            self->first = function;
    }
}

bool web_put_detail(json_writer *json, const char *key, const web_job *job, web_watch *watch)
{
    detail self = {job, watch->query, profile_watch_profile(watch->query), .sums = &watch->chosen};
    find_functions(&self);
    if (self.first) {
        web_function_sums_update(&watch->chosen, watch->query, &job->question);
        self.totals = watch->chosen.lines;
        json_begin_object(json, key);
        put_chosen(json, &self);
        json_end_object(json);
    }
    source_file_fini(&self.file);
    bp_array_fini(&self.branches);
    bp_array_fini(&self.in_file);
    return self.first != NULL;
}

static int write_detail(const web_job *job, FILE *answer, bp_error *error)
{
    web_watch *watch;
    int status = web_reading_watch(job->reading, &job->question.selection, &watch, error);
    if (status == 0 && !web_put_detail(&(json_writer){.stream = answer}, NULL, job, watch))
        return bp_fail(error, -ENOENT, "That function is not in this selection.");
    return status;
}

void web_get_function(web_call *call, web_recording *recording)
{
    web_job_ask(web_job_create(call, recording, write_detail));
}
