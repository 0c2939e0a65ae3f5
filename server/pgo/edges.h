/* Turns block counts into the edge counts that .NET 10's JIT would have collected itself. */
#ifndef SERVER_PGO_EDGES_H
#define SERVER_PGO_EDGES_H

#include "schema/dotnet_pgo.h"
#include "server/pgo/il.h"

typedef BP_ARRAY(bp_pgo_count) pgo_counts;

typedef enum {
    PGO_EDGES_DERIVED,
    PGO_EDGES_NEEDLESS, /* the method never chooses between two ways */
    PGO_EDGES_UNSURE
} pgo_edges_outcome;

/* Replaces the block counts in `counts`, which must all be at the start of a block, and only when
 * it gives PGO_EDGES_DERIVED. */
pgo_edges_outcome pgo_edges_derive(const pgo_body *body, pgo_counts *counts);

#endif
