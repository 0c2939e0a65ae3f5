/* What a session asks for, from a CollectTracing command or from a recording's options. */
#ifndef PROVIDER_REQUEST_H
#define PROVIDER_REQUEST_H

#include "provider/registry.h"
#include "schema/ipc.h"

#define BP_DEFAULT_INTERVAL_NS UINT64_C(1000000)
#define BP_MIN_INTERVAL_NS UINT64_C(10000)
#define BP_MAX_INTERVAL_NS UINT64_C(60000000000)
#define BP_MAX_FILTERS 256

typedef struct {
    bool records;     /* Blockpipe's own events */
    bool totals;      /* final counts in .NET's form */
    bool rundown;     /* names once more at the end */
    bool children;    /* forked children are to be recorded too, from their start */
    bool inherits;    /* and into this trace, so they need not repeat what it has */
    bool was_lowered; /* `counts` is less than was asked for */
    bool covered;     /* of the blocks, only whether they ran */
    bool allocations;
    bool pauses;
    bool takes_heap_at_end;
    bool cpu_clock;            /* samples only of the time on a processor */
    uint64_t heap_limit_bytes; /* that a heap snapshot may hold for its reader; 0 for no snapshot */
    bp_counts counts;
    uint64_t interval_ns; /* 0 for no samples */
    BP_ARRAY(char *) filters;
    bool filters_names;    /* some filter may tell the functions of one module apart */
    uint32_t last_verdict; /* of the filters: a module's id times 2, plus 1 if they select it */
    char *gauge_session;   /* NULL for no gauges */
    const char *gauge_meter;
    uint64_t gauge_period_ns;
} bp_request;

/* Both start a request that bp_request_fini() must end, and give 0, -EINVAL or -ENOMEM. */
int bp_request_from_command(bp_request *request, const bp_allocator *allocator,
                            const bp_provider_options *host, const bp_ipc_collect *collect);

/* Each text may be NULL. `filters` are globs between semicolons or newlines. */
int bp_request_for_file(bp_request *request, const bp_allocator *allocator,
                        const bp_provider_options *host, const char *counts, uint64_t interval_ns,
                        const char *filters);

void bp_request_fini(bp_request *request);

/* Such a session gets no stacks, so its reader is spared a map of addresses. */
static inline bool bp_request_only_covers(const bp_request *request)
{
    return request->covered && !request->interval_ns && !request->allocations;
}

/* What the request's mode and filters want of a function. */
bp_counts bp_request_counts(const bp_request *request, const bp_function *function);

/* False only if it wants no function of a module with this path. */
bool bp_request_may_count(const bp_request *request, const char *path);

/* Reads a number with a decimal point or comma, and perhaps one of ns, us, ms and s in any case. A
 * bare one counts `unit_ns`. */
bool bp_parse_time(const char *text, uint64_t unit_ns, uint64_t *time_ns);

#endif
