#include "server/compare/diff.h"

#include <errno.h>
#include <math.h>

#include "base/map.h"

/* 100 * part / whole, or 0 if the whole is. */
static double percent_of(uint64_t part, uint64_t whole)
{
    return whole > 0 ? 100 * ((double)part / (double)whole) : 0;
}

/* Blocks by offset or, in a function without them, edges by both of theirs. Gives the sum. */
static double index_counts(const profile_function *function, bp_map *counts)
{
    double sum = 0;
    for (size_t index = 0; index < function->blocks.count; index++) {
        const profile_block *block = &function->blocks.items[index];
        *bp_map_insert(counts, block->offset) = block->count;
        sum += (double)block->count;
    }
    for (size_t index = 0; function->blocks.count == 0 && index < function->edges.count; index++) {
        const profile_edge *edge = &function->edges.items[index];
        *bp_map_insert(counts, (uint64_t)edge->from_offset << 32 | edge->to_offset) = edge->count;
        sum += (double)edge->count;
    }
    return sum;
}

static bool has_flow_counts(const profile_function *function)
{
    return function->counts == PROFILE_COUNTS_BLOCKS || function->edges.count > 0;
}

/* The sum over the blocks of the smaller of their two shares, as dotnet-pgo defines it. */
static double overlap_of(const function_pair *pair)
{
    const profile_function *base = pair->functions[SIDE_BASE];
    const profile_function *newer = pair->functions[SIDE_NEW];
    if (!pair->same_code || !has_flow_counts(base) || !has_flow_counts(newer) ||
        base->blocks.count != newer->blocks.count)
        return NAN;
    bp_map base_counts = {0};
    bp_map new_counts = {0};
    double base_sum = index_counts(base, &base_counts);
    double new_sum = index_counts(newer, &new_counts);
    double overlap = base_sum + new_sum > 0 ? 0 : NAN;
    const bp_map_entry *entry;
    for (size_t position = 0; (entry = bp_map_next(&base_counts, &position));) {
        const uint64_t *count = bp_map_find(&new_counts, entry->key);
        if (entry->value > 0 && count && *count > 0)
            overlap += fmin((double)entry->value / base_sum, (double)*count / new_sum);
    }
    bp_map_fini(&base_counts);
    bp_map_fini(&new_counts);
    return overlap > 1 - 1e-12 ? 1 : overlap;
}

static void add_row(diff *self, const function_pair *pair)
{
    pairing_side named = function_pair_side(pair);
    diff_row row = {
        .pair = pair,
        .function = pair->functions[named],
        .module = &self->pairs->profiles[named]->modules.items[pair->functions[named]->module],
        .counted = self->counts != PROFILE_COUNTS_NONE,
        .overlap = overlap_of(pair)};
    bool seen = false;
    for (int side = 0; side < SIDE_COUNT; side++) {
        const profile_function *function = pair->functions[side];
        if (!function)
            continue;
        row.self[side] = function->self;
        row.total[side] = function->total;
        row.counted &= function->counts != PROFILE_COUNTS_NONE;
        row.calls[side] = function->calls;
        row.executions[side] = self->counts == PROFILE_COUNTS_BLOCKS
                                   ? profile_function_executions(function)
                                   : function->calls;
        seen |=
            function->total.samples > 0 || row.executions[side] > 0 || function->edges.count > 0;
    }
    for (int side = 0; side < SIDE_COUNT && row.counted; side++)
        self->executions[side] += row.executions[side];
    if (seen)
        *bp_array_push(&self->rows) = row;
}

static int compare_rows(const void *left_row, const void *right_row)
{
    const diff_row *left = left_row;
    const diff_row *right = right_row;
    int order = strcmp(left->module->name, right->module->name);
    if (order == 0)
        order = BP_COMPARE(left->function->line, right->function->line);
    if (order == 0)
        order = strcmp(left->function->name, right->function->name);
    return order != 0 ? order : BP_COMPARE(left->pair, right->pair);
}

