#include "server/coverage/file_lines.h"

#include "server/profile/sorted.h"

/* Of Python's named code, only a class's body begins on the line that defines it and goes on. */
static bool is_class_body(const profile *source, const profile_function *function)
{
    const coverage_language *language =
        coverage_language_of(profile_function_path(source, function), source->runtime);
    return language && strcmp(language->name, "Python") == 0 && !strchr(function->name, '<') &&
           function->lines.count > 0 && function->lines.items[0].line == function->line;
}

static profile_line_count *find_line(const profile_line_counts *lines, uint32_t line)
{
    size_t index = sorted_count_below(lines, line, line);
    return index < lines->count && lines->items[index].line == line ? &lines->items[index] : NULL;
}

/* A script that is under way keeps the code of its classes. Where it had come through one's
 * definition, the body had run too. Tells whether it marked any line. */
static bool mark_earlier_class(profile_line_counts *lines, const profile *source,
                               const placed_function *placed)
{
    const profile_function *function = placed->function;
    const profile_line_count *head = find_line(lines, placed_line(placed, function->line));
    if (!head || !head->earlier || function->calls > 0 || function->late_entries.count > 0 ||
        !is_class_body(source, function))
        return false;
    bool marked = false;
    for (size_t index = 0; index < function->lines.count; index++) {
        profile_line_count *line =
            find_line(lines, placed_line(placed, function->lines.items[index].line));
        if (line && !line->earlier)
            marked = line->earlier = true;
    }
    return marked;
}

void file_lines_count(profile_line_counts *lines, const profile *source,
                      const placed_function *functions, size_t count)
{
    const placed_function *end = functions + count;
    profile_line_counts own = {0};
    bool goes_on = false;
    for (const placed_function *placed = functions; placed < end; placed++) {
        profile_function_line_counts(placed->function, &own);
        for (size_t index = 0; index < own.count; index++) {
            own.items[index].line = placed_line(placed, own.items[index].line);
            *bp_array_push(lines) = own.items[index];
        }
        goes_on |= placed->function->late_entries.count > 0;
    }
    bp_array_fini(&own);
    profile_line_counts_settle(lines);
    while (goes_on) { /* one class may be nested in another */
        goes_on = false;
        for (const placed_function *placed = functions; placed < end; placed++)
            goes_on |= mark_earlier_class(lines, source, placed);
    }
}
