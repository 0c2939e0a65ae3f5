#include "server/compare/merge.h"

#include <errno.h>

#include "base/hash.h"
#include "server/compare/merge_state.h"
#include "server/support/units.h"

enum { MOST_LOST_AT_ONCE = 1 << 30, MOST_LOSS_REPORTS = 1 << 16 };

static uint64_t fingerprint_numbers(uint64_t hash, uint64_t first, uint64_t second)
{
    const uint64_t numbers[] = {first, second};
    return bp_fingerprint(hash, numbers, sizeof numbers);
}

/* Orders runs that began in the same millisecond with the same pid, as containers' do. */
static uint64_t fingerprint_of(const profile *source)
{
    uint64_t hash = fingerprint_numbers(0, source->duration_ns, source->event_count);
    for (size_t index = 0; index < source->modules.count; index++) {
        const profile_module *module = &source->modules.items[index];
        hash = bp_fingerprint(hash ^ module->source_hash, module->path, strlen(module->path));
    }
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        hash = bp_fingerprint(hash, function->name, strlen(function->name));
        hash = fingerprint_numbers(hash, function->code_hash, function->self.ns);
        hash = fingerprint_numbers(hash, function->calls, profile_function_executions(function));
    }
    return hash;
}

static int compare_runs(const void *left_run, const void *right_run)
{
    const merge_run *left = left_run;
    const merge_run *right = right_run;
    if (left->source->start_unix_ns != right->source->start_unix_ns)
        return BP_COMPARE(left->source->start_unix_ns, right->source->start_unix_ns);
    if (left->source->pid != right->source->pid)
        return BP_COMPARE(left->source->pid, right->source->pid);
    if (left->fingerprint != right->fingerprint)
        return BP_COMPARE(left->fingerprint, right->fingerprint);
    return BP_COMPARE(left->input.weight, right->input.weight);
}

static int check_weights(const merge_request *request, bp_error *error)
{
    uint64_t repeated = 0;
    for (size_t index = 0; index < request->input_count; index++) {
        const merge_input *input = &request->inputs[index];
        uint64_t samples = trace_file_profile(input->trace)->time.samples;
        if (input->weight > 1)
            repeated = merge_sum(repeated, merge_scale(samples, input->weight - 1));
    }
    if (repeated > MERGE_MOST_REPEATED_SAMPLES)
        return bp_fail(error, -E2BIG,
                       "these weights would add over %s samples; scale them all down",
                       units_count(MERGE_MOST_REPEATED_SAMPLES).text);
    return 0;
}

/* A weight repeats a trace, so it counts as a larger input. */
static work_budget budget_of(const merge_request *request)
{
    uint64_t input_bytes = 0;
    for (size_t index = 0; index < request->input_count; index++) {
        const merge_input *input = &request->inputs[index];
        input_bytes =
            merge_sum(input_bytes, merge_scale(trace_file_profile(input->trace)->input_bytes,
                                               input->weight > 1 ? input->weight : 1));
    }
    return budget_for_input(input_bytes);
}

static void order_runs(merge_state *state)
{
    for (size_t index = 0; index < state->request->input_count; index++) {
        merge_input input = state->request->inputs[index];
        const profile *source = trace_file_profile(input.trace);
        *bp_array_push(&state->runs) =
            (merge_run){.input = input, .source = source, .fingerprint = fingerprint_of(source)};
    }
    bp_array_sort(&state->runs, compare_runs);
}

/* What holds for the runs together. Its texts are borrowed from the first. */
static profile common_facts(const merge_state *state)
{
    const profile *first = state->runs.items[0].source;
    profile facts = {.runtime = first->runtime,
                     .command = first->command,
                     .pid = first->pid,
                     .start_unix_ns = first->start_unix_ns};
    bool any_wall_clock = false;
    for (size_t index = 0; index < state->runs.count; index++) {
        const profile *source = state->runs.items[index].source;
        if (strcmp(source->runtime, first->runtime) != 0)
            facts.runtime = "several runtimes";
        if (source->pid != first->pid)
            facts.pid = 0;
        facts.covered |= source->covered;
        if (source->counts > facts.counts)
            facts.counts = source->counts;
        if (source->sampled && facts.interval_ns == 0)
            facts.interval_ns = source->interval_ns > 0 ? source->interval_ns : NS_PER_MS;
        facts.cpu_clock |= source->sampled && source->cpu_clock;
        any_wall_clock |= source->sampled && !source->cpu_clock;
        facts.lost_events = merge_sum(facts.lost_events, source->lost_events);
    }
    if (facts.cpu_clock && any_wall_clock)
        message_send(state->request->on_warning, state->request->user,
                     "CPU time and wall time were added up, and are labelled wall time");
    facts.cpu_clock &= !any_wall_clock;
    return facts;
}

