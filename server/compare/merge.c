#include "server/compare/merge.h"

#include <errno.h>
#include <sys/param.h>

#include "server/compare/merge_state.h"
#include "server/support/format.h"
#include "server/support/units.h"

/* What holds for the runs together. */
typedef struct {
    char *runtime;
    char *command;
    uint64_t pid;
    uint64_t start_unix_ns;
    uint64_t interval_ns;
    uint64_t missed_start_ns;
    bool has_clock[BP__CLOCK__CLOCK_CPU + 1];
    bool has_measure[MEASURE_COUNT];
    const char *caveat; /* of any measure, or NULL */
    profile_counts counts;
    size_t runs;
    size_t cut_runs;
    size_t runs_by_counts[PROFILE_COUNTS_BLOCKS + 1];
    const char *example_by_counts[PROFILE_COUNTS_BLOCKS + 1];
    uint64_t repeated_samples;
    uint64_t input_bytes; /* a weight repeats a trace, so it counts as a larger one */
} common_facts;

/* Runs that overlapped in time keep their distance. The time between the others is left out. */
typedef struct {
    uint64_t from_unix_ns; /* of the latest runs that overlapped... */
    uint64_t until_unix_ns;
    uint64_t from_ticks; /* ...and of where they are in the output */
    uint64_t until_ticks;
} output_clock;

static int open_run(merge_state *state, merge_run *run, bool replay, bp_error *error)
{
    const merge_input *input = run->input;
    int status = 0;
    if (input->trace)
        run->trace = input->trace;
    else if (replay || !state->request->open_first)
        status = trace_file_open(
            input->name,
            &(trace_file_options){.replay = replay,
                                  .earlier = run->earlier ? trace_file_store(run->earlier) : NULL},
            &run->trace, error);
    else
        run->trace = state->request->open_first(input->name);
    if (status != 0)
        return status;
    run->source = trace_file_profile(run->trace);
    merge_map_functions(state, run);
    merge_add_placeholders(state, run->source);
    return 0;
}

static void close_run(merge_run *run)
{
    if (!run->input->trace && !run->goes_on)
        trace_file_close(run->trace);
    bp_array_fini(&run->modules);
    bp_array_fini(&run->types);
    bp_array_fini(&run->functions);
    bp_array_fini(&run->threads);
}

/* ---- The first reading ---- */

static void add_identity(common_facts *facts, const profile *source)
{
    if (facts->runs == 0) {
        facts->runtime = bp_copy_string(NULL, source->runtime);
        facts->command = bp_copy_string(NULL, source->command);
        facts->pid = source->pid;
        facts->start_unix_ns = source->start_unix_ns;
    }
    if (strcmp(source->runtime, facts->runtime) != 0) {
        bp_free(NULL, facts->runtime);
        facts->runtime = bp_copy_string(NULL, "several runtimes");
    }
    if (source->pid != facts->pid)
        facts->pid = 0;
}

static void add_facts(common_facts *facts, const merge_run *run)
{
    const profile *source = run->source;
    double weight = run->input->weight > 1 ? run->input->weight : 1;
    add_identity(facts, source);
    if (source->sampled && facts->interval_ns == 0)
        facts->interval_ns = source->interval_ns > 0 ? source->interval_ns : NS_PER_MS;
    facts->missed_start_ns = MAX(facts->missed_start_ns, source->losses.told.missed_start_ns);
    facts->has_clock[source->cpu_clock] |= source->sampled;
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++) {
        facts->has_measure[measure] |= source->measures[measure].recorded;
        if (source->measures[measure].caveat)
            facts->caveat = source->measures[measure].caveat;
    }
    facts->counts = source->counts > facts->counts ? source->counts : facts->counts;
    facts->runs++;
    facts->cut_runs += !source->complete;
    facts->runs_by_counts[source->counts]++;
    facts->example_by_counts[source->counts] = run->input->name;
    facts->repeated_samples =
        units_sum(facts->repeated_samples, merge_scale(source->time.samples, weight - 1));
    facts->input_bytes = units_sum(facts->input_bytes, merge_scale(source->input_bytes, weight));
}

