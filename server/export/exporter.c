#include "server/export/exporter.h"

#include "server/support/units.h"

int export_check_budget(const work_budget *budget, bp_error *error)
{
    return budget_check(budget, "this export",
                        "narrow it with --from, --until or --thread, or export pprof", error);
}

static bool has_text(const char *text)
{
    return text && text[0];
}

void export_put_title(bp_buffer *text, const profile *source)
{
    if (has_text(source->command))
        bp_buffer_put_text(text, source->command);
    else
        bp_buffer_put_text(text, has_text(source->runtime) ? source->runtime : "Profile");
}

void export_put_caveats(bp_buffer *text, const profile *source)
{
    if (!source->complete)
        bp_buffer_printf(text, "cut short: %s",
                         source->cut_reason ? source->cut_reason : "the trace has no end");
    if (source->lost_events > 0)
        bp_buffer_printf(text, "%s%s events lost", source->complete ? "" : "; ",
                         units_count(source->lost_events).text);
    if (source->covered)
        bp_buffer_printf(text, "%scounts say whether code ran, and not how often",
                         source->complete && source->lost_events == 0 ? "" : "; ");
}

bool export_has_line_counts(const profile_function *function)
{
    return function->counts == PROFILE_COUNTS_BLOCKS && function->lines.count > 0 &&
           (function->token == 0 || function->source_path);
}
