/* Lua's lines stand alone. Those from `-- luacov: disable` to `-- luacov: enable` are excluded. */
#include "server/coverage/outline.h"

static const char *after(const char *text, const char *word)
{
    text += strspn(text, " \t");
    return strncmp(text, word, strlen(word)) == 0 ? text + strlen(word) : NULL;
}

static bool has_option(const char *line, const char *option)
{
    for (const char *comment = line; (comment = strstr(comment, "--")); comment++) {
        const char *rest = after(comment + 2, "luacov:");
        if (rest && (rest = after(rest, option)) && rest[strspn(rest, " \t")] == '\0')
            return true;
    }
    return false;
}

void outline_read_lua(outline *lines, const source_file *text, const bool *has_code)
{
    (void)has_code;
    bool excluding = false;
    for (size_t index = 0; index < text->lines.count; index++) {
        const char *line = text->lines.items[index];
        excluding = has_option(line, "disable") || (excluding && !has_option(line, "enable"));
        lines->items[index + 1].excluded = excluding;
    }
}
