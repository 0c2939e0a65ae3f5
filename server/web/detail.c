/* One function: the lines of its file with their figures and branches, its callers and callees. */
#include <errno.h>
#include <stdlib.h>

#include "server/coverage/branches.h"
#include "server/report/line_totals.h"
#include "server/web/routes.h"

#define MOST_LINES 3000
#define LINES_BEFORE 1000
#define MOST_NEIGHBOURS 300

enum { CALLERS, CALLEES };

typedef struct {
    uint32_t function;
    uint64_t value;
    uint64_t last_stack; /* from 1: however deep the recursion, a stack counts once */
} neighbour;

typedef struct {
    const web_job *job;
    const profile *source;
    const profile_function *first; /* of the chosen function's versions */
    uint32_t *chosen_files;        /* these two by function, as line tables take them */
    uint32_t *files;
    BP_ARRAY(placed_function) in_file;
    line_table own_table;
    line_table file_table;
    report_lines own_totals;
    report_lines totals;
    neighbour *neighbours[2]; /* by function */
    coverage_branches branches;
    source_file file;
} detail;

/* ---- Callers and callees ---- */

static void add_neighbours(detail *self, const profile_stack *stack)
{
    const profile_location *locations = self->source->locations.items;
    uint64_t number = self->file_table.stack_count;
    for (uint32_t level = 1; level < stack->depth; level++) {
        const uint32_t pair[] = {[CALLERS] = locations[stack->locations[level]].function,
                                 [CALLEES] = locations[stack->locations[level - 1]].function};
        for (int side = CALLERS; side <= CALLEES; side++) {
            neighbour *other = &self->neighbours[side][pair[side]];
            if (self->chosen_files[pair[!side]] != PROFILE_NONE && other->last_stack != number)
                *other = (neighbour){pair[side], other->value + stack->value, number};
        }
    }
}

static int by_falling_value(const void *left, const void *right)
{
    const neighbour *first = left, *second = right;
    int order = BP_COMPARE(second->value, first->value);
    return order ? order : BP_COMPARE(first->function, second->function);
}

static void put_neighbours(json_writer *json, const char *key, const profile *source,
                           neighbour *all)
{
    qsort(all, source->functions.count, sizeof *all, by_falling_value);
    json_begin_array(json, key);
    for (size_t index = 0; index < MOST_NEIGHBOURS && all[index].value > 0; index++) {
        json_begin_object(json, NULL);
        web_put_function_name(json, source, &source->functions.items[all[index].function]);
        json_put_count(json, "value", all[index].value);
        json_end_object(json);
    }
    json_end_array(json);
}

/* ---- Lines ---- */

/* Where the chosen function has the most of the measure, or else where it is defined. */
static uint32_t find_hottest_line(const detail *self)
{
    const report_lines *own = &self->own_totals;
    report_line hottest = {.line = self->first->line};
    for (size_t index = 0; index < own->count; index++)
        if (own->items[index].total.value > hottest.total.value)
            hottest = own->items[index];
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
    bool counted = false;
    for (size_t index = 0;
         self->source->counts == PROFILE_COUNTS_CALLS && index < self->in_file.count; index++) {
        const profile_function *function = self->in_file.items[index].function;
        bool is_here = function->line == line && function->counts == PROFILE_COUNTS_CALLS;
        *calls += is_here ? function->calls : 0;
        counted |= is_here;
    }
    return counted;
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
    if (source_load(&self->job->sources, path, self->job->question.hash, &self->file, problem) < 0)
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
    put_neighbours(json, "callers", self->source, self->neighbours[CALLERS]);
    put_neighbours(json, "callees", self->source, self->neighbours[CALLEES]);
}

static void find_functions(detail *self)
{
    const profile *source = self->source;
    const web_question *question = &self->job->question;
    self->files = bp_allocate(NULL, source->functions.count * sizeof *self->files);
    self->chosen_files = bp_allocate(NULL, source->functions.count * sizeof *self->files);
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        bool is_in_file = web_is_in_chosen_file(question, source, function);
        bool is_chosen = web_is_chosen(question, source, function);
        self->files[index] = is_in_file ? 0 : PROFILE_NONE;
        self->chosen_files[index] = is_chosen ? 0 : PROFILE_NONE;
        if (is_in_file)
            bp_array_push(&self->in_file)->function = function;
        if (is_chosen && !self->first)
            self->first = function;
    }
}

static void add_stack(void *user, const profile_stack *stack)
{
    detail *self = user;
    line_table_add_stack(&self->file_table, stack);
    line_table_add_stack(&self->own_table, stack);
    add_neighbours(self, stack);
}

static void add_up(detail *self, const profile_watch *watch)
{
    const profile *source = self->source;
    self->file_table = (line_table){source, self->files, .files = &self->totals};
    self->own_table = (line_table){source, self->chosen_files, .files = &self->own_totals};
    for (int side = CALLERS; side <= CALLEES; side++)
        self->neighbours[side] =
            bp_allocate(NULL, (source->functions.count + 1) * sizeof(neighbour));
    profile_watch_visit(watch, add_stack, self);
    line_table_finish(&self->file_table, 1);
    line_table_finish(&self->own_table, 1);
}

bool web_put_detail(json_writer *json, const char *key, const web_job *job,
                    const profile_watch *watch)
{
    detail self = {job, .source = profile_watch_profile(watch)};
    find_functions(&self);
    if (self.first) {
        add_up(&self, watch);
        json_begin_object(json, key);
        put_chosen(json, &self);
        json_end_object(json);
    }
    source_file_fini(&self.file);
    bp_array_fini(&self.branches);
    bp_array_fini(&self.totals);
    bp_array_fini(&self.own_totals);
    bp_array_fini(&self.in_file);
    void *lists[] = {self.files, self.chosen_files, self.neighbours[CALLERS],
                     self.neighbours[CALLEES]};
    for (size_t index = 0; index < BP_COUNT_OF(lists); index++)
        bp_free(NULL, lists[index]);
    return self.first != NULL;
}

static int write_detail(const web_job *job, FILE *answer, bp_error *error)
{
    profile_watch *watch;
    int status = web_reading_watch(job->reading, &job->question.selection, &watch, error);
    if (status == 0 && !web_put_detail(&(json_writer){.stream = answer}, NULL, job, watch))
        return bp_fail(error, -ENOENT, "That function is not in this selection.");
    return status;
}

void web_get_function(web_call *call, web_recording *recording)
{
    web_job_ask(web_job_create(call, recording, write_detail));
}
