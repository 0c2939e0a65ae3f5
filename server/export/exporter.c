#include "server/export/exporter.h"

int export_check_budget(const work_budget *budget, bp_error *error)
{
    return budget_check(budget, "this export",
                        "narrow it with --from, --until or --thread, or export pprof", error);
}

const char *export_title(const profile *source)
{
    if (source->command && source->command[0])
        return source->command;
    return source->runtime && source->runtime[0] ? source->runtime : "Profile";
}

static bp_buffer *next_caveat(bp_buffer *text)
{
    bp_buffer_put_text(text, text->size > 0 ? "; " : "");
    return text;
}

char *export_caveats(const profile *source)
{
    bp_buffer text = {0};
    if (!source->complete)
        bp_buffer_printf(&text, "cut short: %s",
                         source->cut_reason ? source->cut_reason : "the trace has no end");
    loss_notes notes = losses_describe(&source->losses);
    for (const loss_note *note = notes.items; note < notes.items + notes.count; note++)
        bp_buffer_printf(next_caveat(&text), "%s%s", note->what, note->is_of_events ? " lost" : "");
    if (source->measure != MEASURE_TIME && !source->measures[source->measure].recorded)
        bp_buffer_printf(next_caveat(&text), "there is no record of %s; %s",
                         measure_table[source->measure].title,
                         measure_table[source->measure].advice);
    if (source->measures[source->measure].caveat)
        bp_buffer_put_text(next_caveat(&text), source->measures[source->measure].caveat);
    if (source->covered)
        bp_buffer_put_text(next_caveat(&text), "counts say whether code ran, and not how often");
    return bp_buffer_take_text(&text);
}
