#include "server/compare/gate.h"

#include <errno.h>

const char *const gate_names[] = {"time", "share", "count"};

static int check_measured(const diff *changes, gate_kind kind, bp_error *error)
{
    if (kind == GATE_TIME && !changes->timed)
        return bp_fail(error, -ENODATA,
                       "--time-threshold needs samples in both traces; record for longer");
    if (kind != GATE_TIME &&
        (changes->executions[SIDE_BASE] == 0 || changes->executions[SIDE_NEW] == 0))
        return bp_fail(error, -ENODATA,
                       "--%s-threshold needs counts in both traces; record with --counts blocks",
                       gate_names[kind]);
    for (int side = 0; side < SIDE_COUNT && kind == GATE_COUNT && !changes->unit_name; side++)
        if (!changes->pairs->profiles[side]->complete)
            return bp_fail(error, -ENODATA,
                           "the %s trace was cut short, so its counts are too low for "
                           "--count-threshold; record it again, or compare with --per",
                           side == SIDE_BASE ? "base" : "new");
    return 0;
}

static void find_breaches(const diff *changes, gate_kind kind, double threshold,
                          gate_breaches *breaches)
{
    static diff_measure *const measures[] = {
        [GATE_TIME] = diff_self_growth,
        [GATE_SHARE] = diff_share_growth,
        [GATE_COUNT] = diff_count_growth,
    };
    if (kind == GATE_COUNT && diff_whole_count_growth(changes) > threshold)
        *bp_array_push(breaches) =
            (gate_breach){kind, NULL, diff_whole_count_growth(changes), threshold};
    diff_ranking ranking = {0};
    diff_rank_rows(changes, measures[kind], threshold, &ranking);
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
