/* What every exporter is given. */
#ifndef SERVER_EXPORT_EXPORTER_H
#define SERVER_EXPORT_EXPORTER_H

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "server/heap/graph.h"
#include "server/profile/budget.h"
#include "server/profile/trace_file.h"
#include "server/support/message.h"
#include "server/support/source.h"

/* Only `profile` is required; zero is the default of all else. Everything is borrowed. */
typedef struct {
    const profile *profile;
    trace_file *trace;    /* the profile's, opened for replay; gives the order of the samples */
    source_paths sources; /* where the present code is */

    /* For pprof that goes to a store. */
    size_t most_frames; /* a deeper stack loses its middle; 0 keeps all */
    bool without_threads;

    /* For the compiler's formats. */
    const char *const *assemblies; /* by default those that the trace names */
    size_t assembly_count;
    double hot_percent; /* 0 takes every method that ran */
    bool edges;
    bool for_mono;

    message_handler *on_warning;
    message_handler *on_summary;
} export_request;

/* Gives 0 or a negative errno. Failed writes show in ferror(), for the caller to check. */
typedef int export_function(const export_request *request, FILE *stream, bp_error *error);
typedef int export_heap_function(const heap_graph *graph, FILE *stream, bp_error *error);

/* Fails by name if the budget has run out. */
int export_check_budget(const work_budget *budget, bp_error *error);

/* What was profiled. */
const char *export_title(const profile *source);

/* What the profile lacks, or "". The caller frees it. */
char *export_caveats(const profile *source);

#endif
