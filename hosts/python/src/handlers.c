/* Handlers are called with the code, a byte offset and, for most events, one more argument. They
 * never raise. They return None without a new reference, since it is immortal.
 *
 * From 3.13 an extension can fire the global events too, with any object as the code, any offset,
 * and no frame of its own. */
#include "hosts/python/src/handlers.h"

#include "hosts/python/src/fusion.h"
#include "hosts/python/src/opcode_events.h"

bool handlers_count_calls;

void handlers_update_events(code_entry *entry)
{
    tally *counts = entry->blocks;
    int events = (counts->graph.branches ? EVENT_BIT(EVENT_BRANCH) : 0) |
                 (counts->graph.reported_jumps ? EVENT_BIT(EVENT_JUMP) : 0) |
                 (counts->graph.delegation ? EVENT_BIT(EVENT_YIELD) : 0) |
                 (counts->caught.count > 0 ? EVENT_BIT(EVENT_INSTRUCTION) : 0);
    if (events == counts->events)
        return;
    counts->events = events;
    if (!monitoring_set_local(entry->code, events))
        bp_function_mark_approximate(entry->function);
    fusion_restore(entry->code);
}

code_entry *handlers_prepare(PyCodeObject *code)
{
    code_entry *entry = handlers_count_calls && PyCode_Check(code) ? catalog_enter(code) : NULL;
    if (!entry || entry->ready)
        return entry;
    entry->ready = true;
    opcode_events_restore(code);
    fusion_restore(code);
    entry->wanted = bp_function_counts(entry->function);
    if (entry->wanted == BP_COUNTS_BLOCKS && !entry->blocks) {
        entry->blocks = tally_create(code, entry->function);
        if (entry->blocks)
            handlers_update_events(entry);
        else
            bp_function_mark_approximate(entry->function);
    }
    return entry;
}

static inline uint32_t unit_of(PyObject *offset)
{
    /* An offset is never negative, and fits one digit. */
    return ((PyLongObject *)offset)->long_value.ob_digit[0] / UNIT_SIZE;
}

static tally *tally_of(PyObject *code)
{
    code_entry *entry = handlers_prepare((PyCodeObject *)code);
    return entry ? entry->blocks : NULL;
}

static cover *cover_of(PyObject *code)
{
    code_entry *entry = catalog_find_again((PyCodeObject *)code);
    return entry ? entry->marks : NULL;
}

static const void *current_frame(void)
{
    return frame_innermost(PyThreadState_Get());
}

/* NULL also if the event is not the running frame's. */
static tally *tally_of_running(PyObject *code)
{
    tally *counts = tally_of(code);
    const void *frame = current_frame();
    if (!counts || (frame && (PyObject *)frame_read(frame).code == code))
        return counts;
    bp_function_mark_approximate(counts->function);
    return NULL;
}

/* Every handler has the signature of a vectorcall, and looks only at the arguments. */
#define HANDLER_PARAMETERS                                                                         \
    PyObject *Py_UNUSED(self), PyObject *const *arguments, size_t Py_UNUSED(count),                \
        PyObject *Py_UNUSED(keywords)

__attribute__((noinline)) static PyObject *start_slowly(PyObject *code)
{
    code_entry *entry = handlers_prepare((PyCodeObject *)code);
    if (entry)
        entry->calls++;
    if (entry && entry->blocks)
        tally_arrive(entry->blocks, current_frame(), 0);
    return Py_None;
}

static PyObject *on_start(HANDLER_PARAMETERS)
{
    code_entry *entry = catalog_recent(arguments[0]);
    if (!entry || !entry->ready)
        return start_slowly(arguments[0]);
    if (entry->blocks) {
        if (entry->blocks->careful)
            return start_slowly(arguments[0]);
        entry->blocks->arrivals[0]++;
    }
    entry->calls++;
    return Py_None;
}

__attribute__((noinline)) static PyObject *branch_slowly(PyObject *const *arguments)
{
    tally *counts = tally_of(arguments[0]);
    uint32_t from = unit_of(arguments[1]), to = unit_of(arguments[2]);
    if (counts)
        tally_branch(counts, current_frame(), from, to);
    cover *marks = counts ? NULL : cover_of(arguments[0]);
    return marks && cover_branch(marks, from, to) ? monitoring_disable() : Py_None;
}

