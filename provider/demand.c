#include "provider/demand.h"

static bool is_outside(const bp_vm *vm)
{
    for (const bp_track *track = NULL; (track = bp_next_track(vm, track));)
        if (!__atomic_load_n(&track->is_outside, __ATOMIC_ACQUIRE))
            return false;
    return bp_next_track(vm, NULL) != NULL;
}

static void interrupt(bp_vm *vm, uint32_t wants)
{
    if (__atomic_load_n(&vm->wants, __ATOMIC_RELAXED) == 0)
        vm->wanted_since_ns = bp_platform_now_ns();
    __atomic_fetch_or(&vm->wants, wants, __ATOMIC_ACQ_REL); /* see bp_vm_poll() */
    vm->options.interrupt(vm->options.user);
}

uint64_t bp_demand_ask(bp_provider *provider, uint32_t wants)
{
    provider->last_question++;
    for (bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));) {
        uint32_t useless = (vm->options.refresh_counters ? 0 : BP_WANT_COUNTERS) |
                           (vm->options.heap_bytes ? 0 : BP_WANT_HEAP);
        if (wants & ~useless) {
            vm->asked = provider->last_question;
            interrupt(vm, wants & ~useless);
        }
    }
    return provider->last_question;
}

static void start_timelines(const bp_provider *provider)
{
    uint64_t now_ns = bp_now_ns(provider);
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));)
        for (bp_track *track = NULL; (track = bp_next_track(vm, track));)
            track->covered_ns = now_ns;
}

/* Probes that fire once cost a dying process less than taking them out would. */
static bool can_stay_to_the_end(const bp_provider *provider)
{
    const bp_probes *probes = &provider->probes;
    return probes->covering && probes->counts == BP_COUNTS_NONE && !probes->samples &&
           bp_platform_is_terminating(provider->loop);
}

uint64_t bp_demand_update(bp_provider *provider, uint32_t wants)
{
    bp_probes probes = {0};
    bool is_sampling = false, are_all_heirs = true;
    provider->wants_marks = false;
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));) {
        const bp_request *request = &session->request;
        is_sampling |= request->interval_ns && bp_session_takes_samples(session);
        if (!bp_session_needs_probes(session))
            continue;
        provider->wants_marks |= request->records;
        probes.covering += request->covered;
        are_all_heirs &= session->last_inherited_id != 0 && request->covered;
        if (request->counts > probes.counts && !request->covered)
            probes.counts = request->counts;
        if (request->interval_ns && (!probes.samples || request->interval_ns < probes.interval_ns))
            probes.interval_ns = request->interval_ns;
        probes.samples = probes.interval_ns != 0;
    }
    if (probes.samples && !is_sampling)
        start_timelines(provider);
    probes.sample_points = provider->options.driver == BP_DRIVER_HOST &&
                           !__atomic_load_n(&provider->is_finished, __ATOMIC_RELAXED) &&
                           (!bp_platform_is_event_driven || provider->session_count > 0);
    probes.shadow_stack = provider->call_watch.options.report != NULL;
    probes.inherits = probes.covering && are_all_heirs;
    wants |= can_stay_to_the_end(provider) ? 0 : BP_WANT_PROBES;
    provider->probes = probes;
    return bp_demand_ask(provider, wants);
}

static bool has_answered(const bp_vm *vm, uint64_t question)
{
    return vm->answered >= bp_earlier(question, vm->asked);
}

static bool can_do_without(const bp_session *session, const bp_vm *vm)
{
    const bp_request *request = &session->request;
    return vm->excused >= session->question ||
           (vm->options.sampling == BP_SAMPLE_NEVER && request->counts == BP_COUNTS_NONE &&
            !request->allocations && !request->heap_limit_bytes);
}

static uint64_t deadline_of(const bp_provider *provider, uint64_t question,
                            const bp_session *session)
{
    uint64_t deadline_ns = 0;
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));) {
        if (has_answered(vm, question) || (session && can_do_without(session, vm)))
            continue;
        /* One that is in the middle of answering is not blocked, however slow it may be. */
        if (vm->is_answering)
            return BP_NEVER;
        if (!is_outside(vm) || vm->options.refresh_counters)
            deadline_ns = bp_later(deadline_ns, vm->wanted_since_ns +
                                                    vm->options.answer_timeout_ms * BP_MILLISECOND);
    }
    return deadline_ns;
}

uint64_t bp_demand_deadline(const bp_provider *provider, uint64_t question)
{
    return deadline_of(provider, question, NULL);
}

uint64_t bp_demand_session_deadline(const bp_session *session)
{
    return deadline_of(session->provider, session->question, session);
}

bool bp_demand_counts_late(const bp_session *session)
{
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(session->provider, vm));)
        if (vm->excused >= session->start_question && vm->answered < session->start_question)
            return session->request.counts != BP_COUNTS_NONE || session->request.allocations;
    return false;
}

bool bp_demand_has_refreshing_vm(const bp_provider *provider)
{
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));)
        if (vm->options.refresh_counters)
            return true;
    return false;
}

bool bp_demand_has_owing_vm(const bp_provider *provider)
{
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));)
        if (bp_vm_owes_counts(vm))
            return true;
    return false;
}

bool bp_demand_postpones_baseline(const bp_provider *provider)
{
    bool is_counting = provider->probes.counts != BP_COUNTS_NONE || provider->probes.covering;
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));)
        if (vm->options.refresh_counters || (is_counting && bp_vm_counts_as_it_switches(vm)))
            return true;
    return false;
}

bool bp_demand_lacks_counters(const bp_provider *provider, uint64_t question)
{
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));)
        if (vm->options.refresh_counters && !has_answered(vm, question) && vm->vouched < question)
            return true;
    return false;
}

uint64_t bp_demand_next_instant(const bp_provider *provider, uint64_t time_ns)
{
    uint64_t instant_ns = BP_NEVER;
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if (bp_session_needs_probes(session) && session->request.interval_ns)
            instant_ns = bp_earlier(instant_ns,
                                    bp_first_instant_after(time_ns, session->request.interval_ns));
    return instant_ns;
}

bool bp_demand_tick(bp_provider *provider)
{
    bool is_heeded = false;
    for (bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));) {
        if (vm->options.sampling >= BP_SAMPLE_ON_OWN_TIMER)
            continue;
        for (bp_track *track = NULL; (track = bp_next_track(vm, track));)
            is_heeded |= __atomic_exchange_n(&track->sampler.threshold, INT32_MAX,
                                             __ATOMIC_SEQ_CST) != INT32_MAX;
        if (vm->options.sampling == BP_SAMPLE_ON_INTERRUPT &&
            !(__atomic_load_n(&vm->wants, __ATOMIC_RELAXED) & BP_WANT_SAMPLES) && !is_outside(vm))
            interrupt(vm, BP_WANT_SAMPLES);
    }
    return is_heeded;
}

bool bp_demand_needs_ticks(const bp_provider *provider)
{
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));)
        if (vm->options.sampling < BP_SAMPLE_ON_OWN_TIMER)
            return true;
    return false;
}
