/* Python's statements, exclusions and branches, so that the totals are those of coverage.py. */
#include <ctype.h>

#include "server/coverage/outline.h"
#include "server/coverage/python_scan.h"

#define NONE UINT32_MAX

typedef enum {
    WORD_OTHER,
    WORD_DECORATOR,
    WORD_DEFINITION,
    WORD_IF,
    WORD_LOOP,
    WORD_CASE,
    WORD_TRY,
    WORD_ELIF, /* these continue the statement before them */
    WORD_ELSE,
    WORD_EXCEPT,
    WORD_FINALLY
} keyword;

/* A logical line in the tree that indentation makes. They refer to each other by index. */
typedef struct {
    keyword word;
    uint32_t parent;
    uint32_t end; /* after its last descendant */
    uint32_t
        start; /* the first clause of its statement, or the first decorator of its definition */
    bool has_code;
} node;

typedef struct {
    outline *lines;
    const source_file *text;
    logical_lines logical;
    node *nodes;
} python_tree;

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* What follows the word, if the text starts with it. */
static const char *after_word(const char *text, const char *word)
{
    size_t size = strlen(word);
    bool matches = strncmp(text, word, size) == 0 && !isalnum((unsigned char)text[size]) &&
                   text[size] != '_' && !(text[size] & 0x80);
    return matches ? skip_spaces(text + size) : NULL;
}

static keyword keyword_of(const python_tree *tree, uint32_t index)
{
    static const struct {
        const char *text;
        keyword word;
    } words[] = {{"def", WORD_DEFINITION}, {"class", WORD_DEFINITION}, {"if", WORD_IF},
                 {"for", WORD_LOOP},       {"while", WORD_LOOP},       {"try", WORD_TRY},
                 {"elif", WORD_ELIF},      {"else", WORD_ELSE},        {"except", WORD_EXCEPT},
                 {"finally", WORD_FINALLY}};
    const char *text = tree->logical.items[index].text;
    uint32_t parent = tree->nodes[index].parent;
    if (parent != NONE && after_word(tree->logical.items[parent].text, "match"))
        return WORD_CASE;
    if (*text == 'a' && after_word(text, "async"))
        text = after_word(text, "async");
    for (size_t word = 0; word < BP_COUNT_OF(words); word++)
        if (*text == words[word].text[0] && after_word(text, words[word].text))
            return words[word].word;
    return *text == '@' ? WORD_DECORATOR : WORD_OTHER;
}

static void build_tree(python_tree *tree, const bool *has_code)
{
    const logical_line *logical = tree->logical.items;
    uint32_t count = (uint32_t)tree->logical.count;
    tree->nodes = bp_allocate(NULL, (count + 1) * sizeof(node));
    for (uint32_t index = 0; index < count; index++) {
        node *item = &tree->nodes[index];
        uint32_t above = index - 1, before = NONE;
        for (; above != NONE && logical[above].indent >= logical[index].indent;
             above = tree->nodes[above].parent)
            tree->nodes[before = above].end = index;
        *item = (node){.parent = above, .end = count, .start = index};
        item->word = keyword_of(tree, index);
        if (before != NONE &&
            (item->word >= WORD_ELIF || tree->nodes[before].word == WORD_DECORATOR))
            item->start = tree->nodes[before].start;
        bool is_docstring = logical[index].is_string && before == NONE &&
                            (above == NONE || tree->nodes[above].word == WORD_DEFINITION);
        for (uint32_t line = logical[index].first; line <= logical[index].last; line++) {
            tree->lines->items[line].statement = is_docstring ? 0 : logical[index].first;
            item->has_code |= has_code[line] && !is_docstring;
        }
    }
}

/* ---- Exclusions ---- */

static const char *after_either(const char *text, const char *lower, const char *upper)
{
    size_t size = strlen(lower);
    return text && (strncmp(text, lower, size) == 0 || strncmp(text, upper, size) == 0)
               ? skip_spaces(text + size)
               : NULL;
}

static bool has_pragma(const char *line, const char *lower, const char *upper)
{
    for (const char *comment = line; (comment = strchr(comment, '#')); comment++) {
        const char *rest = after_either(skip_spaces(comment + 1), "pragma", "PRAGMA");
        if (rest && after_either(after_either(skip_spaces(rest + (*rest == ':')), "no", "NO"),
                                 lower, upper))
            return true;
    }
    return false;
}

static const char *trim_end(const char *start, const char *end)
{
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    return end;
}

static bool ends_signature(const char *start, const char *end)
{
    start = skip_spaces(start);
    end = trim_end(start, end);
    return end > start && end[-1] == ':' &&
           (*start == ')' || after_word(start, "def") ||
            strncmp(start, "async def ", strlen("async def ")) == 0);
}

/* `...` alone, or as the whole body of a function, whose definition is then left out with it. */
static void exclude_stub(python_tree *tree, uint32_t number)
{
    const char *const *lines = tree->text->lines.items;
    for (const char *dots = lines[number - 1]; (dots = strchr(dots, '.')); dots++) {
        if (dots[1] != '.' || dots[2] != '.')
            continue;
        const char *line = skip_spaces(lines[number - 1]);
        const char *rest = skip_spaces(dots + strlen("..."));
        if ((*rest && *rest != '#') || (dots > line && !ends_signature(line, dots)))
            continue;
        tree->lines->items[number].excluded = true;
        uint32_t above = number - 1;
        while (above > 0 && !*skip_spaces(lines[above - 1]))
            above--;
        if (dots == line && above > 0 &&
            ends_signature(lines[above - 1], strchr(lines[above - 1], '\0')))
            tree->lines->items[above].excluded = true;
    }
}

