/* Adds a profile to the coverage, file by file. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/hash.h"
#include "server/coverage/file_lines.h"
#include "server/coverage/labels.h"
#include "server/coverage/places.h"

typedef struct {
    coverage *result;
    const profile *source;
    label_index labels;
    profile_indexes label_numbers; /* in the result, for each of the profile's */
    coverage_file *file;
    outline outline;
    const placed_function *function;
} gathering;

/* The line that a physical one is listed as, or 0. */
static uint32_t listed_line(const gathering *work, uint32_t line)
{
    outline_line marks = outline_at(&work->outline, line);
    return !work->result->scope ? line : marks.excluded ? 0 : marks.statement;
}

/* A statement began as often as the first of its lines that ran. */
static void add_lines(gathering *work, const placed_file *placed)
{
    profile_line_counts all = {0};
    file_lines_count(&all, work->source, placed->functions.items, placed->functions.count);
    profile_line_count *statement = NULL;
    for (size_t index = 0; index < all.count; index++) {
        profile_line_count line = all.items[index];
        if ((line.line = listed_line(work, line.line)) == 0)
            continue;
        if (!statement || statement->line != line.line) {
            *bp_array_push(&work->file->lines) = line;
            statement = &work->file->lines.items[work->file->lines.count - 1];
        }
        statement->count = statement->count > 0 ? statement->count : line.count;
        statement->under_way |= line.under_way;
        statement->earlier |= line.earlier;
    }
    bp_array_fini(&all);
}

/* Where every line is listed, a branch belongs to the first of its statement's that has code. */
static uint32_t first_listed(const gathering *work, const placed_function *placed,
                             uint32_t statement)
{
    uint32_t first = UINT32_MAX;
    for (size_t index = 0; !work->result->scope && index < placed->function->lines.count; index++) {
        uint32_t line = placed_line(placed, placed->function->lines.items[index].line);
        first = line >= statement && line < first ? line : first;
    }
    return first == UINT32_MAX ? statement : first;
}

static void add_branches(gathering *work, const placed_function *placed)
{
    coverage_branches own = {0};
    branches_add(&own, placed, &work->outline);
    for (size_t index = 0; index < own.count; index++) {
        coverage_branch branch = own.items[index];
        if (branch.to > 0 && listed_line(work, (uint32_t)branch.to) == 0)
            continue;
        if (work->result->scope && outline_at(&work->outline, branch.from).may_go_one_way)
            *bp_array_push(&work->file->one_way_lines) = branch.from;
        if (outline_at(&work->outline, branch.from + 1).statement == branch.from)
            branch.from = first_listed(work, placed, branch.from);
        *bp_array_push(&work->file->branches) = branch;
    }
    bp_array_fini(&own);
}

static void add_function(gathering *work, const placed_function *placed)
{
    const profile_function *function = placed->function;
    uint32_t line = placed_line(placed, function->line), last = 0;
    work->file->approximate |= function->approximate;
    if (work->result->scope && outline_at(&work->outline, line).excluded)
        return;
    for (size_t index = 0; index < function->lines.count; index++)
        last = function->lines.items[index].line > last ? function->lines.items[index].line : last;
    *bp_array_push(&work->file->functions) = (coverage_function){
        bp_copy_string(NULL, function->name), line, placed_line(placed, last),
        bp_hash_number(function->code_hash) + function->position + function->token,
        function->calls};
}

static void add_labelled_line(void *user, uint32_t label, uint32_t line)
{
    gathering *work = user;
    line = listed_line(work, placed_line(work->function, line));
    if (line != 0 && label == PROFILE_NONE)
        *bp_array_push(&work->file->unlabelled_lines) = line;
    else if (line != 0)
        *bp_array_push(&work->file->labelled_lines) =
            (labelled_line){line, work->label_numbers.items[label]};
}

