/* Folded stacks: "outer;inner NUMBER", one line for each distinct stack, sorted. The number counts
 * the samples of time, and is the value of any other measure. */
#include <inttypes.h>

#include "base/intern.h"
#include "server/export/labels.h"
#include "server/export/writers.h"
#include "server/support/display.h"

typedef struct {
    const uint32_t *words; /* ranks in the sorted vocabulary, outermost first */
    size_t depth;
    uint64_t number;
} folded_line;

typedef struct {
    char *text;
    size_t size;
    uint32_t label;
} folded_word;

typedef struct {
    export_labels labels;
    BP_ARRAY(folded_word) words; /* sorted */
    uint32_t *word_of_label;
    bp_intern paths;
    BP_ARRAY(folded_line) lines;
} folded_writer;

/* The format has no escapes, so its separators must not occur in a name. */
static char *make_word(const char *name)
{
    bp_buffer text = {0};
    display_put(&text, name);
    for (size_t index = 0; index < text.size; index++)
        if (text.bytes[index] == ';')
            text.bytes[index] = ':';
    return bp_buffer_take_text(&text);
}

static int compare_words(const void *left, const void *right)
{
    return strcmp(((const folded_word *)left)->text, ((const folded_word *)right)->text);
}

static void make_vocabulary(folded_writer *writer)
{
    size_t count = writer->labels.list.count;
    for (uint32_t label = 0; label < count; label++) {
        char *text = make_word(writer->labels.list.items[label].qualified);
        *bp_array_push(&writer->words) = (folded_word){text, strlen(text), label};
    }
    bp_array_sort(&writer->words, compare_words);
    writer->word_of_label = bp_allocate(NULL, (count + 1) * sizeof *writer->word_of_label);
    uint32_t first_equal = 0;
    for (uint32_t rank = 0; rank < count; rank++) {
        if (compare_words(&writer->words.items[rank], &writer->words.items[first_equal]) != 0)
            first_equal = rank;
        writer->word_of_label[writer->words.items[rank].label] = first_equal;
    }
}

static void add_up_stacks(folded_writer *writer, const profile *source)
{
    profile_indexes path = {0};
    for (size_t index = 0; index < source->stacks.count; index++) {
        const profile_stack *stack = &source->stacks.items[index];
        if (stack->samples == 0)
            continue;
        export_labels_of_stack(&writer->labels, stack, &path);
        for (size_t level = 0; level < path.count; level++)
            path.items[level] = writer->word_of_label[path.items[level]];
        uint32_t line =
            bp_intern_add(&writer->paths, path.items, path.count * sizeof *path.items, NULL);
        if (line == writer->lines.count)
            bp_array_push(&writer->lines)->depth = path.count;
        writer->lines.items[line].number +=
            source->measure == MEASURE_TIME ? stack->samples : stack->value;
    }
    for (uint32_t line = 0; line < writer->lines.count; line++)
        writer->lines.items[line].words = bp_intern_key(&writer->paths, line, NULL);
    bp_array_fini(&path);
}

static int compare_lines(const void *left_line, const void *right_line)
{
    const folded_line *left = left_line;
    const folded_line *right = right_line;
    for (size_t level = 0; level < left->depth && level < right->depth; level++)
        if (left->words[level] != right->words[level])
            return BP_COMPARE(left->words[level], right->words[level]);
    return BP_COMPARE(left->depth, right->depth);
}

static void write_line(const folded_writer *writer, const folded_line *line, FILE *stream)
{
    for (size_t level = 0; level < line->depth; level++) {
        if (level > 0)
            putc_unlocked(';', stream);
        fputs_unlocked(writer->words.items[line->words[level]].text, stream);
    }
    fprintf(stream, " %" PRIu64 "\n", line->number);
}

static int check_size(const folded_writer *writer, bp_error *error)
{
    work_budget budget = budget_for_input(writer->labels.source->input_bytes);
    for (size_t index = 0; index < writer->lines.count; index++) {
        const folded_line *line = &writer->lines.items[index];
        for (size_t level = 0; level < line->depth; level++)
            budget_spend(&budget, writer->words.items[line->words[level]].size + 1);
    }
    return export_check_budget(&budget, error);
}

int export_folded(const export_request *request, FILE *stream, bp_error *error)
{
    folded_writer writer = {0};
    export_labels_init(&writer.labels, request->profile);
    make_vocabulary(&writer);
    add_up_stacks(&writer, request->profile);
    bp_array_sort(&writer.lines, compare_lines);
    int result = check_size(&writer, error);
    for (size_t index = 0; result == 0 && index < writer.lines.count; index++)
        write_line(&writer, &writer.lines.items[index], stream);

    for (size_t index = 0; index < writer.words.count; index++)
        bp_free(NULL, writer.words.items[index].text);
    bp_array_fini(&writer.words);
    bp_array_fini(&writer.lines);
    bp_intern_fini(&writer.paths);
    bp_free(NULL, writer.word_of_label);
    export_labels_fini(&writer.labels);
    return result;
}
