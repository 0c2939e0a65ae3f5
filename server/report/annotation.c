#include "server/report/annotation.h"

#include <errno.h>
#include <inttypes.h>

#include "base/glob.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/map.h"
#include "server/profile/wording.h"
#include "server/report/listing.h"
#include "server/report/report_text.h"
#include "server/support/units.h"

#define MOST_WARNINGS 5
#define MOST_VERSIONS 16

typedef struct {
    FILE *stream;
    const profile *source;
    const annotation_options *options;
    BP_ARRAY(annotated_file) files;
    profile_indexes function_files;
    profile_indexes lineless; /* functions with blocks but no lines */
    size_t missing_sources;
    bp_map listings; /* how many there were of each file on disk, by a hash of its path */
} annotation;

/* ---- Choosing ---- */

static annotated_file *file_of(annotation *work, const profile_function *function, bp_intern *keys)
{
    const char *path = profile_function_path(work->source, function);
    uint64_t hash =
        function->source_path ? 0 : work->source->modules.items[function->module].source_hash;
    bp_buffer key = {0};
    bp_buffer_put_u64(&key, hash);
    bp_buffer_put_text(&key, path);
    uint32_t number = bp_intern_add(keys, key.bytes, key.size, NULL);
    bp_buffer_fini(&key);
    const char *name = work->options->name;
    if (number == work->files.count)
        *bp_array_push(&work->files) = (annotated_file){
            path, hash, number,
            .whole = name ? bp_glob_selects_path(name, path) : !work->source->narrowed};
    return &work->files.items[number];
}

static void choose(annotation *work)
{
    const char *name = work->options->name;
    bp_intern keys = {0};
    for (uint32_t index = 0; index < work->source->functions.count; index++) {
        const profile_function *function = &work->source->functions.items[index];
        uint64_t executions = profile_function_executions(function);
        bool ran = executions > 0 || function->total.samples > 0;
        bool wanted = name ? profile_function_is_named(work->source, function, name) : ran;
        *bp_array_push(&work->function_files) = PROFILE_NONE;
        if (function->kind != PROFILE_FUNCTION_CODE)
            continue;
        if (function->lines.count == 0 && function->line == 0) {
            if (wanted && function->counts == PROFILE_COUNTS_BLOCKS)
                *bp_array_push(&work->lineless) = index;
            continue;
        }
        annotated_file *file = file_of(work, function, &keys);
        file->wanted |= wanted || (name && file->whole);
        if (!wanted && !file->whole)
            continue;
        work->function_files.items[index] = file->number;
        *bp_array_push(&file->functions) = index;
        file->self_value += function->self.value;
        file->executions += executions;
    }
    bp_intern_fini(&keys);
}

static int hottest_first(const void *left, const void *right)
{
    const annotated_file *first = left;
    const annotated_file *second = right;
    if (first->self_value != second->self_value)
        return BP_COMPARE(second->self_value, first->self_value);
    return first->executions != second->executions
               ? BP_COMPARE(second->executions, first->executions)
               : BP_COMPARE(first->number, second->number);
}

/* ---- Printing ---- */

/* Each version of a file is a whole listing of it, and a small trace can hold very many. */
static bool admit_version(annotation *work, const annotated_file *file)
{
    const annotation_options *options = work->options;
    char *path = source_locate(options->sources, file->path);
    uint64_t earlier =
        path ? (*bp_map_insert(&work->listings, bp_fingerprint(0, path, strlen(path))))++ : 0;
    if (earlier == MOST_VERSIONS)
        message_send(options->on_warning,
                     "%s has more versions than the limit of %d, so only the hottest are shown",
                     path, MOST_VERSIONS);
    bp_free(NULL, path);
    return earlier < MOST_VERSIONS;
}

/* Code that never was in a file goes by such as "<frozen site>" or '[string "x = 1"]'. */
static bool is_label(const char *path)
{
    return path[0] == '<' || path[0] == '[';
}

static void print_file(annotation *work, const annotated_file *file, const report_lines *lines)
{
    const annotation_options *options = work->options;
    source_file text;
    const char *remark = "";
    bp_error error;
    if (source_load(options->sources, file->path, file->hash, &text, &error) < 0) {
        remark = " [no source]";
        if (!is_label(file->path) && work->missing_sources++ < MOST_WARNINGS)
            message_send(options->on_warning, "%s", error.message);
    } else if (text.changed) {
        remark = " [changed since the recording]";
        message_send(options->on_warning,
                     "%s has changed since the recording, so its lines may not match", text.path);
    }
    listing_print(work->stream, work->source, file, lines, &text, remark);
    source_file_fini(&text);
}

static void print_blocks(const annotation *work, const profile_function *function)
{
    text_print(work->stream, STYLE_BOLD, work->source->modules.items[function->module].name);
    text_print(work->stream, STYLE_BOLD, "!");
    text_print(work->stream, STYLE_BOLD, profile_function_shown_name(function));
    fputs(": the trace has no lines for it\n", work->stream);
    text_table table = {{"count", "block", ""}, .column_count = 3};
    for (size_t index = 0; index < function->blocks.count; index++) {
        const profile_block *block = &function->blocks.items[index];
        table_put(&table, block->count ? units_count(block->count).text : NEVER_RAN);
        table_printf(&table, function->token ? "IL_%04" PRIx32 : "offset %" PRIu32, block->offset);
        table_put(&table, "");
    }
    table_print(&table, work->stream);
}

static int explain_nothing(const annotation *work, bp_error *error)
{
    const char *name = work->options->name;
    bool matched = !name;
    for (size_t index = 0; !matched && index < work->source->functions.count; index++)
        matched =
            profile_function_is_named(work->source, &work->source->functions.items[index], name);
    if (!matched)
        return profile_refuse_name(work->source, "function or file", name, error);
    return bp_fail(error, -ENODATA,
                   "the trace has neither lines nor block counts for %s; 'blockpipe report' "
                   "shows what it has",
                   name ? name : "any code that ran");
}

int annotation_print(FILE *stream, const profile *source, const annotation_options *options,
                     bp_error *error)
{
    annotation work = {.stream = stream, .source = source, .options = options};
    choose(&work);
    report_lines *lines = bp_allocate(NULL, work.files.count * sizeof *lines);
    report_line_totals_by_file(source, work.function_files.items, lines, work.files.count);
    bp_array_sort(&work.files, hottest_first);
    size_t shown = 0;
    for (size_t index = 0; index < work.files.count; index++) {
        annotated_file *file = &work.files.items[index];
        if (file->wanted && admit_version(&work, file)) {
            fputs(shown++ > 0 ? "\n" : "", stream);
            print_file(&work, file, &lines[file->number]);
        }
        bp_array_fini(&lines[file->number]);
        bp_array_fini(&file->functions);
    }
    for (size_t index = 0; index < work.lineless.count; index++) {
        fputs(shown++ > 0 ? "\n" : "", stream);
        print_blocks(&work, &source->functions.items[work.lineless.items[index]]);
    }
    bp_free(NULL, lines);
    bp_map_fini(&work.listings);
    bp_array_fini(&work.files);
    bp_array_fini(&work.function_files);
    bp_array_fini(&work.lineless);
    return shown > 0 ? 0 : explain_nothing(&work, error);
}
