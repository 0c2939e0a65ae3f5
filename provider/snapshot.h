/* A session's walks over all counters. Each goes on where it left off, and gives true when it is
 * done and false when the pump's slice is used up or the reader must catch up. Under the lock. */
#ifndef PROVIDER_SNAPSHOT_H
#define PROVIDER_SNAPSHOT_H

#include "provider/state.h"

/* Above this backlog, snapshots are put off. */
#define BP_QUIET_BACKLOG_BYTES (128U << 10)

bool bp_snapshot_take_baseline(bp_session *session);

/* Describes new functions and writes what has changed. */
void bp_snapshot_begin(bp_session *session);
bool bp_snapshot_continue(bp_session *session);

/* After the last snapshot: the rundown, and the extension's totals. */
bool bp_snapshot_run_down(bp_session *session);

/* False if memory ran out. */
bool bp_snapshot_note_place(bp_session *session, bp_place_kind kind, const bp_function *function,
                            uint32_t offset);

void bp_snapshot_init(bp_session *session);
void bp_snapshot_fini(bp_session *session);

#endif
