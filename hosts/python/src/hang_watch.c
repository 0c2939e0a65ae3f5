#include "hosts/python/src/catalog.h"

#include <blockpipe/observer.h>

#include "base/hash.h"
#include "hosts/python/src/hang_watch.h"
#include "hosts/python/src/helper_thread.h"
#include "hosts/python/src/peek.h"

/* A thread that runs bytecode gives the GIL up within milliseconds of being asked. */
#define PATIENCE_NS (500 * NS_PER_MS)
#define LOOK_PERIOD_NS (50 * NS_PER_MS)

enum { MOST_THREADS = 100000 };

static struct {
    bool is_session_waiting;
    uint64_t place;
    uint64_t since_ns;
    uint64_t due_ns;
} watch;

/* A fingerprint of which thread has the GIL and where it is, or 0 if none was found to. */
static uint64_t place_of_holder(void)
{
    const PyThreadState *address = PyInterpreterState_ThreadHead(PyInterpreterState_Main());
    PyThreadState state;
    for (int seen = 0; seen < MOST_THREADS && peek(&state, address, sizeof state); seen++) {
        frame_view frame = {0};
        if (state._status.active) {
            frame_peek(&frame, peek_pointer((const void *)frame_slot(&state, address)));
            return bp_hash_number(state.id ^ bp_hash_number((uintptr_t)frame.instruction)) | 1;
        }
        address = state.next;
    }
    return 0;
}

uint64_t hang_watch_step(bp_vm *vm, bool is_boundary, bool is_waiting)
{
    watch.is_session_waiting = is_waiting && (watch.is_session_waiting || is_boundary);
    if (!is_waiting)
        watch.place = 0;
    if (!watch.is_session_waiting)
        return 0;
    uint64_t now_ns = monotonic_ns();
    if (is_boundary && !watch.place)
        watch.due_ns = now_ns + LOOK_PERIOD_NS;
    if (now_ns < watch.due_ns)
        return watch.due_ns;
    uint64_t place = place_of_holder();
    if (place != watch.place || place == 0)
        watch.since_ns = now_ns;
    watch.place = place;
    watch.due_ns = now_ns + LOOK_PERIOD_NS;
    if (now_ns - watch.since_ns < PATIENCE_NS)
        return watch.due_ns;
    if (!bp_vm_excuse(vm, catalog_publish_without_gil())) {
        watch.place = 0;
        return watch.due_ns;
    }
    watch.is_session_waiting = false;
    return 0;
}
