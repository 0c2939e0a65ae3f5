#include "server/support/losses.h"

#include <stdio.h>
#include <sys/param.h>

#include "server/support/units.h"

static uint64_t without(uint64_t whole, uint64_t part)
{
    return whole > part ? whole - part : 0;
}

void losses_add_record(trace_losses *losses, const Bp__Record *record)
{
    const Bp__Losses *told = record->losses;
    if (record->session) /* which a rotated file repeats */
        losses->missed_start_ns = MAX(losses->missed_start_ns, record->session->missed_start_ns);
    if (!told)
        return;
    losses->torn_samples = units_sum(losses->torn_samples, told->torn_samples);
    losses->frame_marks = units_sum(losses->frame_marks, told->frame_marks);
    losses->amounts = units_sum(losses->amounts, told->amounts);
    losses->stopped_ns = units_sum(losses->stopped_ns, told->stopped_ns);
    losses->missed_children = units_sum(losses->missed_children, told->missed_children);
}

Bp__Losses losses_as_message(const trace_losses *losses)
{
    Bp__Losses message = BP__LOSSES__INIT;
    message.torn_samples = losses->torn_samples;
    message.frame_marks = losses->frame_marks;
    message.amounts = losses->amounts;
    message.stopped_ns = losses->stopped_ns;
    message.missed_children = (uint32_t)MIN(losses->missed_children, UINT32_MAX);
    return message;
}

uint64_t losses_of_samples(const loss_facts *facts)
{
    return without(without(facts->lost_events, facts->told.frame_marks), facts->told.amounts);
}

static loss_note *add_note(loss_notes *notes, const char *label, const char *advice)
{
    loss_note *note = &notes->items[notes->count++];
    *note = (loss_note){.label = label, .advice = advice};
    return note;
}

/* `others` are the rest of that kind, or UINT64_MAX if their number is not known. */
static void note_events(loss_notes *notes, uint64_t lost, const char *noun, uint64_t others,
                        const char *advice)
{
    if (lost == 0)
        return;
    loss_note *note = add_note(notes, "Lost", advice);
    note->is_of_events = true;
    uint64_t total = 0;
    units_text share = {""};
    if (!__builtin_add_overflow(lost, others, &total))
        share =
            units_format(" of %s (%s)", units_count(total).text, units_percent(lost, total).text);
    snprintf(note->what, sizeof note->what, "%s%s", units_counted(lost, noun).text, share.text);
}

static void note_provider_events(loss_notes *notes, const loss_facts *facts)
{
    uint64_t torn = facts->told.torn_samples;
    uint64_t unread = without(losses_of_samples(facts), torn);
    note_events(notes, unread, "sample", facts->samples + torn,
                "they came faster than they were read; a longer --interval helps");
    note_events(notes, torn, "sample", facts->samples + unread,
                "their stacks changed while they were read, so very short calls have a little too "
                "few; no option prevents it, and counts are not affected");
    note_events(notes, facts->told.frame_marks, "frame mark", facts->frame_marks,
                "they came faster than they were read; mark larger units of work, or only some");
    note_events(notes, facts->told.amounts, "allocation or await event", UINT64_MAX,
                "they came faster than they were read; record fewer measures at once");
}

static void note_dotnet_events(loss_notes *notes, const loss_facts *facts)
{
    note_events(notes, without(facts->lost_events, facts->lost_names), "event", facts->events,
                "the runtime's buffer was full; a larger --buffersize helps");
    note_events(notes, facts->lost_names, "closing event", UINT64_MAX,
                "the runtime left out the end of its list of modules, as it does in a browser; no "
                "sample is missing, but some modules may have no name");
}

loss_notes losses_describe(const loss_facts *facts)
{
    const trace_losses *told = &facts->told;
    loss_notes notes = {0};
    loss_note *note = NULL;
    if (facts->is_dotnet)
        note_dotnet_events(&notes, facts);
    else
        note_provider_events(&notes, facts);
    if (told->stopped_ns > 0) {
        note = add_note(&notes, "Stopped", "that time has no samples");
        snprintf(note->what, sizeof note->what, "the process was stopped for %s",
                 units_duration(told->stopped_ns).text);
    }
    if (told->missed_start_ns > 0) {
        note = add_note(&notes, "Late start",
                        "it gave up waiting for the collector, so its counts are too low; a longer "
                        "BLOCKPIPE_SUSPEND_LIMIT, such as 60s, helps");
        snprintf(note->what, sizeof note->what, "the program's first %s were missed",
                 units_duration(told->missed_start_ns).text);
    }
    if (told->missed_children > 0) {
        note = add_note(&notes, "Children",
                        "each must be able to reach the collector, or needs {pid} in "
                        "BLOCKPIPE_OUTPUT and the right to write there; -p with --children finds "
                        "one only a moment after its fork");
        snprintf(note->what, sizeof note->what, "%s forked process%s not recorded",
                 units_count(told->missed_children).text,
                 told->missed_children == 1 ? " was" : "es were");
    }
    return notes;
}
