#include "server/profile/wording.h"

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
