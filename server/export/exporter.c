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

static bp_buffer *next_caveat(bp_buffer *text, size_t start)
{
    bp_buffer_put_text(text, text->size > start ? "; " : "");
    return text;
}

void export_put_caveats(bp_buffer *text, const profile *source)
{
    size_t start = text->size;
    if (!source->complete)
        bp_buffer_printf(text, "cut short: %s",
                         source->cut_reason ? source->cut_reason : "the trace has no end");
    loss_notes notes = losses_describe(&source->losses);
    for (const loss_note *note = notes.items; note < notes.items + notes.count; note++)
        bp_buffer_printf(next_caveat(text, start), "%s%s", note->what,
                         note->is_of_events ? " lost" : "");
    if (source->measure != MEASURE_TIME && !source->measures[source->measure].recorded)
        bp_buffer_printf(next_caveat(text, start), "there is no record of %s; %s",
                         measure_table[source->measure].title,
                         measure_table[source->measure].advice);
    if (source->measures[source->measure].caveat)
        bp_buffer_put_text(next_caveat(text, start), source->measures[source->measure].caveat);
    if (source->covered)
        bp_buffer_put_text(next_caveat(text, start),
                           "counts say whether code ran, and not how often");
}
