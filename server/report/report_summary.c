#include <inttypes.h>
#include <time.h>

#include "base/buffer.h"
#include "server/profile/wording.h"
#include "server/report/report_text.h"
#include "server/support/format.h"
#include "server/support/units.h"

#define LABEL_WIDTH 12

__attribute__((format(printf, 4, 5))) static void
print_fact(FILE *stream, text_style style, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_arguments(format, arguments);
    va_end(arguments);
    text_print(stream, style, label);
    text_printf(stream, STYLE_PLAIN, "%*s%s", (int)(LABEL_WIDTH - strlen(label)), "", text);
    fputc('\n', stream);
    bp_free(NULL, text);
}

static void print_recording(FILE *stream, const profile *source)
{
    bool has_command = source->command && source->command[0];
    /* A merged or machine-wide trace has none. */
    units_text pid = source->pid ? units_format(", pid %" PRIu64, source->pid) : (units_text){""};
    print_fact(stream, STYLE_BOLD, "Process", "%s%s%s%s%s", has_command ? source->command : "",
               has_command ? " (" : "", source->runtime, pid.text, has_command ? ")" : "");
    char date[40] = "";
    time_t seconds = (time_t)(source->start_unix_ns / NS_PER_SECOND);
    struct tm parts;
    if (source->start_unix_ns > source->skipped_ns && gmtime_r(&seconds, &parts))
        strftime(date, sizeof date, " from %Y-%m-%d %H:%M:%S UTC", &parts);
    print_fact(stream, STYLE_BOLD, source->narrowed ? "Selected" : "Recorded", "%s%s, %s%s",
               units_duration(source->duration_ns).text, date,
               units_counted(source->event_count, "event").text,
               source->narrowed ? " in the whole trace" : "");
}

static void print_samples(FILE *stream, const profile *source)
{
    const profile_sum *time = &source->time;
    if (!source->sampled) {
        print_fact(stream, STYLE_BOLD, "Samples", "not recorded");
        return;
    }
    size_t threads = profile_listed_thread_count(source);
    print_fact(stream, STYLE_BOLD, "Samples", "%s on %s, at an interval of %s of %s time",
               units_count(time->samples).text, units_counted(threads, "thread").text,
               units_duration(source->interval_ns).text, source->cpu_clock ? "CPU" : "wall");
    if (time->ns > 0)
        print_fact(stream, STYLE_BOLD, "Time", "%s running (%s), %s waiting or in native code (%s)",
                   units_duration(time->ns - time->waiting_ns).text,
                   units_percent(time->ns - time->waiting_ns, time->ns).text,
                   units_duration(time->waiting_ns).text,
                   units_percent(time->waiting_ns, time->ns).text);
    if (source->idle.ns > 0)
        print_fact(stream, STYLE_BOLD, "Idle",
                   "%s (%s) of waiting for work is folded away below; --idle shows it",
                   units_duration(source->idle.ns).text,
                   units_percent(source->idle.ns, time->ns).text);
}

static void print_measures(FILE *stream, const profile *source)
{
    const char *label = "Measures";
    for (measure_id measure = MEASURE_TIME + 1; measure < MEASURE_COUNT; measure++) {
        const profile_sum *sum = &source->measures[measure].sum;
        bool is_shown = measure == source->measure;
        if (!is_shown && sum->samples == 0)
            continue;
        print_fact(stream, STYLE_BOLD, label, "%s: %s, from %s; %s%s", measure_table[measure].title,
                   measure_text(measure, sum->value).text,
                   units_counted(sum->samples, "sample").text,
                   is_shown ? "shown below" : "see --measure ",
                   is_shown ? "" : measure_table[measure].name);
        label = "";
    }
    if (source->has_heap)
        print_fact(stream, STYLE_BOLD, "Heap", "a snapshot; see it with 'blockpipe heap'");
    if (source->pause_count > 0)
        print_fact(stream, STYLE_BOLD, "GC pauses", "%s, %s in all (%s of the time), %s at most",
                   units_count(source->pause_count).text, units_duration(source->pause_ns).text,
                   units_percent(source->pause_ns, source->duration_ns).text,
                   units_duration(source->longest_pause_ns).text);
}

typedef struct {
    uint64_t calls;
    uint64_t functions;
    uint64_t functions_run;
    uint64_t entries;
    uint64_t blocks;
    uint64_t blocks_run;
    uint64_t edge_functions;
} count_totals;

