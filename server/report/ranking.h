/* Which functions a report lists, and in what order. */
#ifndef SERVER_REPORT_RANKING_H
#define SERVER_REPORT_RANKING_H

#include "server/profile/profile.h"

typedef enum {
    RANK_BY_SELF,
    RANK_BY_RUNNING,
    RANK_BY_TOTAL,
    RANK_BY_CALLS,
    RANK_BY_BLOCKS,
    RANK_AS_IN_JSON /* by self, with ties broken as scripts have always had them */
} ranking_order;

/* Every function, but for those that a selection left nothing of. The caller finishes the list. */
profile_indexes ranking_of(const profile *source, ranking_order order);

/* For each function, 0 if it has no other version, and otherwise its number among them from 1.
 * Versions share module path, name and position, and differ in their code or its blocks. */
profile_indexes ranking_versions(const profile *source);

#endif
