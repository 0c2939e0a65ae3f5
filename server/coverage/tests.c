#include "server/coverage/tests.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "server/support/display.h"
#include "server/support/json.h"
#include "server/support/path.h"

void test_choice_init(test_choice *choice, const coverage *result)
{
    *choice = (test_choice){result, bp_allocate(NULL, result->labels.count + 1)};
}

void test_choice_fini(test_choice *choice)
{
    bp_free(NULL, choice->chosen);
}

static void choose_lines(test_choice *choice, const coverage_file *file, uint32_t first,
                         uint32_t last)
{
    for (size_t index = 0; index < file->labelled_lines.count; index++) {
        labelled_line ran = file->labelled_lines.items[index];
        choice->chosen[ran.label] |= ran.line >= first && ran.line <= last;
    }
}

/* By its path from here, or else as the one file whose path ends so. NULL if there is none. */
static const coverage_file *find_file(const coverage *result, const char *name)
{
    char resolved[PATH_MAX];
    bool exists = realpath(name, resolved) != NULL;
    const coverage_file *found = NULL;
    size_t size = strlen(name), endings = 0;
    for (size_t index = 0; index < result->files.count; index++) {
        const coverage_file *file = &result->files.items[index];
        size_t length = strlen(file->path);
        if (exists && strcmp(file->path, resolved) == 0)
            return file;
        if (length > size && file->path[length - size - 1] == '/' &&
            strcmp(file->path + length - size, name) == 0) {
            found = file;
            endings++;
        }
    }
    return endings == 1 && !exists ? found : NULL;
}

static const char *read_number(const char *text, uint32_t *number)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long value = digits > 0 ? strtoul(text, NULL, 10) : *number;
    *number = value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
    return text + digits;
}

/* Replaces the outline with the file's, which is empty if its text is not the recorded one. */
static void read_outline(outline *lines, const coverage_file *file)
{
    source_file text;
    bp_error error;
    bp_array_fini(lines);
    if (!file || file->changed || source_load(&(source_paths){0}, file->path, 0, &text, &error) < 0)
        return;
    branches_read_outline(lines, coverage_language_of(file->path, NULL), &text, NULL, 0);
    source_file_fini(&text);
}

/* A line inside a statement stands for that statement. */
static uint32_t statement_at(const outline *lines, uint32_t line)
{
    uint32_t statement = outline_at(lines, line).statement;
    return statement != 0 ? statement : line;
}

int test_choice_add_place(test_choice *choice, const char *place, bp_error *error)
{
    char *name = bp_copy_string(NULL, place), *colon = strrchr(name, ':');
    uint32_t first = 0, last = UINT32_MAX;
    if (colon && colon[1] && colon[1 + strspn(colon + 1, "0123456789-")] == '\0') {
        const char *rest = read_number(colon + 1, &first);
        read_number(*rest ? rest + 1 : colon + 1, &last);
        *colon = '\0';
    }
    const coverage_file *file = find_file(choice->result, name);
    int status =
        file
            ? 0
            : bp_fail(error, -ENOENT,
                      "%s is not one of the covered files; give FILE, FILE:LINE or FILE:FIRST-LAST",
                      name);
    outline lines = {0};
    read_outline(&lines, file);
    if (file)
        choose_lines(choice, file, statement_at(&lines, first), last);
    bp_array_fini(&lines);
    bp_free(NULL, name);
    return status;
}

/* ---- Diffs ---- */

typedef struct {
    test_choice *choice;
    const coverage_file *file;
    outline lines;
    uint32_t line; /* the next on the old side */
    uint32_t old_left, new_left;
    bool replaces; /* the line before was removed */
    bool has_hunks;
} diff_reader;

static bool ran_unlabelled(const coverage_file *file, uint32_t line)
{
    for (size_t index = 0; index < file->unlabelled_lines.count; index++)
        if (file->unlabelled_lines.items[index] == line)
            return true;
    return false;
}

/* A file's first line runs when it loads, which may be in the first test that needs it. */
static bool ran_only_beside_loading(const coverage *result, const coverage_file *file,
                                    uint32_t line)
{
    test_choice loaders;
    test_choice_init(&loaders, result);
    choose_lines(&loaders, file, 0, file->lines.items[0].line);
    size_t runs = 0, beside = 0;
    for (size_t index = 0; index < file->labelled_lines.count; index++) {
        labelled_line ran = file->labelled_lines.items[index];
        runs += ran.line == line;
        beside += ran.line == line && loaders.chosen[ran.label];
    }
    test_choice_fini(&loaders);
    return runs > 0 && beside == runs;
}