static void warn_of_differences(const merge_state *state, const common_facts *facts)
{
    const merge_request *request = state->request;
    if (state->other_builds > 0)
        message_send(request->on_warning,
                     "functions kept apart because they come from different builds: %zu",
                     state->other_builds);
    if (facts->has_clock[BP__CLOCK__CLOCK_CPU] && facts->has_clock[BP__CLOCK__CLOCK_WALL])
        message_send(request->on_warning,
                     "CPU time and wall time were added up, and are labelled wall time");
    size_t with_fewer = facts->runs - facts->runs_by_counts[facts->counts];
    if (with_fewer > 0)
        message_send(request->on_warning,
                     "the %s counts leave out %zu of the %zu traces, such as %s, which has none",
                     facts->counts == PROFILE_COUNTS_BLOCKS ? "block" : "call", with_fewer,
                     facts->runs,
                     facts->example_by_counts[facts->runs_by_counts[PROFILE_COUNTS_NONE] == 0]);
}

static void link_rotated(merge_places *places, const merge_run *run)
{
    enum { MOST_PROCESSES = 256, SLACK_NS = 200 * NS_PER_MS };
    merge_place *own = &places->items[run->number - 1];
    own->series = run->number;
    own->until_unix_ns = own->start_unix_ns + run->source->duration_ns;
    own->has_live_objects =
        !run->input->trace && run->source->measures[MEASURE_LIVE_BYTES].recorded;
    for (size_t back = 1; back < run->number && back <= MOST_PROCESSES; back++) {
        merge_place *other = own - back;
        if (other->pid == own->pid && !other->is_continued &&
            other->start_unix_ns < own->start_unix_ns &&
            other->until_unix_ns + SLACK_NS - own->start_unix_ns < 2 * SLACK_NS) {
            other->is_continued = true;
            other->has_live_objects &= own->has_live_objects;
            own->continues = run->number - back;
            own->series = other->series;
            return;
        }
    }
}

static int survey(merge_state *state, merge_places *places, common_facts *facts, bp_error *error)
{
    for (size_t index = 0; index < places->count; index++) {
        merge_run run = {places->items[index].input, .number = index + 1};
        int status = open_run(state, &run, false, error);
        if (status != 0)
            return status;
        merge_report_versions(state, &run);
        add_facts(facts, &run);
        link_rotated(places, &run);
        state->merged->covered |= run.source->covered;
        close_run(&run);
    }
    if (facts->repeated_samples > MERGE_MOST_REPEATED_SAMPLES)
        return bp_fail(error, -E2BIG,
                       "these weights would add over %s samples; scale them all down",
                       units_count(MERGE_MOST_REPEATED_SAMPLES).text);
    warn_of_differences(state, facts);
    return 0;
}

/* ---- The second ---- */

static void write_opening(merge_state *state, const common_facts *facts)
{
    const bp_writer_header header = {
        .start_unix_ms = (int64_t)(facts->start_unix_ns / NS_PER_MS),
        .start_ticks = MERGE_START_TICKS,
        .ticks_per_second = NS_PER_SECOND,
        .pid = (uint32_t)facts->pid,
        .processor_count = 1,
        .sampling_interval_ns = facts->interval_ns > INT32_MAX ? INT32_MAX : facts->interval_ns};
    bp_writer_init(&state->writer, NULL, &header);
    bp_write_process_info(&state->writer, MERGE_FIRST_TICKS, facts->command, "", "");

    Bp__Measure measures[MEASURE_COUNT];
    Bp__Session session = BP__SESSION__INIT;
    session.format_version = BP_WRITER_FORMAT_VERSION;
    session.runtime_name = facts->runtime;
    session.counts = (Bp__Counts)facts->counts;
    session.covered = state->merged->covered;
    session.interval_ns = facts->interval_ns;
    session.missed_start_ns = facts->missed_start_ns;
    if (facts->has_clock[BP__CLOCK__CLOCK_CPU] && !facts->has_clock[BP__CLOCK__CLOCK_WALL])
        session.clock = BP__CLOCK__CLOCK_CPU;
    if (facts->caveat)
        session.notice = (char *)facts->caveat;
    session.measures = measures;
    for (measure_id measure = MEASURE_TIME + 1; measure < MEASURE_COUNT; measure++)
        if (facts->has_measure[measure])
            measures[session.n_measures++] = (Bp__Measure)measure;
    merge_write_record(state, MERGE_FIRST_TICKS, (Bp__Record){.session = &session});
}

