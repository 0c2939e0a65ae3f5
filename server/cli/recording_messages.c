#include "server/cli/recording_messages.h"

#include <inttypes.h>
#include <termios.h>
#include <unistd.h>

#include "server/cli/messages.h"
#include "server/support/units.h"

#define FIRST_PLAIN_LINE_NS (2 * NS_PER_SECOND)
#define LONGEST_GAP_NS (60 * NS_PER_SECOND)

void cli_tell_start(const live_recorder_options *options, const live_identity *process)
{
    units_text hint = {""};
    if (options->duration_ns != 0)
        hint = units_format(" for %s", units_duration(options->duration_ns).text);
    else if (!options->choice.command)
        hint = units_format("; press %sCtrl+C to stop", isatty(STDIN_FILENO) ? "Enter or " : "");
    cli_note("Recording process %" PRIu64 " (%s)%s", process->pid, process->runtime, hint.text);
    if (process->is_dotnet && options->session.interval_ns != 0 &&
        options->session.interval_ns != NS_PER_MS)
        cli_warn(".NET always samples every millisecond, so --interval has no effect");
    if (!process->is_dotnet && options->session.interval_ns >= NS_PER_SECOND)
        cli_warn("samples are %s apart; for milliseconds write a unit, as in --interval 5ms",
                 units_duration(options->session.interval_ns).text);
    if (process->is_dotnet && !process->has_companion && options->session.filter_count > 0)
        cli_warn(".NET cannot choose what it counts, so --filter has no effect");
}

/* As an editor or a prompt does, whose screen a line from us would spoil. */
static bool someone_reads_single_keys(void)
{
    struct termios modes;
    return tcgetattr(STDERR_FILENO, &modes) == 0 && !(modes.c_lflag & ICANON);
}

/* Plain lines come at 2, 4, 8 ... seconds, and then once a minute. */
static bool plain_line_is_due(const cli_progress_display *display, uint64_t elapsed_ns)
{
    uint64_t gap_ns = elapsed_ns - display->last_line_ns;
    return elapsed_ns >= FIRST_PLAIN_LINE_NS &&
           (gap_ns >= display->last_line_ns || gap_ns >= LONGEST_GAP_NS);
}

void cli_tell_progress(cli_progress_display *display, const live_progress *total)
{
    uint64_t elapsed_ns = uv_hrtime() - total->start_ns;
    bp_buffer line = {0};
    uint64_t seconds = elapsed_ns / NS_PER_SECOND;
    bp_buffer_printf(&line, "%" PRIu64 ":%02" PRIu64 "  %s  %s samples  %s lost", seconds / 60,
                     seconds % 60, units_size(total->bytes).text, units_count(total->samples).text,
                     units_count(total->lost_events).text);
    if (total->running > 1)
        bp_buffer_printf(&line, "  %zu processes", total->running);
    if (isatty(STDERR_FILENO) && !display->shares_terminal) {
        cli_status("%s", bp_buffer_text(&line));
    } else if (plain_line_is_due(display, elapsed_ns) && !someone_reads_single_keys()) {
        cli_note("So far: %s", bp_buffer_text(&line));
        display->last_line_ns = seconds * NS_PER_SECOND;
    }
    bp_buffer_fini(&line);
}

bool cli_warn_if_cut(const live_recording *recording)
{
    const live_summary *summary = recording->summary;
    uint64_t pid = recording->process->pid;
    if (!summary->ended)
        cli_warn("the trace of process %" PRIu64 " is cut, since %s; it reads up to there", pid,
                 recording->was_stopped ? "its end did not arrive" : "the process ended abruptly");
    else if (summary->end && summary->end->cut_reason[0])
        cli_warn("the trace of process %" PRIu64 " is cut: %s", pid, summary->end->cut_reason);
    else
        return false;
    return true;
}

static void warn_of_gaps(const live_recording *recording)
{
    const Bp__Session *session = recording->summary->session;
    if (!cli_warn_if_cut(recording) && session && session->counts != BP__COUNTS__COUNTS_NONE &&
        session->n_filters > 0 && !recording->summary->counts_a_function)
        cli_warn("--filter matched no function or module of process %" PRIu64
                 ", so nothing was counted; try a wider glob, such as '*name*'",
                 recording->process->pid);
}

static void warn_of_losses(const live_recording *recording)
{
    const live_summary *summary = recording->summary;
    loss_notes notes = losses_describe(&(loss_facts){.told = summary->losses,
                                                     .lost_events = summary->lost_events,
                                                     .is_dotnet = recording->process->is_dotnet,
                                                     .events = summary->events,
                                                     .samples = summary->samples,
                                                     .frame_marks = summary->frame_marks});
    for (const loss_note *note = notes.items; note < notes.items + notes.count; note++)
        cli_warn(note->is_of_events ? "process %" PRIu64 " lost %s: %s"
                                    : "in process %" PRIu64 ", %s: %s",
                 recording->process->pid, note->what, note->advice);
}

void cli_tell_end(const live_recorder_options *options, const live_recording *recording)
{
    const live_identity *process = recording->process;
    const live_summary *summary = recording->summary;
    cli_note("Recorded %s of process %" PRIu64 ": %s, %s",
             units_duration(uv_hrtime() - recording->start_ns).text, process->pid,
             units_counted(summary->samples, "sample").text, units_size(summary->bytes).text);
    warn_of_gaps(recording);
    warn_of_losses(recording);
    if (process->is_dotnet && !process->has_companion &&
        options->session.counts > PROFILE_COUNTS_NONE &&
        (recording->was_stopped || !summary->ended))
        cli_warn("there are no counts: .NET sends them only at an orderly exit; let the program "
                 "finish, or have it handle the signal");
}
