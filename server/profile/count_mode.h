/* What is counted: as a session asks for it, and as a profile has it. Each of the first three has
 * all that the one before has. */
#ifndef SERVER_PROFILE_COUNT_MODE_H
#define SERVER_PROFILE_COUNT_MODE_H

#include "schema/records.pb-c.h"

typedef enum {
    PROFILE_COUNTS_NONE = BP__COUNTS__COUNTS_NONE,
    PROFILE_COUNTS_CALLS = BP__COUNTS__COUNTS_CALLS,
    PROFILE_COUNTS_BLOCKS = BP__COUNTS__COUNTS_BLOCKS,
    /* Only whether each block ran. It is only asked for: a profile then has blocks, and a flag. */
    PROFILE_COUNTS_COVERED
} profile_counts;

/* By mode, and then NULL. */
extern const char *const profile_counts_names[];

/* A mode that a later release added is none. */
profile_counts profile_counts_from_wire(Bp__Counts counts);

#endif
