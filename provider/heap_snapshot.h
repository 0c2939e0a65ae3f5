/* A session's heap snapshot. Each VM walks its heap on its own thread and queues pieces, which the
 * pump writes while the walk goes on. All under the lock. */
#ifndef PROVIDER_HEAP_SNAPSHOT_H
#define PROVIDER_HEAP_SNAPSHOT_H

#include "base/cursor.h"
#include "provider/state.h"

/* How many VMs can list their heaps. */
size_t bp_heap_count_walkers(const bp_provider *provider);

/* The session that has waited longest for the VM's heap, or NULL. */
const bp_session *bp_heap_snapshot_owed_by(const bp_vm *vm);

/* Asks the VMs for their heaps, if the session takes a snapshot and has not had it. */
void bp_heap_snapshot_open(bp_session *session);

/* A piece is a run of events, each a u32 bp_memory_event, a u32 size and the payload. */
void bp_heap_snapshot_write(bp_session *session, bp_cursor piece);

/* Closes the snapshot once the VMs have given theirs. Gives when to look again. */
uint64_t bp_heap_snapshot_step(bp_session *session, uint64_t now_ns);

/* Closes it now, if it is open. */
void bp_heap_snapshot_close(bp_session *session);

#endif