static void place_run(output_clock *time, merge_run *run)
{
    const profile *source = run->source;
    if (source->start_unix_ns >= time->until_unix_ns || source->start_unix_ns == 0) {
        time->from_unix_ns = source->start_unix_ns;
        time->from_ticks = time->until_ticks;
    }
    uint64_t until_unix_ns = units_sum(source->start_unix_ns, source->duration_ns);
    if (until_unix_ns > time->until_unix_ns)
        time->until_unix_ns = until_unix_ns;
    run->start_ticks = units_sum(time->from_ticks, source->start_unix_ns - time->from_unix_ns);
}

static int write_run(merge_state *state, merge_run *run, output_clock *time, bp_error *error)
{
    int status = open_run(state, run, true, error);
    if (status != 0)
        return status;
    uint64_t end_ticks = 0;
    place_run(time, run);
    merge_describe_news(state);
    if ((status = merge_write_samples(state, run, &end_ticks, error)) == 0 &&
        (status = merge_write_counts(state, run, error)) == 0)
        status = merge_write_events(state, run, error);
    time->until_ticks = end_ticks > time->until_ticks ? end_ticks : time->until_ticks;
    merge_table_fini(&state->described.tasks);
    bp_map_fini(&state->described.task_names);
    close_run(run);
    return status;
}

static void write_ending(merge_state *state, const common_facts *facts, uint64_t ticks)
{
    char *reason = format_text("%zu of the %zu traces merged into it had no proper end",
                               facts->cut_runs, facts->runs);
    Bp__End end = BP__END__INIT;
    if (facts->cut_runs > 0)
        end.cut_reason = reason;
    merge_write_record(state, ticks, (Bp__Record){.end = &end});
    bp_free(NULL, reason);
    bp_writer_finish(&state->writer);
    merge_drain(state);
}

static int write_trace(merge_state *state, const merge_places *places, const common_facts *facts,
                       bp_error *error)
{
    state->budget = budget_for_input(facts->input_bytes);
    write_opening(state, facts);
    output_clock time = {.until_ticks = MERGE_FIRST_TICKS};
    for (size_t index = 0; index < places->count; index++) {
        merge_place *place = &places->items[index];
        merge_run run = {place->input, index + 1, place->series,
                         .goes_on = place->is_continued && place->has_live_objects};
        if (place->continues) {
            run.earlier = places->items[place->continues - 1].kept;
            places->items[place->continues - 1].kept = NULL;
        }
        int status = write_run(state, &run, &time, error);
        trace_file_close(run.earlier);
        place->kept = run.goes_on ? run.trace : NULL;
        if (status != 0)
            return status;
    }
    write_ending(state, facts, time.until_ticks);
    return 0;
}

int merge_traces(const merge_request *request, FILE *stream, bp_error *error)
{
    merge_state state = {request, .truncated = PROFILE_NONE, .no_stack = PROFILE_NONE,
                         .stream = stream};
    catalog_init(&state.catalog);
    state.merged = state.catalog.content;
    merge_places places = {0};
    common_facts facts = {0};
    merge_order(request, &places);
    int status = survey(&state, &places, &facts, error);
    if (status == 0)
        status = write_trace(&state, &places, &facts, error);

    bp_free(NULL, facts.runtime);
    bp_free(NULL, facts.command);
    for (size_t index = 0; index < places.count; index++)
        trace_file_close(places.items[index].kept);
    bp_array_fini(&places);
    bp_array_fini(&state.entries);
    merge_table_fini(&state.functions);
    merge_table_fini(&state.namesakes);
    merge_table_fini(&state.described.threads);
    merge_table_fini(&state.described.sites);
    merge_table_fini(&state.described.gauge_series);
    bp_map_fini(&state.files);
    bp_writer_fini(&state.writer);
    profile_destroy(catalog_finish(&state.catalog));
    return status;
}
