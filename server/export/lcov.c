/* An lcov tracefile, in the forms that both lcov 1 and 2 read, or with the functions' last lines
 * for lcov 2 alone. It has no branch records, since block counts do not determine them. */
#include <errno.h>
#include <inttypes.h>

#include "base/intern.h"
#include "base/map.h"
#include "base/text.h"
#include "server/export/versions.h"
#include "server/export/writers.h"
#include "server/support/display.h"

typedef struct {
    const profile_function *function;
    version_place place;
    const char *path; /* what the sections are sorted by */
    uint32_t line;    /* where it starts in the present file */
} covered_function;

typedef BP_ARRAY(covered_function) covered_functions;

/* The lines that a function's record names. `first` is 0 if it gets no record. */
typedef struct {
    uint32_t first, last;
} line_range;

typedef struct {
    const export_request *request;
    FILE *stream;
    bool with_last_lines;
} tracefile;

static uint32_t last_line_of(const covered_function *covered)
{
    const profile_function *function = covered->function;
    uint32_t last = 0;
    for (size_t index = 0; index < function->lines.count; index++)
        last = function->lines.items[index].line > last ? function->lines.items[index].line : last;
    return versions_line(covered->place, last);
}

static int compare_functions(const void *left_function, const void *right_function)
{
    const covered_function *left = left_function;
    const covered_function *right = right_function;
    int order = strcmp(left->path, right->path);
    if (order == 0)
        order = BP_COMPARE(left->place.module, right->place.module);
    if (order == 0)
        order = BP_COMPARE(left->line, right->line);
    return order != 0 ? order : BP_COMPARE(left->function, right->function);
}

static void list_functions(const profile *source, const module_version *versions,
                           covered_functions *covered)
{
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        if (!export_has_line_counts(function))
            continue;
        version_place place = versions_place(versions, function);
        if (place.module == PROFILE_NONE)
            continue;
        uint32_t line = versions_line(place, function->line);
        *bp_array_push(covered) = (covered_function){
            function, place,
            function->source_path ? function->source_path : versions[place.module].path,
            line > 0 ? line : 1};
    }
    bp_array_sort(covered, compare_functions);
}

/* Names are keys within a file, and lcov 1 cuts them at a comma. */
static uint32_t add_unique_name(bp_intern *names, const covered_function *covered)
{
    bp_buffer name = {0};
    display_put(&name, covered->function->name[0] ? covered->function->name : "[unnamed]");
    for (size_t index = 0; index < name.size; index++)
        if (name.bytes[index] == ',')
            name.bytes[index] = ' ';
    if (bp_intern_find(names, name.bytes, name.size) != BP_INTERN_NONE)
        bp_buffer_printf(&name, ":%u", covered->line);
    while (bp_intern_find(names, name.bytes, name.size) != BP_INTERN_NONE)
        bp_buffer_printf(&name, "#%u", names->count);
    uint32_t number = bp_intern_add(names, name.bytes, name.size, NULL);
    bp_buffer_fini(&name);
    return number;
}

static size_t first_at_or_after(const profile_line_counts *lines, uint32_t line)
{
    size_t low = 0, high = lines->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lines->items[middle].line < line)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void list_lines(const covered_function *covered, size_t count, profile_line_counts *lines)
{
    profile_line_counts own = {0};
    for (size_t index = 0; index < count; index++) {
        profile_function_line_counts(covered[index].function, &own);
        for (size_t entry = 0; entry < own.count; entry++) {
            own.items[entry].line = versions_line(covered[index].place, own.items[entry].line);
            if (profile_line_is_measured(&own.items[entry]))
                *bp_array_push(lines) = own.items[entry];
        }
    }
    profile_line_counts_settle(lines);
    bp_array_fini(&own);
}

/* genhtml 2 refuses a function that starts on a line without a count, so one whose definition has
 * no code starts at the next line that has. Given its last line, it also refuses an uncalled
 * function with a line that ran, as its definition did: that gets its first lines that did not. */
static line_range range_of(const tracefile *file, const covered_function *covered,
                           const profile_line_counts *lines)
{
    size_t start = first_at_or_after(lines, covered->line);
    if (start == lines->count)
        return (line_range){0};
    uint32_t first = lines->items[start].line;
    uint32_t last = last_line_of(covered);
    if (covered->function->calls > 0 || !file->with_last_lines)
        return (line_range){first, last > first ? last : first};
    line_range range = {0};
    for (size_t index = start; index < lines->count && lines->items[index].line <= last; index++) {
        if (lines->items[index].count > 0 && range.first > 0)
            break;
        if (lines->items[index].count == 0) {
            range.last = lines->items[index].line;
            range.first = range.first > 0 ? range.first : range.last;
        }
    }
    return range;
}

