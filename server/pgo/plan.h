/* What an export holds, in any format: the selected methods, checked against the present
 * assemblies, with their records and instances. */
#ifndef SERVER_PGO_PLAN_H
#define SERVER_PGO_PLAN_H

#include "server/pgo/method.h"

typedef struct {
    pgo_modules modules;
    bp_intern names;
    pgo_methods methods;     /* the hottest first */
    size_t candidates;       /* how many methods ran, selected or not */
    double left_out_percent; /* the share of all executions that is not selected... */
    const profile_function *hottest_left_out; /* ...and its largest part, or NULL */
} pgo_plan;

/* Call pgo_plan_fini() whatever it returns. */
int pgo_plan_init(pgo_plan *plan, const profile *source, const pgo_options *options,
                  bp_error *error);
void pgo_plan_fini(pgo_plan *plan);

/* Tells the user what the export holds, and what it does not. */
void pgo_plan_summarize(const pgo_plan *plan, bool with_counts);

/* Says that the method's assembly is damaged. */
int pgo_fail_damaged(bp_error *error, const pgo_method *method);

#endif
