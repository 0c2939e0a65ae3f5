/* What an export holds, in any format: the selected methods, checked against the present
 * assemblies, with their records and instances. */
#ifndef SERVER_PGO_PLAN_H
#define SERVER_PGO_PLAN_H

#include "server/pgo/edges.h"
#include "server/pgo/instances.h"

typedef struct {
    const profile_function *function;
    BP_ARRAY(const profile_function *) versions; /* that and any others which are this method */
    const pgo_file *file;
    uint64_t executions;
    pgo_body body;
    pgo_counts counts; /* none if only calls were counted */
    bool wide;         /* a count needs 64 bits */
    bool has_recorded_instances;
    pgo_instances instances;
} pgo_method;

typedef struct {
    pgo_modules modules;
    bp_intern names;
    BP_ARRAY(pgo_method) methods; /* the hottest first */
    size_t candidates;            /* how many methods ran, selected or not */
    double left_out_percent;      /* the share of all executions that is not selected... */
    const profile_function *hottest_left_out; /* ...and its largest part, or NULL */
} pgo_plan;

/* Call pgo_plan_fini() whatever it returns. */
int pgo_plan_init(pgo_plan *plan, const profile *source, const pgo_options *options,
                  bp_error *error);
void pgo_plan_fini(pgo_plan *plan);

/* Tells the user what the export holds, and what it does not. */
void pgo_plan_summarize(const pgo_plan *plan, bool with_counts);

const char *pgo_method_name(const pgo_method *method);

/* Says that the method's assembly is damaged. */
int pgo_fail_damaged(bp_error *error, const pgo_method *method);

#endif