static void write_functions(const tracefile *file, const covered_function *covered, size_t count,
                            const profile_line_counts *lines)
{
    bp_intern names = {0};
    bp_map last_lines = {0}; /* lcov 2 wants those that start together to end together */
    bp_buffer calls = {0};
    size_t entered = 0;
    for (const covered_function *next = covered; next < covered + count; next++) {
        line_range range = range_of(file, next, lines);
        if (range.first == 0)
            continue;
        const char *name = bp_intern_key(&names, add_unique_name(&names, next), NULL);
        uint64_t *last = bp_map_insert(&last_lines, range.first);
        *last = *last > 0 ? *last : range.last;
        if (file->with_last_lines)
            fprintf(file->stream, "FN:%u,%" PRIu64 ",%s\n", range.first, *last, name);
        else
            fprintf(file->stream, "FN:%u,%s\n", range.first, name);
        bp_buffer_printf(&calls, "FNDA:%" PRIu64 ",%s\n", next->function->calls, name);
        entered += next->function->calls > 0;
    }
    fprintf(file->stream, "%sFNF:%u\nFNH:%zu\n", bp_buffer_text(&calls), names.count, entered);
    bp_buffer_fini(&calls);
    bp_map_fini(&last_lines);
    bp_intern_fini(&names);
}

static void write_lines(FILE *stream, const profile_line_counts *lines)
{
    size_t run = 0;
    for (size_t index = 0; index < lines->count; index++) {
        run += lines->items[index].count > 0;
        fprintf(stream, "DA:%u,%" PRIu64 "\n", lines->items[index].line, lines->items[index].count);
    }
    fprintf(stream, "LF:%zu\nLH:%zu\n", lines->count, run);
}

static bool has_control_character(const char *text)
{
    for (bp_cursor cursor = bp_cursor_over(text, strlen(text)); cursor.left > 0;)
        if (display_is_control(bp_utf8_next(&cursor)))
            return true;
    return false;
}

/* Warns of what is wrong with a file, and tells whether to write it all the same. */
static bool accept_file(const export_request *request, const module_version *version)
{
    const char *path = version->path;
    bool ambiguous = version->has_rivals && version->state != VERSION_PRESENT;
    bool unwritable = has_control_character(path);
    if (ambiguous)
        message_send(request->on_warning, request->user,
                     "left out a version of %s, since the present file matches none", path);
    else if (unwritable)
        message_send(request->on_warning, request->user,
                     "left out %s, since lcov cannot escape the characters of its path", path);
    else if (version->state == VERSION_CHANGED)
        message_send(request->on_warning, request->user,
                     "%s has changed since the recording, so its lines may be off", path);
    else if (version->state == VERSION_MISSING)
        message_send(request->on_warning, request->user,
                     "cannot read %s; find it with --source-root or --path-map", path);
    return !ambiguous && !unwritable;
}

/* The source of a compiled module has no hash, so all that is known is whether it is there. */
static module_version find_source(const export_request *request, const char *recorded,
                                  module_version compiled)
{
    char *path = source_locate(&request->sources, recorded);
    bool ambiguous = compiled.has_rivals && compiled.state != VERSION_PRESENT;
    return (module_version){.path = path ? path : source_map_path(&request->sources, recorded),
                            .state = path && !ambiguous ? VERSION_PRESENT : VERSION_MISSING,
                            .has_rivals = ambiguous};
}

/* Code that was loaded from a string has a label in place of an absolute path. */
static bool names_a_file(const char *path)
{
    return path[0] == '/' || (path[0] && path[1] == ':');
}

static bool write_file(const tracefile *file, module_version version,
                       const covered_function *covered, size_t count)
{
    const export_request *request = file->request;
    const char *own_source = covered->function->source_path;
    if (!own_source && version.state == VERSION_MISSING &&
        !names_a_file(request->profile->modules.items[covered->place.module].path))
        return false;
    if (own_source)
        version = find_source(request, own_source, version);
    bool accepted = accept_file(request, &version);
    if (accepted) {
        profile_line_counts lines = {0};
        list_lines(covered, count, &lines);
        fprintf(file->stream, "TN:\nSF:%s\n", version.path);
        write_functions(file, covered, count, &lines);
        write_lines(file->stream, &lines);
        fputs("end_of_record\n", file->stream);
        bp_array_fini(&lines);
    }
    if (own_source)
        bp_free(NULL, version.path);
    return accepted;
}

static int write_tracefile(const tracefile *file, bp_error *error)
{
    const export_request *request = file->request;
    const profile *source = request->profile;
    module_version *versions = versions_find(request);
    covered_functions covered = {0};
    list_functions(source, versions, &covered);
    size_t files = 0;
    for (size_t start = 0, end = 0; start < covered.count; start = end) {
        const covered_function *first = &covered.items[start];
        while (end < covered.count && covered.items[end].place.module == first->place.module &&
               strcmp(covered.items[end].path, first->path) == 0)
            end++;
        files += write_file(file, versions[first->place.module], first, end - start);
    }
    bp_array_fini(&covered);
    versions_free(versions, source);
    if (files == 0)
        return bp_fail(error, -ENOENT,
                       "no counted code comes from a source file that is here; "
                       "find the files with --source-root or --path-map");
    return 0;
}

int export_lcov(const export_request *request, FILE *stream, bp_error *error)
{
    return write_tracefile(&(tracefile){request, stream, .with_last_lines = false}, error);
}

int export_lcov2(const export_request *request, FILE *stream, bp_error *error)
{
    return write_tracefile(&(tracefile){request, stream, .with_last_lines = true}, error);
}