static void warn_of_fewer_counts(const merge_state *state, const profile *facts)
{
    const char *example = NULL;
    size_t count = 0;
    for (size_t index = 0; index < state->runs.count; index++) {
        if (state->runs.items[index].source->counts < facts->counts) {
            example = state->runs.items[index].input.name;
            count++;
        }
    }
    if (count > 0)
        message_send(state->request->on_warning, state->request->user,
                     "the %s counts leave out %zu of the %zu traces, such as %s, which has none",
                     facts->counts == PROFILE_COUNTS_BLOCKS ? "block" : "call", count,
                     state->runs.count, example);
}

static void write_opening(merge_state *state, const profile *facts)
{
    const bp_writer_header header = {
        .start_unix_ms = (int64_t)(facts->start_unix_ns / NS_PER_MS),
        .ticks_per_second = NS_PER_SECOND,
        .pid = (uint32_t)facts->pid,
        .processor_count = 1,
        .sampling_interval_ns = facts->interval_ns > INT32_MAX ? INT32_MAX : facts->interval_ns};
    bp_writer_init(&state->writer, NULL, &header);
    state->now_ticks = 1;
    bp_write_process_info(&state->writer, state->now_ticks, facts->command, "", "");

    Bp__Session session = BP__SESSION__INIT;
    session.format_version = BP_WRITER_FORMAT_VERSION;
    session.runtime_name = facts->runtime;
    session.counts = (Bp__Counts)facts->counts;
    session.covered = facts->covered;
    session.interval_ns = facts->interval_ns;
    session.clock = facts->cpu_clock ? BP__CLOCK__CLOCK_CPU : BP__CLOCK__CLOCK_WALL;
    Bp__Record record = BP__RECORD__INIT;
    record.session = &session;
    bp_write_record(&state->writer, state->now_ticks, &record);
}

/* A loss is a gap in 32-bit sequence numbers, so a large one takes several. */
static void write_losses(merge_state *state, uint64_t lost)
{
    for (int reports = 0; lost > 0 && reports < MOST_LOSS_REPORTS; reports++) {
        uint32_t part = lost > MOST_LOST_AT_ONCE ? MOST_LOST_AT_ONCE : (uint32_t)lost;
        bp_writer_lose(&state->writer, BP_WRITER_OWN_THREAD, part);
        bp_writer_sequence_point(&state->writer);
        lost -= part;
    }
}

static void write_ending(merge_state *state)
{
    size_t cut = 0;
    for (size_t index = 0; index < state->runs.count; index++)
        cut += !state->runs.items[index].source->complete;
    bp_buffer reason = {0};
    if (cut > 0)
        bp_buffer_printf(&reason, "%zu of the %zu traces merged into it had no proper end", cut,
                         state->runs.count);
    Bp__End end = BP__END__INIT;
    end.cut_reason = (char *)bp_buffer_text(&reason);
    Bp__Record record = BP__RECORD__INIT;
    record.end = &end;
    bp_write_record(&state->writer, state->now_ticks, &record);
    bp_buffer_fini(&reason);
}

static int write_trace(merge_state *state, bp_error *error)
{
    const profile facts = common_facts(state);
    warn_of_fewer_counts(state, &facts);
    write_opening(state, &facts);
    merge_write_descriptions(state);
    for (size_t index = 0; index < state->runs.count; index++) {
        int result = merge_write_run(state, &state->runs.items[index], error);
        if (result < 0)
            return result;
    }
    merge_write_counts(state);
    write_losses(state, facts.lost_events);
    write_ending(state);
    if (bp_writer_finish(&state->writer) < 0)
        return bp_fail(error, -ENOMEM, "out of memory; merge fewer traces at a time");
    merge_drain(state);
    return 0;
}

int merge_traces(const merge_request *request, FILE *stream, bp_error *error)
{
    int result = check_weights(request, error);
    if (result < 0)
        return result;
    merge_state state = {.request = request, .stream = stream, .budget = budget_of(request)};
    catalog_init(&state.catalog);
    state.merged = state.catalog.content;
    order_runs(&state);
    merge_functions(&state);
    merge_report_versions(&state);
    for (size_t index = 0; index < state.runs.count; index++)
        merge_add_counts(&state, &state.runs.items[index]);
    merge_add_placeholders(&state);
    result = write_trace(&state, error);

    for (size_t index = 0; index < state.runs.count; index++) {
        bp_array_fini(&state.runs.items[index].modules);
        bp_array_fini(&state.runs.items[index].types);
        bp_array_fini(&state.runs.items[index].functions);
    }
    bp_array_fini(&state.runs);
    bp_array_fini(&state.addresses);
    bp_writer_fini(&state.writer);
    profile_destroy(catalog_finish(&state.catalog));
    return result;
}
