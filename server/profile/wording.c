#include "server/profile/wording.h"

#include <errno.h>
#include <inttypes.h>

#include "server/support/spelling.h"

void profile_put_counts_extent(bp_buffer *text, const profile *source)
{
    if (source->counts == PROFILE_COUNTS_NONE || source->counts_missing)
        return;
    if (source->has_range)
        bp_buffer_printf(text, "counts cover the time from %s to %s, which is whole snapshots%s",
                         units_duration(source->counts_from_ns).text,
                         units_duration(source->counts_until_ns).text,
                         source->counts_of_all ? "; " : "");
    if (source->counts_of_all)
        bp_buffer_put_text(text, "counts are not recorded by thread or task, so they are of all");
}

void profile_put_identity(json_writer *json, const profile_module *module,
                          const profile_function *function)
{
    json_put_text(json, "module", module->name);
    json_put_text(json, "name", function->name);
    json_put_measured(json, "line", function->line != 0, function->line);
    json_put_measured(json, "token", function->token != 0, function->token);
}

void profile_put_value(json_writer *json, const char *prefix, measure_id measure, bool measured,
                       uint64_t value)
{
    char key[64];
    stpcpy(stpcpy(stpcpy(key, prefix), "_"), measure_table[measure].json_key);
    json_put_measured(json, key, measured, value);
}

const char *profile_file_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && name[-1] != '/' && name[-1] != '\\')
        name--;
    return name;
}

void profile_put_place(bp_buffer *text, const profile_module *module,
                       const profile_function *function, uint32_t line)
{
    if (function->kind == PROFILE_FUNCTION_UNRESOLVED)
        return;
    bp_buffer_put_text(text, function->source_path ? profile_file_name(function->source_path)
                                                   : module->name);
    if (line != 0)
        bp_buffer_printf(text, ":%" PRIu32, line);
}

int profile_refuse_name(const profile *source, const char *wanted, const char *name,
                        bp_error *error)
{
    spelling search = {.typed = name};
    for (size_t index = 0; index < source->functions.count; index++) {
        spelling_consider(&search, profile_function_shown_name(&source->functions.items[index]));
        spelling_consider(&search, source->functions.items[index].name);
    }
    if (search.best)
        return bp_fail(error, -ENOENT, "no %s matches '%s'; did you mean '%s'?", wanted, name,
                       search.best);
    return bp_fail(error, -ENOENT, "no %s matches '%s'; 'blockpipe report' lists the functions",
                   wanted, name);
}
