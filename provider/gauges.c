#include "provider/gauges.h"

typedef enum { HEAP, CALLS, BLOCKS, LOST_SAMPLES, GAUGE_COUNT } gauge;
_Static_assert(GAUGE_COUNT == BP_GAUGES, "a session keeps the last value of each");

static bp_writer_instrument instrument_of(const bp_session *session, gauge which)
{
    static const bp_writer_instrument instruments[GAUGE_COUNT] = {
        [HEAP] = {.name = "blockpipe.heap.size", "By", "The memory that the VMs manage.", false},
        [CALLS] = {.name = "blockpipe.calls", "{call}", "Functions that were entered.", true},
        [BLOCKS] = {.name = "blockpipe.blocks", "{block}", "Basic blocks that were entered.", true},
        [LOST_SAMPLES] = {.name = "blockpipe.samples.lost",
                          "{sample}",
                          "Samples that open sessions dropped for a slow reader.",
                          false},
    };
    bp_writer_instrument instrument = instruments[which];
    instrument.session_id = session->request.gauge_session;
    instrument.meter = session->request.gauge_meter;
    return instrument;
}

/* False if it is not measured. */
static bool measure(const bp_session *session, gauge which, uint64_t *value)
{
    const bp_provider *provider = session->provider;
    bool is_measured = which == LOST_SAMPLES;
    *value = 0;
    if (which == CALLS || which == BLOCKS) {
        bp_counts counts = which == CALLS ? BP_COUNTS_CALLS : BP_COUNTS_BLOCKS;
        *value = session->scan.totals[counts];
        return session->request.counts >= counts;
    }
    for (const bp_vm *vm = NULL; which == HEAP && (vm = bp_next_vm(provider, vm));) {
        is_measured |= vm->heap_bytes > 0;
        *value += vm->heap_bytes;
    }
    for (const bp_session *other = NULL;
         which == LOST_SAMPLES && (other = bp_next_session(provider, other));)
        *value += other->samples.lost;
    return is_measured;
}

void bp_gauges_announce(bp_session *session)
{
    for (gauge which = 0; which < GAUGE_COUNT; which++) {
        bp_writer_instrument instrument = instrument_of(session, which);
        bp_write_instrument(&session->writer, session->start_ns, &instrument);
    }
}

void bp_gauges_publish(bp_session *session)
{
    uint64_t now_ns = bp_now_ns(session->provider);
    for (gauge which = 0; which < GAUGE_COUNT; which++) {
        uint64_t value = 0;
        if (!measure(session, which, &value))
            continue;
        bp_writer_instrument instrument = instrument_of(session, which);
        bp_write_measurement(&session->writer, now_ns, &instrument, value,
                             value - session->gauges.published[which]);
        session->gauges.published[which] = value;
    }
}