static void read_outline(gathering *work, const placed_file *placed)
{
    const coverage_language *language = coverage_language_of(placed->path, work->source->runtime);
    source_file text;
    bp_error error;
    work->outline = (outline){0};
    if (!language || placed->changed ||
        source_load(&(source_paths){0}, placed->path, 0, &text, &error) < 0)
        return;
    work->result->speaks[language - coverage_languages] = true;
    branches_read_outline(&work->outline, language, &text, placed->functions.items,
                          placed->functions.count);
    source_file_fini(&text);
}

static coverage_file *file_named(coverage *self, const char *path)
{
    uint32_t number = bp_intern_add(&self->paths, path, strlen(path), NULL);
    if (number == self->files.count)
        bp_array_push(&self->files)->path = bp_copy_string(NULL, path);
    return &self->files.items[number];
}

void coverage_add_empty_file(coverage *self, const char *path)
{
    file_named(self, path);
}

static void add_file(gathering *work, const placed_file *placed, bool loaded)
{
    coverage *result = work->result;
    work->file = file_named(result, placed->path);
    work->file->loaded |= loaded;
    work->file->changed |= placed->changed;
    read_outline(work, placed);
    add_lines(work, placed);
    for (size_t index = 0; index < placed->functions.count; index++) {
        work->function = &placed->functions.items[index];
        add_branches(work, work->function);
        add_function(work, work->function);
        if (result->keeps_labels)
            label_index_visit(&work->labels, work->function->function, add_labelled_line, work);
    }
    branches_settle(&work->file->branches);
    bp_array_fini(&work->outline);
}

static void note_codeless_files(coverage *self, const profile *source)
{
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        if (function->counts != PROFILE_COUNTS_BLOCKS || function->kind != PROFILE_FUNCTION_CODE ||
            function->blocks.count > 0 || function->token != 0)
            continue;
        char *path = source_locate(&self->sources, profile_function_path(source, function));
        if (path)
            bp_intern_add(&self->codeless_paths, path, strlen(path), NULL);
        bp_free(NULL, path);
    }
}

/* A program that embeds the runtime, as uwsgi does, has another name. */
void coverage_note_runtime(coverage *self, const char *runtime, const char *program)
{
    const coverage_language *language = coverage_language_of("", runtime);
    size_t index = language ? (size_t)(language - coverage_languages) : 0;
    if (!language || self->runtimes[index][0])
        return;
    snprintf(self->runtimes[index], sizeof *self->runtimes, "%s", runtime);
    const char *slash = program ? strrchr(program, '/') : NULL;
    if (slash && strncasecmp(slash + 1, language->name, strlen(language->name)) == 0)
        self->interpreters[index] = bp_copy_string(NULL, program);
}

void coverage_add(coverage *self, const profile *source, bool loaded)
{
    gathering work = {.result = self, .source = source};
    const coverage_language *language = coverage_language_of("", source->runtime);
    if (language)
        self->speaks[language - coverage_languages] = true;
    coverage_note_runtime(self, source->runtime, NULL);
    const char *filters = source->filters ? source->filters : "";
    if (loaded && source->counts == PROFILE_COUNTS_BLOCKS)
        bp_intern_add(&self->filter_lists, filters, strlen(filters), NULL);
    self->covered |= source->covered;
    self->start_unix_ns = self->start_unix_ns ? self->start_unix_ns : source->start_unix_ns;
    for (size_t index = 0; index < source->labels.count; index++) {
        const char *name = source->labels.items[index].name;
        *bp_array_push(&work.label_numbers) =
            bp_intern_add(&self->labels, name, strlen(name), NULL);
    }
    if (self->keeps_labels)
        label_index_init(&work.labels, source);
    note_codeless_files(self, source);
    placed_files files = {0};
    places_find(&files, self, source);
    for (size_t index = 0; index < files.count; index++)
        add_file(&work, &files.items[index], loaded);
    places_fini(&files);
    label_index_fini(&work.labels);
    bp_array_fini(&work.label_numbers);
}