static int compare_ranks(const void *left_rank, const void *right_rank)
{
    const diff_rank *left = left_rank;
    const diff_rank *right = right_rank;
    int order = BP_COMPARE(right->value, left->value);
    return order != 0 ? order : BP_COMPARE(left->row, right->row);
}

void diff_rank_rows(const diff *self, diff_figure *figure, double floor, diff_ranking *ranking)
{
    ranking->count = 0;
    for (size_t index = 0; index < self->rows.count; index++) {
        diff_rank rank = {&self->rows.items[index], figure(self, &self->rows.items[index])};
        if (rank.value > floor)
            *bp_array_push(ranking) = rank;
    }
    bp_array_sort(ranking, compare_ranks);
}

static double heat(const diff *self, const diff_row *row, pairing_side side)
{
    if (self->counts == PROFILE_COUNTS_NONE)
        return (double)row->self[side].value;
    return row->counted ? (double)row->executions[side] : 0;
}

static double base_heat(const diff *self, const diff_row *row)
{
    return heat(self, row, SIDE_BASE);
}

static double new_heat(const diff *self, const diff_row *row)
{
    return heat(self, row, SIDE_NEW);
}

static void compare_hot_sets(diff *self)
{
    diff_hot_sets *hot = &self->hot;
    bool *is_hot = bp_allocate(NULL, self->rows.count + 1);
    diff_ranking ranking = {0};
    for (int side = 0; side < SIDE_COUNT; side++) {
        diff_rank_rows(self, side == SIDE_BASE ? base_heat : new_heat, 0, &ranking);
        double whole = 0;
        for (size_t index = 0; index < ranking.count; index++)
            whole += ranking.items[index].value;
        double covered = 0;
        while (hot->sizes[side] < ranking.count && covered * 100 < whole * hot->percent) {
            diff_rank rank = ranking.items[hot->sizes[side]++];
            covered += rank.value;
            hot->shared += is_hot[rank.row - self->rows.items];
            is_hot[rank.row - self->rows.items] = true;
        }
    }
    size_t either = hot->sizes[SIDE_BASE] + hot->sizes[SIDE_NEW] - hot->shared;
    hot->agreement = either > 0 ? (double)hot->shared / (double)either : NAN;
    bp_array_fini(&ranking);
    bp_free(NULL, is_hot);
}

static void average_overlaps(diff *self)
{
    double sum = 0;
    double weighted_sum = 0;
    double weights = 0;
    for (size_t index = 0; index < self->rows.count; index++) {
        const diff_row *row = &self->rows.items[index];
        if (isnan(row->overlap))
            continue;
        double weight = percent_of(row->executions[SIDE_BASE], self->executions[SIDE_BASE]) +
                        percent_of(row->executions[SIDE_NEW], self->executions[SIDE_NEW]);
        self->overlap_count++;
        sum += row->overlap;
        weighted_sum += weight * row->overlap;
        weights += weight;
    }
    self->mean_overlap = self->overlap_count > 0 ? sum / (double)self->overlap_count : NAN;
    self->weighted_overlap = weights > 0 ? weighted_sum / weights : self->mean_overlap;
}

static bool has_measure(const profile *source)
{
    return source->measure == MEASURE_TIME ? source->time.ns > 0
                                           : source->measures[source->measure].recorded;
}

void diff_init(diff *self, const pairing *pairs, double hot_percent)
{
    const profile *base = pairs->profiles[SIDE_BASE];
    const profile *newer = pairs->profiles[SIDE_NEW];
    *self = (diff){.pairs = pairs,
                   .measure = base->measure,
                   .measured = has_measure(base) && has_measure(newer),
                   .counts = base->counts < newer->counts ? base->counts : newer->counts,
                   .units = {1, 1},
                   .hot.percent = hot_percent};
    if (base->counts_missing || newer->counts_missing || base->covered || newer->covered)
        self->counts = PROFILE_COUNTS_NONE;
    for (size_t index = 0; index < pairs->pairs.count; index++)
        add_row(self, &pairs->pairs.items[index]);
    bp_array_sort(&self->rows, compare_rows);
    average_overlaps(self);
    compare_hot_sets(self);
}

