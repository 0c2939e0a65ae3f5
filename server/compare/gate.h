/* Thresholds on a diff, for failing a CI job. */
#ifndef SERVER_COMPARE_GATE_H
#define SERVER_COMPARE_GATE_H

#include "server/compare/diff.h"

typedef enum { GATE_TIME, GATE_SHARE, GATE_COUNT, GATE_MEASURE, GATE_KIND_COUNT } gate_kind;

/* "time", "share", "count" and "measure". */
extern const char *const gate_names[];

typedef struct {
    gate_kind kind;
    const diff_row *row; /* NULL for the whole program */
    double growth;
    double threshold;
} gate_breach;

typedef BP_ARRAY(gate_breach) gate_breaches;

/* `thresholds` has one for each kind; a negative one is off. Fails if the profiles lack what a
 * threshold needs, since a gate that cannot see must not pass. */
int gate_check(const diff *changes, const double *thresholds, gate_breaches *breaches,
               bp_error *error);

#endif