static count_totals total_counts(const profile *source)
{
    count_totals totals = {0};
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        totals.edge_functions += function->edges.count > 0;
        if (function->counts == PROFILE_COUNTS_NONE)
            continue;
        totals.calls += function->calls;
        totals.functions++;
        totals.functions_run += function->calls > 0 || profile_function_executions(function) > 0;
        if (function->counts != PROFILE_COUNTS_BLOCKS)
            continue;
        totals.blocks += function->blocks.count;
        for (size_t block = 0; block < function->blocks.count; block++) {
            totals.entries += function->blocks.items[block].count;
            totals.blocks_run += function->blocks.items[block].count > 0;
        }
    }
    return totals;
}

static void print_counts(FILE *stream, const profile *source)
{
    count_totals totals = total_counts(source);
    if (source->counts == PROFILE_COUNTS_NONE && totals.edge_functions == 0)
        print_fact(stream, STYLE_BOLD, "Counts", "not recorded");
    if (source->counts_out_of_range)
        print_fact(stream, STYLE_BOLD, "Counts",
                   "no snapshot of them lies within the selected time");
    else if (source->counts_missing)
        print_fact(stream, STYLE_BOLD, "Counts", "none arrived before the cut");
    else if (source->covered)
        print_fact(stream, STYLE_BOLD, "Covered",
                   "%s of %s functions and %s of %s blocks ran; how often was not recorded",
                   units_count(totals.functions_run).text, units_count(totals.functions).text,
                   units_count(totals.blocks_run).text, units_count(totals.blocks).text);
    else if (source->counts != PROFILE_COUNTS_NONE)
        print_fact(stream, STYLE_BOLD, "Calls", "%s; %s of %s ran", units_count(totals.calls).text,
                   units_count(totals.functions_run).text,
                   units_counted(totals.functions, "function").text);
    if (totals.blocks > 0 && !source->covered)
        print_fact(stream, STYLE_BOLD, "Blocks", "%s entered; %s of %s ran (%s)",
                   units_count(totals.entries).text, units_count(totals.blocks_run).text,
                   units_counted(totals.blocks, "block").text,
                   units_percent(totals.blocks_run, totals.blocks).text);
    bp_buffer extent = {0};
    profile_put_counts_extent(&extent, source);
    if (extent.size > 0)
        print_fact(stream, STYLE_YELLOW, "", "%s", bp_buffer_text(&extent));
    bp_buffer_fini(&extent);
    if (totals.edge_functions > 0)
        print_fact(stream, STYLE_BOLD, "Edges", "counted in %s; --json lists them",
                   units_counted(totals.edge_functions, "function").text);
    if (source->frame_count > 0)
        print_fact(stream, STYLE_BOLD, "Frames", "%s marked, %s on average; see --slowest",
                   units_count(source->frame_count).text,
                   units_duration(source->frame_ns / source->frame_count).text);
}

static void print_flawed_samples(FILE *stream, const profile *source, const char *label,
                                 uint64_t samples, const char *flaw)
{
    if (samples > 0)
        print_fact(stream, STYLE_YELLOW, label, "%s (%s) %s", units_counted(samples, "sample").text,
                   units_percent(samples, source->time.samples).text, flaw);
}

static void print_gaps(FILE *stream, const profile *source)
{
    if (!source->complete)
        print_fact(stream, STYLE_YELLOW, "Cut end", "%s", source->cut_reason);
    loss_notes notes = losses_describe(&source->losses);
    for (const loss_note *note = notes.items; note < notes.items + notes.count; note++)
        print_fact(stream, STYLE_YELLOW, note->label, "%s", note->what);
    if (source->measures[source->measure].caveat)
        print_fact(stream, STYLE_YELLOW, "Caveat", "%s", source->measures[source->measure].caveat);
    print_flawed_samples(stream, source, "Unresolved", source->unresolved_samples,
                         source->complete ? "with a frame in no known function, shown as ?"
                                          : "with a frame that was not named before the cut");
    print_flawed_samples(stream, source, "Cut stacks", source->cut_stack_samples,
                         "too deep to keep their outermost frames");
    print_flawed_samples(stream, source, "No stack", source->stackless_samples,
                         "without any frame");
}

void report_print_summary(FILE *stream, const profile *source)
{
    print_recording(stream, source);
    print_samples(stream, source);
    print_measures(stream, source);
    print_counts(stream, source);
    print_gaps(stream, source);
}
