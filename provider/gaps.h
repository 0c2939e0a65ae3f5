/* What a trace lacks, and why: each kind is counted apart, and told to the session's reader. */
#ifndef PROVIDER_GAPS_H
#define PROVIDER_GAPS_H

#include "provider/state.h"

/* While a session may need it, the pump's thread takes a turn this often, which tells it when the
 * process was stopped. */
#define BP_PULSE_NS (20 * BP_MILLISECOND)
bool bp_gaps_need_pulse(const bp_provider *provider);

/* At the start of each turn, with the system's time. Under pump_lock alone. */
void bp_gaps_look_for_stop(bp_provider *provider, uint64_t now_ns);

/* The rest is under the lock. */

/* Takes from `rest` its first piece in which the process was not stopped. False if none is left. */
bool bp_gaps_next_piece(const bp_provider *provider, bp_stretch *rest, bp_stretch *piece);

/* The program was to wait for a tool, and starts without one. */
void bp_gaps_miss_start(bp_provider *provider);

/* For a session that begins. Gives how long the program has run that should have waited for it. */
uint64_t bp_gaps_begin(bp_session *session);

/* Around fork(), if the child should be recorded: the count of those that are not is shared. */
void bp_gaps_expect_child(bp_provider *provider);
void bp_gaps_become_child(bp_provider *provider);
void bp_gaps_miss_this_child(const bp_provider *provider);
void bp_gaps_fini(bp_provider *provider);

/* Adds a record with what the session has lost since the last, if anything. */
void bp_gaps_report(bp_session *session);

#endif
