#include "server/cli/recording_messages.h"

#include <inttypes.h>
#include <termios.h>
#include <unistd.h>

#include "server/cli/messages.h"
#include "server/support/units.h"

#define FIRST_PLAIN_LINE_NS (2 * NS_PER_SECOND)
#define LONGEST_GAP_NS (60 * NS_PER_SECOND)

void cli_tell_start(const cli_target *target, const live_identity *process)
{
    bp_buffer hint = {0};
    if (target->duration_ns != 0)
        bp_buffer_printf(&hint, " for %s", units_duration(target->duration_ns).text);
    else if (!target->launch)
        bp_buffer_printf(&hint, "; press %sCtrl+C to stop",
                         isatty(STDIN_FILENO) ? "Enter or " : "");
    cli_note("Recording process %" PRIu64 " (%s)%s", process->pid, process->runtime,
             bp_buffer_text(&hint));
    bp_buffer_fini(&hint);
    if (process->is_dotnet && target->session.interval_ns != 0 &&
        target->session.interval_ns != NS_PER_MS)
        cli_warn(".NET always samples every millisecond, so --interval has no effect");
    if (!process->is_dotnet && target->session.interval_ns >= NS_PER_SECOND)
        cli_warn("samples are %s apart; for milliseconds write a unit, as in --interval 5ms",
                 units_duration(target->session.interval_ns).text);
    if (process->is_dotnet && target->session.filter_count > 0)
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

void cli_tell_progress(cli_progress_display *display, const profile_progress *total,
                       uint64_t elapsed_ns, size_t process_count)
{
    bp_buffer line = {0};
    uint64_t seconds = elapsed_ns / NS_PER_SECOND;
    bp_buffer_printf(&line, "%" PRIu64 ":%02" PRIu64 "  %s  %s samples  %s lost", seconds / 60,
                     seconds % 60, units_size(total->bytes).text, units_count(total->samples).text,
                     units_count(total->lost_events).text);
    if (process_count > 1)
        bp_buffer_printf(&line, "  %zu processes", process_count);
    if (isatty(STDERR_FILENO) && !display->shares_terminal) {
        cli_status("%s", bp_buffer_text(&line));
    } else if (plain_line_is_due(display, elapsed_ns) && !someone_reads_single_keys()) {
        cli_note("So far: %s", bp_buffer_text(&line));
        display->last_line_ns = seconds * NS_PER_SECOND;
    }
    bp_buffer_fini(&line);
}

static void warn_of_gaps(const live_identity *process, profile_builder *builder, bool stopped)
{
    if (!profile_builder_progress(builder).ended) {
        cli_warn("the trace of process %" PRIu64 " is cut, since %s; it reads up to there",
                 process->pid, stopped ? "its end did not arrive" : "the process ended abruptly");
        return;
    }
    profile *whole = profile_builder_build(builder);
    if (whole->cut_reason)
        cli_warn("the trace of process %" PRIu64 " is cut: %s", process->pid, whole->cut_reason);
    if (whole->filter_missed)
        cli_warn("--filter matched no function or module of process %" PRIu64
                 ", so nothing was counted; try a wider glob, such as '*name*'",
                 process->pid);
    profile_destroy(whole);
}

void cli_tell_end(const cli_target *target, const live_identity *process, profile_builder *builder,
                  uint64_t elapsed_ns, bool stopped)
{
    profile_progress progress = profile_builder_progress(builder);
    cli_note("Recorded %s of process %" PRIu64 ": %s sample%s, %s", units_duration(elapsed_ns).text,
             process->pid, units_count(progress.samples).text, units_plural(progress.samples),
             units_size(progress.bytes).text);
    warn_of_gaps(process, builder, stopped);
    if (progress.lost_events > 0)
        cli_warn("%s events were lost because they were not read in time; try %s",
                 units_count(progress.lost_events).text,
                 process->is_dotnet ? "a larger --buffersize" : "a longer --interval");
    if (process->is_dotnet && target->session.counts > LIVE_COUNTS_NONE &&
        (stopped || !progress.ended))
        cli_warn("there are no counts: .NET sends them only at an orderly exit; let the program "
                 "finish, or have it handle the signal");
}