static void choose_listed(const diff_reader *reader, size_t index)
{
    if (index >= reader->file->lines.count)
        return;
    uint32_t line = reader->file->lines.items[index].line;
    bool whole = ran_unlabelled(reader->file, line) ||
                 ran_only_beside_loading(reader->choice->result, reader->file, line);
    choose_lines(reader->choice, reader->file, whole ? 0 : line, whole ? UINT32_MAX : line);
}

static void choose_change(const diff_reader *reader, bool is_insertion)
{
    if (!reader->file)
        return;
    uint32_t line = statement_at(&reader->lines, reader->line);
    size_t index = coverage_find_line(reader->file, line);
    choose_listed(reader, index);
    if (is_insertion || index == reader->file->lines.count ||
        reader->file->lines.items[index].line != line)
        choose_listed(reader, index - 1);
}

static void start_file(diff_reader *reader, char *name)
{
    const coverage *result = reader->choice->result;
    name[strcspn(name, "\t\r\n")] = '\0';
    reader->file = find_file(result, name);
    if (!reader->file && strchr(name, '/'))
        reader->file = find_file(result, strchr(name, '/') + 1);
    read_outline(&reader->lines, reader->file);
    if (!reader->file && strcmp(name, "/dev/null") != 0)
        message_send(result->on_warning,
                     "%s is not one of the covered files, so no test is known to need it",
                     name + (strncmp(name, "a/", 2) == 0 ? 2 : 0));
}

/* From "LINE,COUNT +LINE,COUNT". A count of 1 may be left out, and with 0 the line is the one
 * before. */
static void start_hunk(diff_reader *reader, const char *text)
{
    uint32_t new_line = 0;
    reader->old_left = reader->new_left = 1;
    text = read_number(text, &reader->line);
    text = *text == ',' ? read_number(text + 1, &reader->old_left) : text;
    text = read_number(text + strspn(text, " +"), &new_line);
    if (*text == ',')
        read_number(text + 1, &reader->new_left);
    reader->line += reader->old_left == 0;
    reader->replaces = false;
    reader->has_hunks = true;
}

static void read_change(diff_reader *reader, char sign)
{
    if (sign == '-' || (sign == '+' && !reader->replaces))
        choose_change(reader, sign == '+');
    reader->replaces = sign == '-' || (sign == '+' && reader->replaces);
    reader->line += sign != '+';
    reader->old_left -= sign != '+' && reader->old_left > 0;
    reader->new_left -= sign != '-' && reader->new_left > 0;
}

static int read_diff(test_choice *choice, FILE *diff, bp_error *error)
{
    diff_reader reader = {.choice = choice};
    char *text = NULL;
    bool is_empty = true;
    for (size_t capacity = 0; getline(&text, &capacity, diff) > 0; is_empty = false) {
        if (text[0] == '\\')
            continue;
        if (reader.old_left > 0 || reader.new_left > 0)
            read_change(&reader, text[0]);
        else if (strncmp(text, "--- ", strlen("--- ")) == 0)
            start_file(&reader, text + strlen("--- "));
        else if (strncmp(text, "@@ -", strlen("@@ -")) == 0)
            start_hunk(&reader, text + strlen("@@ -"));
    }
    free(text);
    bp_array_fini(&reader.lines);
    if (ferror(diff))
        return bp_fail(error, -errno, "cannot read the diff: %s", strerror(errno));
    return is_empty || reader.has_hunks ? 0
                                        : bp_fail(error, -EINVAL,
                                                  "the changes are not a unified diff; give what "
                                                  "'git diff' or 'diff -u' prints");
}

int test_choice_add_diff(test_choice *choice, const char *path, bp_error *error)
{
    FILE *diff = path_is_standard(path) ? stdin : fopen(path, "re");
    if (!diff)
        return bp_fail(error, -errno, "cannot open %s: %s", path, strerror(errno));
    int status = read_diff(choice, diff, error);
    if (diff != stdin)
        fclose(diff);
    return status;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void test_choice_print(const test_choice *choice, bool as_json, FILE *stream)
{
    BP_ARRAY(const char *) names = {0};
    for (uint32_t label = 0; label < choice->result->labels.count; label++)
        if (choice->chosen[label])
            *bp_array_push(&names) = bp_intern_key(&choice->result->labels, label, NULL);
    bp_array_sort(&names, by_name);
    if (as_json) {
        json_writer json = {.stream = stream};
        json_begin_object(&json, NULL);
        json_begin_array(&json, "tests");
        for (size_t index = 0; index < names.count; index++)
            json_put_text(&json, NULL, names.items[index]);
        json_end_array(&json);
        json_end_object(&json);
        fputc('\n', stream);
    }
    for (size_t index = 0; !as_json && index < names.count; index++) {
        display_print(stream, names.items[index]);
        fputc('\n', stream);
    }
    bp_array_fini(&names);
}
