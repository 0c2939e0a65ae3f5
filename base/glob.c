#include "base/glob.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* The provider must not allocate for this, so longer texts are judged by their start. */
enum { MAX_TEXT_BYTES = 4096 };

static const char *without_leading_dots(const char *glob)
{
    for (size_t dots; (dots = strspn(glob, ".")) > 0 && dots <= 2 && glob[dots] == '/';)
        glob += dots + 1;
    return glob;
}

static bool matches_from_a_folder(const char *glob, const char *path)
{
    for (const char *slash; !bp_glob_matches(glob, path); path = slash + 1)
        if (!(slash = strchr(path, '/')))
            return false;
    return true;
}

bool bp_glob_selects_path(const char *glob, const char *path)
{
    if (bp_glob_matches(glob, path))
        return true;
    const char *last_slash = strrchr(glob, '/');
    if (!last_slash) {
        const char *file_name = strrchr(path, '/');
        return file_name && bp_glob_matches(glob, file_name + 1);
    }
    if (*glob == '/' && last_slash[1])
        return false;
    char whole[MAX_TEXT_BYTES + 2];
    snprintf(whole, sizeof whole, "%s%s", without_leading_dots(glob), last_slash[1] ? "" : "*");
    return *glob == '/' ? bp_glob_matches(whole, path) : matches_from_a_folder(whole, path);
}

static bool may_start(const char *glob, const char *text)
{
    return *glob == '*' || *glob == '?' || *glob == *text;
}

/* `prefix` is a module's name, or NULL. */
static bool matches_name(const char *glob, const char *prefix, const char *name)
{
    if (!name || (prefix && *prefix && !may_start(glob, prefix)))
        return false;
    if (!prefix && bp_glob_matches(glob, name))
        return true;
    if (!prefix && !strchr(name, '('))
        return false;
    char text[MAX_TEXT_BYTES + 1];
    snprintf(text, sizeof text, "%s%s%s", prefix ? prefix : "", prefix ? "!" : "", name);
    if (bp_glob_matches(glob, text))
        return true;
    char *signature = strchr(text + (prefix ? strnlen(prefix, MAX_TEXT_BYTES) : 0), '(');
    if (signature)
        *signature = 0;
    return signature && bp_glob_matches(glob, text);
}

static bool selects_name(const char *glob, const char *prefix, const bp_glob_function *function)
{
    return matches_name(glob, prefix, function->name) ||
           matches_name(glob, prefix, function->short_name);
}

static bool selects_place(const char *glob, const bp_glob_function *function)
{
    return (function->module_name && bp_glob_matches(glob, function->module_name)) ||
           (function->module_path && bp_glob_selects_path(glob, function->module_path)) ||
           (function->source_path && bp_glob_selects_path(glob, function->source_path));
}

static bool selects_both(const char *glob, const bp_glob_function *function)
{
    const char *mark = strchr(glob, '!');
    if (!mark || !selects_name(mark + 1, NULL, function))
        return false;
    char place[MAX_TEXT_BYTES + 1];
    snprintf(place, sizeof place, "%.*s", (int)(mark - glob), glob);
    return selects_place(place, function);
}

bool bp_glob_selects_function(const char *glob, const bp_glob_function *function)
{
    return selects_name(glob, NULL, function) || selects_place(glob, function) ||
           selects_both(glob, function) ||
           (function->module_name && selects_name(glob, function->module_name, function));
}
