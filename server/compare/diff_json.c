#include <math.h>

#include "server/compare/diff_output.h"
#include "server/profile/wording.h"

static const char *const SIDE_KEYS[] = {"base", "new"};

static void put_figure(json_writer *json, const char *key, bool measured, double value)
{
    json_put_double(json, key, measured ? value : NAN);
}

static void write_profile(json_writer *json, const diff *changes, pairing_side side)
{
    const profile *source = changes->pairs->profiles[side];
    json_begin_object(json, SIDE_KEYS[side]);
    json_put_bool(json, "complete", source->complete);
    json_put_count(json, "lost_events", source->lost_events);
    json_put_count(json, "duration_ns", source->duration_ns);
    json_put_measured(json, "sample_count", source->sampled, source->time.samples);
    json_put_measured(json, "sampled_ns", source->sampled, source->time.ns);
    json_put_measured(json, "value", source->measures[source->measure].recorded,
                      source->whole.value);
    json_put_measured(json, "executions", changes->counts != PROFILE_COUNTS_NONE,
                      changes->executions[side]);
    json_put_measured(json, "units", changes->unit_name != NULL, changes->units[side]);
    json_end_object(json);
}

static void write_row_side(json_writer *json, const diff *changes, const diff_row *row,
                           pairing_side side)
{
    const profile *source = changes->pairs->profiles[side];
    if (!row->pair->functions[side]) {
        json_put_null(json, SIDE_KEYS[side]);
        return;
    }
    json_begin_object(json, SIDE_KEYS[side]);
    bool recorded = source->measures[source->measure].recorded;
    json_put_measured(json, "self_samples", recorded, row->self[side].samples);
    json_put_measured(json, "total_samples", recorded, row->total[side].samples);
    profile_put_value(json, "self", source->measure, recorded, row->self[side].value);
    profile_put_value(json, "total", source->measure, recorded, row->total[side].value);
    json_put_measured(json, "calls", row->counted, row->calls[side]);
    json_put_measured(json, "executions", row->counted, row->executions[side]);
    json_end_object(json);
}

static const char *status_of(const function_pair *pair)
{
    if (!pair->functions[SIDE_BASE] || !pair->functions[SIDE_NEW])
        return pair->functions[SIDE_NEW] ? "added" : "removed";
    return pair->same_code ? "same" : "changed";
}

static void write_row(json_writer *json, const diff *changes, const diff_row *row)
{
    json_begin_row(json);
    profile_put_identity(json, row->module, row->function);
    json_put_text(json, "status", status_of(row->pair));
    for (int side = 0; side < SIDE_COUNT; side++)
        write_row_side(json, changes, row, side);
    put_figure(json, "self_growth_points", changes->measured, diff_self_growth(changes, row));
    put_figure(json, "total_growth_points", changes->measured, diff_total_growth(changes, row));
    if (changes->measured)
        json_put_bool(json, "exceeds_noise", diff_exceeds_noise(changes, row));
    else
        json_put_null(json, "exceeds_noise");
    put_figure(json, "share_growth_points", row->counted, diff_share_growth(changes, row));
    put_figure(json, "count_growth_percent", row->counted, diff_count_growth(changes, row));
    put_figure(json, "value_growth_percent", changes->measured, diff_value_growth(changes, row));
    json_put_double(json, "block_overlap", row->overlap);
    json_end_object(json);
}

static void write_agreement(json_writer *json, const diff *changes)
{
    json_begin_object(json, "block_overlap");
    json_put_count(json, "functions", changes->overlap_count);
    json_put_double(json, "mean", changes->mean_overlap);
    json_put_double(json, "weighted", changes->weighted_overlap);
    json_end_object(json);

    json_begin_object(json, "hot_sets");
    json_put_text(json, "measure",
                  changes->counts == PROFILE_COUNTS_NONE ? measure_table[changes->measure].name
                                                         : "executions");
    json_put_double(json, "percent", changes->hot.percent);
    for (int side = 0; side < SIDE_COUNT; side++)
        json_put_count(json, SIDE_KEYS[side], changes->hot.sizes[side]);
    json_put_count(json, "shared", changes->hot.shared);
    json_put_double(json, "agreement", changes->hot.agreement);
    json_end_object(json);
}

static void write_breaches(json_writer *json, const gate_breaches *breaches)
{
    json_begin_array(json, "breaches");
    for (size_t index = 0; index < breaches->count; index++) {
        const gate_breach *breach = &breaches->items[index];
        json_begin_object(json, NULL);
        json_put_text(json, "kind", gate_names[breach->kind]);
        json_put_double(json, "threshold", breach->threshold);
        json_put_double(json, "growth", breach->growth);
        if (breach->row) {
            json_begin_object(json, "function");
            profile_put_identity(json, breach->row->module, breach->row->function);
            json_end_object(json);
        } else {
            json_put_null(json, "function");
        }
        json_end_object(json);
    }
    json_end_array(json);
}

static double growth(const diff *changes, const diff_row *row)
{
    if (changes->measure != MEASURE_TIME)
        return diff_value_growth(changes, row);
    return changes->measured ? diff_self_growth(changes, row) : diff_count_growth(changes, row);
}

void diff_write_json(FILE *stream, const diff *changes, const gate_breaches *breaches)
{
    json_writer json = json_begin_document(stream);
    for (int side = 0; side < SIDE_COUNT; side++)
        write_profile(&json, changes, side);
    put_figure(&json, "count_growth_percent", changes->counts != PROFILE_COUNTS_NONE,
               diff_whole_count_growth(changes));
    json_put_text(&json, "measure", measure_table[changes->measure].name);
    put_figure(&json, "value_growth_percent", changes->measured, diff_whole_value_growth(changes));
    write_agreement(&json, changes);
    write_breaches(&json, breaches);
    diff_ranking ranking = {0};
    diff_rank_rows(changes, growth, -INFINITY, &ranking);
    json_begin_array(&json, "functions");
    for (size_t index = 0; index < ranking.count; index++)
        write_row(&json, changes, ranking.items[index].row);
    json_end_array(&json);
    json_end_document(&json);
    bp_array_fini(&ranking);
}
