#include "server/coverage/python_scan.h"

#include <ctype.h>

enum { MOST_NESTING = 256, TAB_COLUMNS = 8 };

/* What is open: a bracket, or a string. A field of an f-string is a bracket inside its string. */
typedef struct {
    char quote; /* 0 for a bracket */
    bool is_triple;
    bool has_fields;
    bool is_field;
    bool in_format; /* past a field's colon, where quotes and # are text */
} nesting;

typedef struct {
    nesting open[MOST_NESTING];
    size_t depth;
    logical_line line;
    bool is_joined; /* by a backslash, to the next physical line */
} scanner;

static void open_nesting(scanner *scan, nesting opened)
{
    if (scan->depth < MOST_NESTING)
        scan->open[scan->depth++] = opened;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\f';
}

static bool is_word(char character)
{
    return isalnum((unsigned char)character) || character == '_' || (character & 0x80);
}

/* These three take one step, and give where the next begins. */
static const char *step_in_string(scanner *scan, const char *at)
{
    const nesting *string = &scan->open[scan->depth - 1];
    at += strcspn(at, "\\'\"{");
    if (*at == '\\')
        return at + (at[1] && (at[1] != '{' || !string->has_fields) ? 2 : 1);
    if (*at == '{' && string->has_fields) {
        if (at[1] == '{')
            return at + 2;
        open_nesting(scan, (nesting){.is_field = true});
    } else if (*at == string->quote && (!string->is_triple || (at[1] == *at && at[2] == *at))) {
        scan->depth--;
        return at + (string->is_triple ? 3 : 1);
    }
    return *at ? at + 1 : at;
}

static const char *step_in_format(scanner *scan, const char *at)
{
    if (*at == '{')
        open_nesting(scan, (nesting){.is_field = true});
    else if (*at == '}')
        scan->depth--;
    return at + 1;
}

/* Passes the words, operators and blanks before the next mark. A string keeps its prefix. */
static const char *pass_plain_code(scanner *scan, const char *at)
{
    static const bool is_mark[256] = {
        [0] = 1,   ['"'] = 1, ['\''] = 1, ['#'] = 1, [':'] = 1, ['\\'] = 1,
        ['('] = 1, [')'] = 1, ['['] = 1,  [']'] = 1, ['{'] = 1, ['}'] = 1};
    const char *end = at;
    while (!is_mark[(unsigned char)*end])
        end++;
    for (bool is_quote = *end == '"' || *end == '\''; is_quote && end > at && is_word(end[-1]);)
        end--;
    const char *last = end;
    while (last > at && is_blank(last[-1]))
        last--;
    if (last > at)
        scan->line.is_string = scan->line.opens_suite = false;
    return end;
}

static const char *step_in_code(scanner *scan, const char *at)
{
    at = pass_plain_code(scan, at);
    scan->is_joined = at[0] == '\\' && !at[1];
    const char *end = at;
    while (is_word(*end))
        end++;
    size_t prefix = (size_t)(end - at);
    if ((*end == '"' || *end == '\'') && prefix <= 2 && strspn(at, "rRbBuUfFtT") == prefix) {
        nesting string = {*end, .is_triple = end[1] == *end && end[2] == *end,
                          .has_fields = strspn(at, "rRbBuU") < prefix};
        open_nesting(scan, string);
        scan->line.is_string &= strspn(at, "rRuU") == prefix;
        scan->line.opens_suite = false;
        return end + (string.is_triple ? 3 : 1);
    }
    if (!*at || *at == '#')
        return at + strlen(at);
    if (*at == '\\')
        return at + 1;
    scan->line.is_string &= *at == '(' || *at == ')';
    scan->line.opens_suite = *at == ':';
    if (*at == '(' || *at == '[' || *at == '{')
        open_nesting(scan, (nesting){0});
    else if ((*at == ')' || *at == ']' || *at == '}') && scan->depth > 0)
        scan->depth--;
    else if (*at == ':' && scan->depth > 0)
        scan->open[scan->depth - 1].in_format = scan->open[scan->depth - 1].is_field;
    return prefix > 0 ? end : at + 1;
}

/* Tells whether the logical line goes on after this physical one. */
static bool scan_line(scanner *scan, const char *at)
{
    static const nesting outermost;
    scan->is_joined = false;
    while (*at) {
        const nesting *inner = scan->depth > 0 ? &scan->open[scan->depth - 1] : &outermost;
        at = inner->quote       ? step_in_string(scan, at)
             : inner->in_format ? step_in_format(scan, at)
                                : step_in_code(scan, at);
    }
    return scan->is_joined || scan->depth > 0;
}

static uint32_t indent_of(const char **text)
{
    const char *at = *text;
    while (*at == ' ')
        at++;
    uint32_t columns = (uint32_t)(at - *text);
    for (; is_blank(*at); at++)
        columns = *at == ' '    ? columns + 1
                  : *at == '\f' ? 0
                                : (columns / TAB_COLUMNS + 1) * TAB_COLUMNS;
    *text = at;
    return columns;
}

void python_scan(logical_lines *found, const source_file *text)
{
    scanner scan = {0};
    bool goes_on = false;
    for (uint32_t number = 1; number <= text->lines.count; number++) {
        const char *at = text->lines.items[number - 1];
        if (!goes_on) {
            uint32_t indent = indent_of(&at);
            if (!*at || *at == '#')
                continue;
            scan.line =
                (logical_line){.first = number, .indent = indent, .text = at, .is_string = true};
        }
        goes_on = scan_line(&scan, at);
        scan.line.last = number;
        if (!goes_on)
            *bp_array_push(found) = scan.line;
    }
}
