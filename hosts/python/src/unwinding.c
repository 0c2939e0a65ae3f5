#include "hosts/python/src/unwinding.h"

#include <opcode.h>

#include "base/hash.h"
#include "base/map.h"

/* The places that tracebacks point to. Finding them takes a pass over the heap, so it is put off
 * until a frame is met that something refers to. */
static struct {
    bp_map places;
    bool searched;
    bool incomplete;
} tracebacks;

static uint64_t place_key(const void *object, int offset)
{
    return bp_hash_number((uintptr_t)object) + (uint64_t)offset;
}

static int note_traceback(PyObject *object, void *unused)
{
    (void)unused;
    const PyTracebackObject *entry = (PyTracebackObject *)object;
    if (PyTraceBack_Check(object) &&
        !bp_map_insert(&tracebacks.places, place_key(entry->tb_frame, entry->tb_lasti)))
        tracebacks.incomplete = true;
    return 1;
}

bool unwinding_is_possible(const void *frame, const bytecode *code, uint32_t unit)
{
    if (unit == NO_UNIT)
        return false;
    /* Raising again adds nothing to the traceback. */
    instruction step = bytecode_decode(code, unit);
    if (step.opcode == RERAISE || (step.opcode == RAISE_VARARGS && step.argument == 0))
        return true;
    PyObject *object = frame_object(frame);
    if (!object || Py_REFCNT(object) == 1)
        return false;
    if (!tracebacks.searched)
        PyUnstable_GC_VisitObjects(note_traceback, NULL);
    tracebacks.searched = true;
    return tracebacks.incomplete ||
           bp_map_find(&tracebacks.places, place_key(object, (int)(unit * UNIT_SIZE)));
}

void unwinding_forget(void)
{
    bp_map_fini(&tracebacks.places);
    memset(&tracebacks, 0, sizeof tracebacks);
}
