#include "server/web/notices.h"

#include <ctype.h>
#include <stdarg.h>

__attribute__((format(printf, 2, 3))) static void say(json_writer *json, const char *format, ...)
{
    bp_buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    bp_buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    bp_buffer_put_u8(&text, '.');
    text.bytes[0] = (uint8_t)toupper(text.bytes[0]);
    web_put_clipped(json, NULL, bp_buffer_text(&text));
    bp_buffer_fini(&text);
}

static units_text share_of_samples(const profile *source, uint64_t samples)
{
    return samples < source->time.samples / 1000 ? units_format("under 0.1%%")
                                                 : units_percent(samples, source->time.samples);
}

static void put_of_samples(json_writer *json, const profile *source)
{
    loss_notes notes = losses_describe(&source->losses);
    for (const loss_note *note = notes.items; note < notes.items + notes.count; note++)
        say(json, note->is_of_events ? "lost %s: %s" : "%s: %s", note->what, note->advice);
    if (source->cut_stack_samples > 0)
        say(json, "%s of the samples have a stack whose outermost frames were cut off",
            share_of_samples(source, source->cut_stack_samples).text);
    if (source->unresolved_samples > 0)
        say(json, "%s of the samples have frames without a name, which show as ?",
            share_of_samples(source, source->unresolved_samples).text);
    if (source->measures[source->measure].caveat)
        say(json, "%s", source->measures[source->measure].caveat);
}

static void put_of_counts(json_writer *json, const profile *source)
{
    if (source->counts == PROFILE_COUNTS_NONE)
        return;
    if (source->counts_of_all)
        say(json, "counts are not recorded by thread or task, so this selection shows none");
    else if (source->counts_out_of_range)
        say(json, "no counts were taken in this range; select a wider one");
    else if (source->filter_missed)
        say(json, "there are no counts, since no function matched the recording's filter");
    else if (source->has_range && !source->counts_missing)
        say(json, "the counts cover %s to %s", units_duration(source->counts_from_ns).text,
            units_duration(source->counts_until_ns).text);
    if (source->covered)
        say(json, "the counts say whether code ran, and not how often");
}

void web_put_notices(json_writer *json, const profile *source, const profile *base)
{
    json_begin_array(json, "notices");
    put_of_samples(json, source);
    put_of_counts(json, source);
    if (base && !base->measures[base->measure].recorded &&
        source->measures[source->measure].recorded)
        say(json, "the base has no record of %s", measure_table[base->measure].title);
    if (base)
        say(json, "this covers %s, and the base %s", units_duration(source->duration_ns).text,
            units_duration(base->duration_ns).text);
    if (base && base->has_range && base->counts != PROFILE_COUNTS_NONE && !base->counts_missing)
        say(json, "the base's counts cover %s to %s", units_duration(base->counts_from_ns).text,
            units_duration(base->counts_until_ns).text);
    if (source->forgotten_count > 0)
        say(json,
            "%s functions that were unloaded and ran least are added up as [unloaded]; one that "
            "may have been loaded again is marked ≈. Downloads and comparisons have them all",
            units_count(source->forgotten_count).text);
    if (source->notice)
        say(json, "%s", source->notice);
    json_end_array(json);
}
