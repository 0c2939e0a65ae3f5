#include "server/coverage/languages.h"

const coverage_language coverage_languages[LANGUAGE_COUNT] = {
    {"Python", ".py", "blockpipe-python", "__init__.py", outline_read_python},
    {"Lua", ".lua", "blockpipe-lua", NULL, outline_read_lua},
};

const coverage_language *coverage_language_of(const char *path, const char *runtime)
{
    const char *extension = strrchr(path, '.');
    const coverage_language *end = coverage_languages + LANGUAGE_COUNT, *by_runtime = NULL;
    for (const coverage_language *language = coverage_languages; language < end; language++) {
        if (extension && strcmp(extension, language->extension) == 0)
            return language;
        if (runtime && strncmp(runtime, language->name, strlen(language->name)) == 0)
            by_runtime = language;
    }
    return by_runtime;
}

void coverage_read_outline(outline *lines, const coverage_language *language,
                           const source_file *text, const bool *has_code)
{
    *lines = (outline){0};
    if (!language || !text->path)
        return;
    bp_array_fill_to(lines, text->lines.count + 1);
    for (uint32_t line = 0; line < lines->count; line++)
        lines->items[line].statement = line;
    language->read_outline(lines, text, has_code);
}