void diff_fini(diff *self)
{
    bp_array_fini(&self->rows);
}

int diff_set_unit(diff *self, const char *glob, bp_error *error)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        const profile *source = self->pairs->profiles[side];
        uint64_t calls = 0;
        for (size_t index = 0; index < source->functions.count; index++)
            if (profile_function_matches(source, &source->functions.items[index], glob))
                calls += source->functions.items[index].calls;
        if (calls == 0)
            return bp_fail(
                error, -ENOENT,
                "the %s trace counts no call of '%s'; 'blockpipe report' lists the names",
                side == SIDE_BASE ? "base" : "new", glob);
        self->units[side] = calls;
    }
    self->unit_name = glob;
    return 0;
}

static double points_of_growth(const diff *self, const profile_sum *sums)
{
    if (!self->measured)
        return 0;
    return percent_of(sums[SIDE_NEW].value, self->pairs->profiles[SIDE_NEW]->whole.value) -
           percent_of(sums[SIDE_BASE].value, self->pairs->profiles[SIDE_BASE]->whole.value);
}

double diff_self_growth(const diff *self, const diff_row *row)
{
    return points_of_growth(self, row->self);
}

double diff_total_growth(const diff *self, const diff_row *row)
{
    return points_of_growth(self, row->total);
}

double diff_share_growth(const diff *self, const diff_row *row)
{
    if (!row->counted)
        return 0;
    return percent_of(row->executions[SIDE_NEW], self->executions[SIDE_NEW]) -
           percent_of(row->executions[SIDE_BASE], self->executions[SIDE_BASE]);
}

/* Division rounds correctly, so equal rates give exactly 0. */
static double growth_per_unit(const diff *self, uint64_t base, uint64_t newer, uint64_t base_whole)
{
    double base_units = (double)self->units[SIDE_BASE];
    double growth = (double)newer / (double)self->units[SIDE_NEW] - (double)base / base_units;
    return growth == 0 ? 0 : 100 * growth / ((double)base_whole / base_units);
}

static double count_growth(const diff *self, const uint64_t *executions)
{
    return growth_per_unit(self, executions[SIDE_BASE], executions[SIDE_NEW],
                           self->executions[SIDE_BASE]);
}

double diff_count_growth(const diff *self, const diff_row *row)
{
    return row->counted ? count_growth(self, row->executions) : 0;
}

double diff_whole_count_growth(const diff *self)
{
    return count_growth(self, self->executions);
}

double diff_value_growth(const diff *self, const diff_row *row)
{
    return growth_per_unit(self, row->self[SIDE_BASE].value, row->self[SIDE_NEW].value,
                           self->pairs->profiles[SIDE_BASE]->whole.value);
}

double diff_whole_value_growth(const diff *self)
{
    uint64_t base = self->pairs->profiles[SIDE_BASE]->whole.value;
    return growth_per_unit(self, base, self->pairs->profiles[SIDE_NEW]->whole.value, base);
}

bool diff_exceeds_noise(const diff *self, const diff_row *row)
{
    double base_samples = (double)self->pairs->profiles[SIDE_BASE]->whole.samples;
    double new_samples = (double)self->pairs->profiles[SIDE_NEW]->whole.samples;
    double pooled = ((double)row->self[SIDE_BASE].samples + (double)row->self[SIDE_NEW].samples) /
                    (base_samples + new_samples);
    double standard_error = sqrt(pooled * (1 - pooled) * (1 / base_samples + 1 / new_samples));
    return fabs(diff_self_growth(self, row)) / 100 > 2 * standard_error;
}