__attribute__((noinline)) static PyObject *branch_to_shared(tally *counts,
                                                            PyObject *const *arguments)
{
    tally_take_arm(counts, unit_of(arguments[1]), unit_of(arguments[2]));
    return Py_None;
}

static PyObject *on_branch(HANDLER_PARAMETERS)
{
    code_entry *entry = catalog_recent(arguments[0]);
    tally *counts = entry ? entry->blocks : NULL;
    if (!counts || counts->careful)
        return branch_slowly(arguments);
    uint32_t place = counts->landing[unit_of(arguments[2])];
    if (place == SHARED_LANDING)
        return branch_to_shared(counts, arguments);
    counts->arrivals[place]++;
    return Py_None;
}

static inline void arrive(PyObject *const *arguments)
{
    code_entry *entry = catalog_recent(arguments[0]);
    if (!entry || !entry->ready)
        entry = handlers_prepare((PyCodeObject *)arguments[0]);
    tally *counts = entry ? entry->blocks : NULL;
    if (counts)
        tally_arrive(counts, counts->careful ? current_frame() : NULL, unit_of(arguments[1]));
}

static PyObject *on_handled(HANDLER_PARAMETERS)
{
    arrive(arguments);
    cover *marks = cover_of(arguments[0]);
    if (marks)
        cover_handle(marks, unit_of(arguments[1]), arguments[2]);
    return Py_None;
}

static PyObject *on_resume(HANDLER_PARAMETERS)
{
    arrive(arguments);
    return Py_None;
}

static PyObject *on_raise(HANDLER_PARAMETERS)
{
    tally *counts = tally_of_running(arguments[0]);
    if (counts)
        tally_raise(counts, current_frame(), (uint32_t)(PyLong_AsLong(arguments[1]) / UNIT_SIZE),
                    arguments[2]);
    return Py_None;
}

/* Its offset can be believed, and the frame's cannot: RERAISE restores that of the first raise. */
static PyObject *on_reraise(HANDLER_PARAMETERS)
{
    tally *counts = tally_of_running(arguments[0]);
    if (counts)
        tally_stop(counts, unit_of(arguments[1]));
    return Py_None;
}

static PyObject *on_jump(HANDLER_PARAMETERS)
{
    tally *counts = tally_of(arguments[0]);
    if (counts && tally_jump(counts, current_frame(), unit_of(arguments[1]), unit_of(arguments[2])))
        return Py_None;
    return monitoring_disable();
}

static PyObject *on_line(HANDLER_PARAMETERS)
{
    cover *marks = cover_of(arguments[0]);
    const void *frame = marks ? current_frame() : NULL;
    frame_view view = frame ? frame_read(frame) : (frame_view){0};
    if (frame && (PyObject *)view.code == arguments[0])
        cover_reach(marks, frame_unit(&view));
    return monitoring_disable();
}

static PyObject *on_yield(HANDLER_PARAMETERS)
{
    tally *counts = tally_of(arguments[0]);
    return counts && tally_yield(counts, unit_of(arguments[1])) ? Py_None : monitoring_disable();
}

static PyObject *on_instruction(HANDLER_PARAMETERS)
{
    tally *counts = tally_of(arguments[0]);
    if (counts && tally_instruction(counts, current_frame(), unit_of(arguments[1])))
        return Py_None;
    cover *marks = counts ? NULL : cover_of(arguments[0]);
    if (marks)
        cover_reach(marks, unit_of(arguments[1]));
    return monitoring_disable();
}

const vectorcallfunc event_handlers[EVENT_KINDS] = {
    [EVENT_START] = on_start, [EVENT_RESUME] = on_resume,   [EVENT_YIELD] = on_yield,
    [EVENT_JUMP] = on_jump,   [EVENT_BRANCH] = on_branch,   [EVENT_INSTRUCTION] = on_instruction,
    [EVENT_RAISE] = on_raise, [EVENT_RERAISE] = on_reraise, [EVENT_HANDLED] = on_handled,
    [EVENT_LINE] = on_line,
};
