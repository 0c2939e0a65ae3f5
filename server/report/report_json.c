#include "server/report/report_json.h"

#include <inttypes.h>
#include <math.h>

#include "server/profile/wording.h"
#include "server/report/breakdown.h"
#include "server/report/ranking.h"

static void put_known(json_writer *json, const char *key, uint64_t value)
{
    json_put_measured(json, key, value != 0, value);
}

/* As text, since many readers of JSON round numbers of 64 bits. */
static void put_hash(json_writer *json, const char *key, uint64_t hash)
{
    json_put_text(json, key, hash ? units_format("%016" PRIx64, hash).text : NULL);
}

static void put_blocks(json_writer *json, const profile_function *function,
                       const profile_site *site)
{
    if (function->counts != PROFILE_COUNTS_BLOCKS) {
        json_put_null(json, "blocks");
        return;
    }
    json_begin_array(json, "blocks");
    for (size_t index = 0; index < function->blocks.count; index++) {
        const profile_block *block = &function->blocks.items[index];
        json_begin_object(json, NULL);
        json_put_count(json, "offset", block->offset);
        put_known(json, "line", block->line);
        uint64_t count = site ? site->block_counts.items[index] : block->count;
        json_put_count(json, "count", function->covered ? count > 0 : count);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_edges(json_writer *json, const profile_function *function)
{
    if (function->edges.count == 0) {
        json_put_null(json, "edges");
        return;
    }
    json_begin_array(json, "edges");
    for (size_t index = 0; index < function->edges.count; index++) {
        json_begin_object(json, NULL);
        json_put_count(json, "from", function->edges.items[index].from_offset);
        json_put_count(json, "to", function->edges.items[index].to_offset);
        json_put_count(json, "count", function->edges.items[index].count);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_early_exits(json_writer *json, const profile_function *function)
{
    /* In a covered function they tell how far a block has run, and not of errors. */
    if (function->covered ||
        (function->counts != PROFILE_COUNTS_BLOCKS && function->early_exits.count == 0)) {
        json_put_null(json, "early_exits");
        return;
    }
    json_begin_array(json, "early_exits");
    for (size_t index = 0; index < function->early_exits.count; index++) {
        json_begin_object(json, NULL);
        json_put_count(json, "offset", function->early_exits.items[index].offset);
        json_put_count(json, "count", function->early_exits.items[index].count);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_sites(json_writer *json, const profile *source, const profile_function *function)
{
    json_begin_array(json, "inlined_sites");
    for (size_t index = 0; index < function->sites.count; index++) {
        const profile_site *site = &function->sites.items[index];
        const profile_function *caller = &source->functions.items[site->caller];
        json_begin_object(json, NULL);
        json_begin_object(json, "caller");
        profile_put_identity(json, &source->modules.items[caller->module], caller);
        json_end_object(json);
        json_put_count(json, "offset", site->offset);
        put_known(json, "line", profile_function_line_at(caller, site->offset));
        json_put_measured(json, "calls", function->counts != PROFILE_COUNTS_NONE, site->calls);
        put_blocks(json, function, site);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_time(json_writer *json, bool sampled, function_sums time)
{
    json_put_measured(json, "self_samples", sampled, time.self.samples);
    json_put_measured(json, "total_samples", sampled, time.total.samples);
    json_put_measured(json, "self_ns", sampled, time.self.ns);
    json_put_measured(json, "total_ns", sampled, time.total.ns);
    json_put_measured(json, "self_waiting_ns", sampled, time.self.waiting_ns);
    json_put_measured(json, "total_waiting_ns", sampled, time.total.waiting_ns);
}

static void put_function(json_writer *json, const profile *source, uint32_t index, uint32_t version)
{
    const profile_function *function = &source->functions.items[index];
    const char *path = profile_function_path(source, function);
    json_begin_row(json);
    profile_put_identity(json, &source->modules.items[function->module], function);
    put_time(json, source->sampled, profile_function_sums(source, MEASURE_TIME, index));
    json_put_measured(json, "calls", function->counts != PROFILE_COUNTS_NONE,
                      function->covered ? function->calls > 0 : function->calls);
    put_blocks(json, function, NULL);
    put_edges(json, function);
    put_early_exits(json, function);
    put_sites(json, source, function);
    json_put_bool(json, "approximate", function->approximate);
    json_put_bool(json, "native", function->kind == PROFILE_FUNCTION_NATIVE);
    json_put_text(json, "path", path[0] ? path : NULL);
    put_hash(json, "code_hash", function->code_hash);
    put_known(json, "version", version);
    for (measure_id measure = MEASURE_TIME + 1; measure < MEASURE_COUNT; measure++) {
        function_sums own = profile_function_sums(source, measure, index);
        profile_put_value(json, "self", measure, source->measures[measure].recorded,
                          own.self.value);
        profile_put_value(json, "total", measure, source->measures[measure].recorded,
                          own.total.value);
    }
    json_end_object(json);
}

static void put_functions(json_writer *json, const profile *source)
{
    profile_indexes ranking = ranking_of(source, RANK_AS_IN_JSON);
    profile_indexes versions = ranking_versions(source);
    json_begin_array(json, "functions");
    for (size_t place = 0; place < ranking.count; place++)
        put_function(json, source, ranking.items[place], versions.items[ranking.items[place]]);
    json_end_array(json);
    bp_array_fini(&ranking);
    bp_array_fini(&versions);
}

static void put_threads(json_writer *json, const profile *source)
{
    profile_sum *times = profile_thread_sums(source, MEASURE_TIME);
    json_begin_array(json, "threads");
    for (size_t index = 0; index < source->threads.count; index++) {
        const profile_thread *thread = &source->threads.items[index];
        if (thread->is_unlisted)
            continue;
        json_begin_row(json);
        json_put_count(json, "id", thread->id);
        put_known(json, "pid", thread->pid);
        json_put_text(json, "name", thread->name);
        json_put_measured(json, "samples", source->sampled, times[index].samples);
        json_put_measured(json, "running_ns", source->sampled,
                          times[index].ns - times[index].waiting_ns);
        json_put_measured(json, "waiting_ns", source->sampled, times[index].waiting_ns);
        json_end_object(json);
    }
    json_end_array(json);
    bp_free(NULL, times);
}

static void put_processes(json_writer *json, const profile *source)
{
    process_totals totals = breakdown_by_process(source);
    json_begin_array(json, "processes");
    for (size_t index = 0; index < totals.count; index++) {
        const process_total *process = &totals.items[index];
        json_begin_row(json);
        put_known(json, "pid", process->pid);
        json_put_text(json, "command", process->command);
        json_put_measured(json, "running_ns", source->sampled,
                          process->time.ns - process->time.waiting_ns);
        json_put_measured(json, "waiting_ns", source->sampled, process->time.waiting_ns);
        json_end_object(json);
    }
    json_end_array(json);
    bp_array_fini(&totals);
}

static void put_measure(json_writer *json, const profile *source, measure_id measure)
{
    json_begin_row(json);
    json_put_text(json, "name", measure_table[measure].name);
    json_put_text(json, "unit", measure_unit_name(measure));
    json_put_count(json, "value", source->measures[measure].sum.value);
    json_put_count(json, "samples", source->measures[measure].sum.samples);
    json_put_text(json, "caveat", source->measures[measure].caveat);
    json_put_text(json, "tag", measure_table[measure].tag_name);
    tag_totals totals = breakdown_by_tag(source, measure);
    json_begin_array(json, "tags");
    for (size_t index = 0; index < totals.count; index++) {
        json_begin_object(json, NULL);
        json_put_text(json, "name", totals.items[index].name);
        json_put_count(json, "value", totals.items[index].value);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    bp_array_fini(&totals);
}

static void put_gauge(json_writer *json, const profile_gauge *gauge)
{
    json_begin_row(json);
    json_put_text(json, "name", gauge->name);
    json_put_text(json, "unit", gauge->unit[0] ? gauge->unit : NULL);
    put_known(json, "pid", gauge->pid);
    json_put_count(json, "readings", gauge->count);
    json_put_double(json, "min", gauge->least);
    json_put_double(json, "mean", gauge->sum / (double)gauge->count);
    json_put_double(json, "max", gauge->most);
    json_put_double(json, "last", gauge->last.value);
    json_put_double(json, "sum", gauge->is_increase ? gauge->sum : NAN);
    json_end_object(json);
}

static void put_measures(json_writer *json, const profile *source)
{
    json_put_measured(json, "pause_count", source->pauses_recorded, source->pause_count);
    json_put_measured(json, "pause_ns", source->pauses_recorded, source->pause_ns);
    json_put_measured(json, "longest_pause_ns", source->pauses_recorded, source->longest_pause_ns);
    json_put_text(json, "measure", measure_table[source->measure].name);
    json_begin_array(json, "measures");
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++)
        if (source->measures[measure].recorded)
            put_measure(json, source, measure);
    json_end_array(json);
    json_begin_array(json, "gauges");
    for (size_t index = 0; index < source->gauges.count; index++)
        put_gauge(json, &source->gauges.items[index]);
    json_end_array(json);
}

static void put_losses(json_writer *json, const loss_facts *losses)
{
    bool is_told = !losses->is_dotnet;
    uint64_t samples = losses_of_samples(losses);
    uint64_t torn = losses->told.torn_samples;
    json_begin_object(json, "losses");
    json_put_measured(json, "dropped_samples", is_told, samples > torn ? samples - torn : 0);
    json_put_measured(json, "torn_samples", is_told, torn);
    json_put_measured(json, "frame_marks", is_told, losses->told.frame_marks);
    json_put_measured(json, "amounts", is_told, losses->told.amounts);
    json_put_measured(json, "closing_events", !is_told, losses->lost_names);
    json_put_measured(json, "stopped_ns", is_told, losses->told.stopped_ns);
    json_put_measured(json, "missed_start_ns", is_told, losses->told.missed_start_ns);
    json_put_measured(json, "missed_children", is_told, losses->told.missed_children);
    json_end_object(json);
}

static void put_counts_extent(json_writer *json, const profile *source)
{
    bool counted = source->counts != PROFILE_COUNTS_NONE && !source->counts_missing;
    json_put_measured(json, "counts_from_ns", counted, source->counts_from_ns);
    json_put_measured(json, "counts_until_ns", counted, source->counts_until_ns);
    json_put_bool(json, "counts_of_all_threads", counted && source->counts_of_all);
}

void report_put_json(json_writer *json, const profile *source)
{
    bool sampled = source->sampled;
    json_put_bool(json, "complete", source->complete);
    json_put_text(json, "cut_reason", source->cut_reason);
    json_put_count(json, "event_count", source->event_count);
    json_put_count(json, "lost_events", source->lost_events);
    json_put_count(json, "sample_count", source->time.samples);
    json_put_count(json, "duration_ns", source->duration_ns);
    json_put_text(json, "runtime", source->runtime);
    json_put_text(json, "command", source->command && source->command[0] ? source->command : NULL);
    put_known(json, "pid", source->pid);
    put_known(json, "start_unix_ms", source->start_unix_ns / 1000000);
    json_put_text(json, "notice", source->notice);
    json_put_text(json, "counts",
                  profile_counts_names[source->covered ? PROFILE_COUNTS_COVERED : source->counts]);
    json_put_text(json, "clock", !sampled ? NULL : source->cpu_clock ? "cpu" : "wall");
    put_known(json, "interval_ns", sampled ? source->interval_ns : 0);
    json_put_measured(json, "running_ns", sampled, source->time.ns - source->time.waiting_ns);
    json_put_measured(json, "waiting_ns", sampled, source->time.waiting_ns);
    json_put_measured(json, "unresolved_samples", sampled, source->unresolved_samples);
    json_put_measured(json, "cut_stack_samples", sampled, source->cut_stack_samples);
    json_put_count(json, "frame_count", source->frame_count);
    json_put_count(json, "frame_ns", source->frame_ns);
    put_losses(json, &source->losses);
    put_counts_extent(json, source);
    put_measures(json, source);
    put_processes(json, source);
    put_threads(json, source);
    put_functions(json, source);
}
