#include "server/profile/store/facts.h"

#include <inttypes.h>

#include "base/text.h"
#include "schema/nettrace_writer.h"
#include "server/profile/store/descriptions.h"
#include "server/support/format.h"

#define ODD_COUNTS_NOTICE                                                                          \
    "some counts are of a kind that this Blockpipe does not know, and are left out; upgrade to "   \
    "see them"

void facts_fini(trace_facts *facts)
{
    bp_free(NULL, facts->notice);
    bp_free(NULL, facts->filters);
    bp_free(NULL, facts->cut_reason);
    bp_free(NULL, facts->damage);
}

/* An empty text changes nothing. */
static void replace_text(char **kept, const char *text)
{
    if (!text[0])
        return;
    bp_free(NULL, *kept);
    *kept = catalog_text(text, strlen(text));
}

void facts_on_process_info(traced_process *process, const bp_reader_event *event)
{
    bp_cursor payload = event->payload;
    process->is_ours |= event->thread == BP_WRITER_OWN_THREAD;
    if (process->command)
        return;
    bp_buffer command = {0};
    bp_utf16_read(&payload, &command);
    process->command = catalog_text(command.bytes, command.size);
    bp_buffer_fini(&command);
}

void facts_on_session(trace_facts *facts, traced_process *process, const Bp__Session *session)
{
    char *runtime = format_text("%s%s%s", session->runtime_name,
                                session->runtime_version[0] ? " " : "", session->runtime_version);
    replace_text(&process->runtime, runtime);
    bp_free(NULL, runtime);
    replace_text(&facts->notice, session->notice);
    profile_counts counts = profile_counts_from_wire(session->counts);
    process->is_ours |= !session->beside_dotnet;
    process->covered = session->covered;
    process->has_odd_counts |= (int)counts != (int)session->counts;
    facts->counts = counts > facts->counts ? counts : facts->counts;
    facts->interval_ns = session->interval_ns ? session->interval_ns : facts->interval_ns;
    facts->cpu_clock = session->clock == BP__CLOCK__CLOCK_CPU;
    bp_buffer filters = {0};
    for (size_t index = 0; index < session->n_filters; index++)
        bp_buffer_printf(&filters, "%s\n", session->filters[index]);
    replace_text(&facts->filters, bp_buffer_text(&filters));
    bp_buffer_fini(&filters);
    facts->filtered |= session->n_filters > 0;
    facts->sampled |= session->interval_ns > 0;
}

void facts_on_end(trace_facts *facts, const Bp__End *end)
{
    replace_text(&facts->cut_reason, end->cut_reason);
}

/* ---- Selecting ---- */

static char *copy_or_null(const char *text)
{
    return text ? bp_copy_string(NULL, text) : NULL;
}

static char *cut_reason_of(const trace_facts *facts, const bp_reader_progress *progress)
{
    const char *known = facts->damage ? facts->damage : facts->cut_reason;
    if (known || progress->ended)
        return copy_or_null(known);
    if (progress->bytes > progress->whole_bytes)
        return format_text("it ends inside the block at byte offset %" PRIu64,
                           progress->whole_bytes);
    return format_text("it has no end marker at byte offset %" PRIu64, progress->bytes);
}

/* The first of the selected processes that says what it is stands for them. */
static void add_processes(const trace_facts *facts, const process_table *table,
                          const query_scope *scope, profile *result)
{
    const traced_process *first = NULL;
    const char *notice = facts->notice;
    for (size_t index = 0; index < table->processes.count; index++) {
        const traced_process *process = table->processes.items[index];
        if (scope->process_count > 0 && !scope->processes.items[index])
            continue;
        if (!first ||
            (!first->command && !first->runtime && (process->command || process->runtime)))
            first = process;
        if (process->command && scope->process_count > 0)
            *bp_array_push(&result->processes) =
                (profile_process){process->pid, bp_copy_string(NULL, process->command)};
        result->covered |= process->covered;
        notice = process->has_odd_counts ? ODD_COUNTS_NOTICE : notice;
    }
    const char *runtime = first && first->runtime   ? first->runtime
                          : facts->machine_wide     ? "machine-wide"
                          : first && first->is_ours ? "Blockpipe provider"
                                                    : ".NET";
    result->runtime = bp_copy_string(NULL, runtime);
    result->command = bp_copy_string(NULL, first && first->command ? first->command : "");
    result->notice = copy_or_null(notice);
    result->filters = copy_or_null(facts->filters);
    result->losses.is_dotnet = !first || !first->is_ours;
    if (first && scope->process_count == 1)
        result->pid = first->pid;
}

void facts_select(const trace_facts *facts, const bp_event_stream *stream,
                  const process_table *table, const query_scope *scope, profile *result)
{
    const bp_reader_header *header = bp_event_stream_header(stream);
    bp_reader_progress progress = bp_event_stream_progress(stream);
    uint64_t end_ns = scope->until_ns < facts->end_ns ? scope->until_ns : facts->end_ns;
    result->pid = header->pid;
    add_processes(facts, table, scope, result);
    result->start_unix_ns = header->start_unix_ns + scope->from_ns;
    result->skipped_ns = scope->from_ns;
    result->duration_ns = end_ns > scope->from_ns ? end_ns - scope->from_ns : 0;
    result->interval_ns = facts->interval_ns ? facts->interval_ns : header->interval_ns;
    result->counts = facts->counts;
    result->cpu_clock = facts->cpu_clock;
    result->sampled = facts->sampled;
    result->has_heap = facts->has_heap;
    result->pauses_recorded = facts->has_pauses;
    result->cut_reason = cut_reason_of(facts, &progress);
    result->complete = !result->cut_reason;
    result->event_count = progress.events;
    result->lost_events = progress.lost_events;
    result->losses.told = facts->losses;
    result->losses.events = progress.events;
    result->losses.lost_events = progress.lost_events;
    if (facts->in_rundown)
        result->losses.lost_names = progress.lost_events - facts->lost_before_rundown;
}
