/* Sums of long stretches of the history, so that a range goes through its entries only at its
 * edges. Threads that share their stacks have many rows for each, so a digest joins the time of all
 * threads, and gives it to any one of them. Only resting rows stay apart. Zeroed, there are none.
 */
#ifndef SERVER_PROFILE_STORE_DIGESTS_H
#define SERVER_PROFILE_STORE_DIGESTS_H

#include "server/profile/store/scope.h"
#include "server/profile/store/timeline.h"

typedef struct {
    stack_row more; /* its figures wrap around for what was taken back */
    uint32_t row;
} __attribute__((packed, aligned(4))) digest_sum;

typedef struct {
    BP_ARRAY(digest_sum) sums;    /* none if they would have saved little */
    profile_indexes resting_rows; /* by thread, when it was made */
    uint32_t row_end;             /* above all its rows */
    bool has_levels;              /* which count for every later range too */
    uint64_t earliest_ns;
    uint64_t latest_ns;
} history_digest;

typedef BP_ARRAY(history_digest) digest_table;

void digests_fini(digest_table *digests);

/* Makes those that the history has grown long enough for. */
void digests_extend(digest_table *digests, const sample_timeline *timeline);

typedef void digest_handler(void *user, const history_digest *digest);

/* As rows_replay() from the start, for a scope that has all threads and tasks. Where a digest
 * serves, it is handed over in place of its entries. The entries of
 * `resting_rows`, which are by thread, are joined with no others. */
bool digests_replay(const digest_table *digests, const row_table *rows, const query_scope *scope,
                    const profile_indexes *resting_rows, row_entry_handler *on_entry,
                    digest_handler *on_digest, void *user);

#endif
