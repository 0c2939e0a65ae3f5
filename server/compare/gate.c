#include "server/compare/gate.h"

#include <errno.h>

const char *const gate_names[] = {"time", "share", "count", "measure"};

static int check_measured(const diff *changes, gate_kind kind, bp_error *error)
{
    bool is_of_counts = kind == GATE_SHARE || kind == GATE_COUNT;
    if (!is_of_counts && !changes->measured)
        return bp_fail(error, -ENODATA,
                       "--%s-threshold needs samples in both traces; record for longer",
                       gate_names[kind]);
    if (is_of_counts && (changes->executions[SIDE_BASE] == 0 || changes->executions[SIDE_NEW] == 0))
        return bp_fail(error, -ENODATA,
                       "--%s-threshold needs counts in both traces; record with --counts blocks",
                       gate_names[kind]);
    bool is_of_totals = kind == GATE_COUNT || kind == GATE_MEASURE;
    for (int side = 0; side < SIDE_COUNT && is_of_totals && !changes->unit_name; side++)
        if (!changes->pairs->profiles[side]->complete)
            return bp_fail(error, -ENODATA,
                           "the %s trace was cut short, so its %s are too low for "
                           "--%s-threshold; record it again, or compare with --per",
                           side == SIDE_BASE ? "base" : "new", is_of_counts ? "counts" : "values",
                           gate_names[kind]);
    return 0;
}

static void find_breaches(const diff *changes, gate_kind kind, double threshold,
                          gate_breaches *breaches)
{
    static diff_figure *const figures[] = {
        [GATE_TIME] = diff_self_growth,
        [GATE_SHARE] = diff_share_growth,
        [GATE_COUNT] = diff_count_growth,
        [GATE_MEASURE] = diff_value_growth,
    };
    double whole = kind == GATE_COUNT     ? diff_whole_count_growth(changes)
                   : kind == GATE_MEASURE ? diff_whole_value_growth(changes)
                                          : 0;
    if (whole > threshold)
        *bp_array_push(breaches) = (gate_breach){kind, NULL, whole, threshold};
    diff_ranking ranking = {0};
    diff_rank_rows(changes, figures[kind], threshold, &ranking);
    for (size_t index = 0; index < ranking.count; index++)
        *bp_array_push(breaches) =
            (gate_breach){kind, ranking.items[index].row, ranking.items[index].value, threshold};
    bp_array_fini(&ranking);
}

int gate_check(const diff *changes, const double *thresholds, gate_breaches *breaches,
               bp_error *error)
{
    for (gate_kind kind = 0; kind < GATE_KIND_COUNT; kind++) {
        if (thresholds[kind] < 0)
            continue;
        int result = check_measured(changes, kind, error);
        if (result < 0)
            return result;
        find_breaches(changes, kind, thresholds[kind], breaches);
    }
    return 0;
}
