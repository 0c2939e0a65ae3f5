/* Tells VMs what sessions need of them, and follows their answers. All under the lock. */
#ifndef PROVIDER_DEMAND_H
#define PROVIDER_DEMAND_H

#include "provider/state.h"

static inline bool bp_session_needs_probes(const bp_session *session)
{
    return session->state != BP_SESSION_PREPARING && !bp_session_has_stopped(session);
}

/* Interrupts the VMs that have something to do for these BP_WANT_ flags. Gives the question. */
uint64_t bp_demand_ask(bp_provider *provider, uint32_t wants);

/* Recomputes the probes after a session changed state, and asks for them along with `wants`. */
uint64_t bp_demand_update(bp_provider *provider, uint32_t wants);

/* By the system's clock, when the VMs that have not answered count as blocked; 0 if all have. */
uint64_t bp_demand_deadline(const bp_provider *provider, uint64_t question);

/* The same for the question that starts or stops a session, which some VMs need not answer. */
uint64_t bp_demand_session_deadline(const bp_session *session);

/* Whether a session that counts is beginning without a VM that was excused. */
bool bp_demand_counts_late(const bp_session *session);

bool bp_demand_has_refreshing_vm(const bp_provider *provider);

/* Whether its counters may rise in switch_probes, for what ran before. */
static inline bool bp_vm_counts_as_it_switches(const bp_vm *vm)
{
    return vm->options.gather_counters && vm->options.tell_frames;
}

/* Whether such a VM has yet to answer. */
static inline bool bp_vm_owes_counts(const bp_vm *vm)
{
    return bp_vm_counts_as_it_switches(vm) && vm->answered < vm->asked;
}

bool bp_demand_has_owing_vm(const bp_provider *provider);

/* Whether a session that starts now must take its baseline after the VMs have switched. */
bool bp_demand_postpones_baseline(const bp_provider *provider);

/* Whether a VM whose counters need refreshing has left the question unanswered. */
bool bp_demand_lacks_counters(const bp_provider *provider, uint64_t question);

/* The first instant after `time_ns` of any session. Serving a coarse session from a finer one's
 * samples would favour those that follow long gaps. */
uint64_t bp_demand_next_instant(const bp_provider *provider, uint64_t time_ns);

/* Says that a sample is due to every VM that leaves its timing to the provider. Gives false if none
 * of them had taken notice of the last time. */
bool bp_demand_tick(bp_provider *provider);
bool bp_demand_needs_ticks(const bp_provider *provider);

#endif
