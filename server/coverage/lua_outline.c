/* Lua's lines stand alone. Those from `-- luacov: disable` to `-- luacov: enable` are excluded. */
#include "server/coverage/outline.h"

static const char *after(const char *text, const char *word)
{
    text += strspn(text, " \t");
    return strncmp(text, word, strlen(word)) == 0 ? text + strlen(word) : NULL;
}

enum { NO_BRACKET = -1 };

/* The number of `=` between two of `bracket`. */
static int level_at(const char *text, char bracket)
{
    size_t level = *text == bracket ? strspn(text + 1, "=") : 0;
    return *text == bracket && text[1 + level] == bracket ? (int)level : NO_BRACKET;
}

/* Gives the text of the line's short comment, or NULL. `within` is the level of the long string or
 * comment that is open. */
static const char *find_comment(const char *next, int *within)
{
    for (char quote = '\0'; *next; next++) {
        if (*within != NO_BRACKET) {
            if (level_at(next, ']') == *within) {
                next += *within + 1;
                *within = NO_BRACKET;
            }
        } else if (quote) {
            if (*next == quote)
                quote = '\0';
            next += *next == '\\' && next[1];
        } else if (*next == '"' || *next == '\'') {
            quote = *next;
        } else if (strncmp(next, "--", 2) == 0 && level_at(next + 2, '[') == NO_BRACKET) {
            return next + 2;
        } else {
            *within = level_at(next, '[');
        }
    }
    return NULL;
}

static bool is_option(const char *comment, const char *option)
{
    const char *rest = comment ? after(comment, "luacov:") : NULL;
    return rest && (rest = after(rest, option)) && rest[strspn(rest, " \t")] == '\0';
}

void outline_read_lua(outline *lines, const source_file *text, const bool *has_code)
{
    (void)has_code;
    bool excluding = false;
    int within = NO_BRACKET;
    for (size_t index = 0; index < text->lines.count; index++) {
        const char *comment = find_comment(text->lines.items[index], &within);
        excluding = is_option(comment, "disable") || (excluding && !is_option(comment, "enable"));
        lines->items[index + 1].excluded = excluding;
    }
}
