/* A method that ran, as it is exported. */
#ifndef SERVER_PGO_METHOD_H
#define SERVER_PGO_METHOD_H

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

typedef BP_ARRAY(pgo_method) pgo_methods;

static inline const char *pgo_method_name(const pgo_method *method)
{
    return clr_assembly_string(&method->file->assembly, method->function->token, CLR_METHOD_NAME);
}

#endif