static bool is_for_type_checkers(const char *line)
{
    return strchr(line, 'K') &&
           (strstr(line, "if TYPE_CHECKING:") || strstr(line, "if typing.TYPE_CHECKING:"));
}

static void mark_lines(python_tree *tree)
{
    for (uint32_t number = 1; number <= tree->text->lines.count; number++) {
        const char *line = tree->text->lines.items[number - 1];
        outline_line *marks = &tree->lines->items[number];
        marks->fork = FORK_NONE;
        const char *comment = strchr(line, '#');
        marks->excluded =
            (comment && has_pragma(comment, "cover", "COVER")) || is_for_type_checkers(line);
        if (comment && has_pragma(comment, "branch", "BRANCH"))
            tree->lines->items[marks->statement].may_go_one_way = true;
        exclude_stub(tree, number);
    }
}

/* A mark holds for its whole statement, with the suite, and a definition's decorators. */
static void spread_exclusions(python_tree *tree)
{
    const logical_line *logical = tree->logical.items;
    for (uint32_t index = 0; index < tree->logical.count; index++) {
        bool marked = false;
        for (uint32_t line = logical[index].first; line <= logical[index].last; line++)
            marked |= tree->lines->items[line].excluded;
        if (!marked)
            continue;
        uint32_t last = index;
        while (tree->nodes[last].word == WORD_DECORATOR && last + 1 < tree->logical.count)
            last++;
        uint32_t first =
            tree->nodes[last].word == WORD_DEFINITION ? tree->nodes[last].start : index;
        index = tree->nodes[last].end - 1;
        for (uint32_t line = logical[first].first; line <= logical[index].last; line++)
            tree->lines->items[line].excluded = true;
    }
}

/* ---- Where control goes ---- */

static uint32_t next_sibling(const python_tree *tree, uint32_t index)
{
    uint32_t next = tree->nodes[index].end;
    return next < tree->logical.count && tree->nodes[next].parent == tree->nodes[index].parent
               ? next
               : NONE;
}

/* The next clause of its statement, or NONE. */
static uint32_t next_clause(const python_tree *tree, uint32_t index)
{
    uint32_t next = next_sibling(tree, index);
    return next != NONE && tree->nodes[next].word >= WORD_ELIF ? next : NONE;
}

/* The first line with code from the node `first` up to `end`, or 0. */
static uint32_t first_code(const python_tree *tree, uint32_t first, uint32_t end)
{
    for (; first < end; first++)
        if (tree->nodes[first].has_code)
            return tree->logical.items[first].first;
    return 0;
}

/* The clause that runs after this one of a `try` has run to its end, or 0. */
static uint32_t rest_of_try(const python_tree *tree, uint32_t index)
{
    bool is_body = tree->nodes[index].word == WORD_TRY;
    uint32_t line = 0;
    while (line == 0 && (index = next_clause(tree, index)) != NONE)
        if (tree->nodes[index].word == WORD_FINALLY ||
            (is_body && tree->nodes[index].word == WORD_ELSE))
            line = first_code(tree, index, tree->nodes[index].end);
    return line;
}

/* Where control goes after the whole statement that this clause is part of. */
static int64_t after_statement(const python_tree *tree, uint32_t index)
{
    for (;;) {
        while (next_clause(tree, index) != NONE)
            index = next_clause(tree, index);
        uint32_t parent = tree->nodes[index].parent;
        uint32_t end = parent == NONE ? (uint32_t)tree->logical.count : tree->nodes[parent].end;
        uint32_t line = tree->nodes[index].word == WORD_CASE
                            ? 0
                            : first_code(tree, tree->nodes[index].end, end);
        if (line != 0)
            return line;
        if (parent == NONE)
            return -1;
        if (tree->nodes[parent].word == WORD_DEFINITION)
            return -(int64_t)tree->logical.items[tree->nodes[parent].start].first;
        if (tree->nodes[parent].word == WORD_LOOP)
            return tree->logical.items[parent].first;
        if ((line = rest_of_try(tree, parent)) != 0)
            return line;
        index = parent;
    }
}

static void describe_fork(python_tree *tree, uint32_t index)
{
    const node *item = &tree->nodes[index];
    outline_line *line = &tree->lines->items[tree->logical.items[index].first];
    line->fork = tree->logical.items[index].opens_suite ? FORK_INTO_BODY : FORK_INLINE;
    line->body_end = tree->logical.items[item->end - 1].last;
    line->body = first_code(tree, index + 1, item->end);
    uint32_t other = item->word == WORD_CASE ? next_sibling(tree, index) : next_clause(tree, index);
    line->otherwise = other == NONE ? 0 : first_code(tree, other, tree->nodes[other].end);
    if (line->otherwise == 0)
        line->otherwise = after_statement(tree, index);
    if (line->fork == FORK_INTO_BODY && line->body == 0)
        line->fork = FORK_NONE;
}

void outline_read_python(outline *lines, const source_file *text, const bool *has_code)
{
    python_tree tree = {.lines = lines, .text = text};
    python_scan(&tree.logical, text);
    for (size_t line = 0; line < lines->count; line++)
        lines->items[line].statement = 0;
    build_tree(&tree, has_code);
    mark_lines(&tree);
    spread_exclusions(&tree);
    for (uint32_t index = 0; index < tree.logical.count; index++) {
        keyword word = tree.nodes[index].word;
        if (word == WORD_IF || word == WORD_ELIF || word == WORD_LOOP || word == WORD_CASE)
            describe_fork(&tree, index);
    }
    bp_free(NULL, tree.nodes);
    bp_array_fini(&tree.logical);
}
