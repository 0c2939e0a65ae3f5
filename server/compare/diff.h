/* What changed between two profiles: the measure that they show, exact counts, and where in a
 * function the counts fall. */
#ifndef SERVER_COMPARE_DIFF_H
#define SERVER_COMPARE_DIFF_H

#include "base/error.h"
#include "server/profile/pairing.h"

/* A side that lacks the function has zeros. */
typedef struct {
    const function_pair *pair;
    const profile_function *function; /* this and its module name the row */
    const profile_module *module;
    profile_sum self[SIDE_COUNT];
    profile_sum total[SIDE_COUNT];
    bool counted; /* on each side that has it; otherwise the counts mean nothing */
    uint64_t calls[SIDE_COUNT];
    uint64_t executions[SIDE_COUNT];
    double overlap; /* from 0 to 1, or NAN if its blocks cannot be compared or never ran */
} diff_row;

/* The fewest functions that cover a share of the executions, or without counts of the self time. */
typedef struct {
    double percent;
    size_t sizes[SIDE_COUNT];
    size_t shared;
    double agreement; /* shared over the size of the union; NAN if both sets are empty */
} diff_hot_sets;

typedef struct {
    const pairing *pairs;
    BP_ARRAY(diff_row) rows; /* those that were sampled or ran, by module, line and name */
    measure_id measure;
    bool measured;         /* both have samples of time, or recorded another measure */
    profile_counts counts; /* what both have; with calls alone, executions are calls */
    uint64_t executions[SIDE_COUNT];
    uint64_t units[SIDE_COUNT]; /* of work, which counts are divided by; at first 1 */
    const char *unit_name;      /* NULL while the unit is the whole run */
    double mean_overlap;        /* these two are NAN if no function has an overlap */
    double weighted_overlap;    /* by shares of executions, if those are known */
    size_t overlap_count;
    diff_hot_sets hot;
} diff;

void diff_init(diff *self, const pairing *pairs, double hot_percent);
void diff_fini(diff *self);

/* Makes a call of the functions that match the glob the unit of work. */
int diff_set_unit(diff *self, const char *glob, bp_error *error);

/* How much a row grew. Each is 0 where it was not measured. */
typedef double diff_figure(const diff *self, const diff_row *row);
diff_figure diff_self_growth;  /* its share of the measure, in percentage points */
diff_figure diff_total_growth; /* the same with its callees */
diff_figure diff_share_growth; /* its share of the executions, in points */
diff_figure diff_count_growth; /* its executions per unit, in percent of all those of the base */
diff_figure diff_value_growth; /* its own value per unit, in percent of the base's whole */

/* The last two for the whole program. */
double diff_whole_count_growth(const diff *self);
double diff_whole_value_growth(const diff *self);

/* Whether the change in self time is more than twice the standard error of sampling. */
bool diff_exceeds_noise(const diff *self, const diff_row *row);

typedef struct {
    const diff_row *row;
    double value;
} diff_rank;

typedef BP_ARRAY(diff_rank) diff_ranking;

/* Replaces `ranking` with the rows whose figure is more than `floor`, largest first. */
void diff_rank_rows(const diff *self, diff_figure *figure, double floor, diff_ranking *ranking);

#endif
