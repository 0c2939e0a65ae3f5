#include "hosts/python/src/monitoring.h"

#include <stddef.h>

#include "base/array.h"

enum { NO_TOOL = -1 };

/* The unassigned ids first; then those meant for an optimiser, a profiler, coverage, a debugger. */
static const int preferred_tools[] = {4, 3, 5, 2, 1, 0};

static const struct {
    const char *name;
    event_kind kind;
} event_names[] = {
    {"PY_START", EVENT_START},
    {"PY_RESUME", EVENT_RESUME},
    {"PY_YIELD", EVENT_YIELD},
    {"JUMP", EVENT_JUMP},
#if PY_VERSION_HEX >= 0x030E0000
    {"BRANCH_LEFT", EVENT_BRANCH},
    {"BRANCH_RIGHT", EVENT_BRANCH},
#else
    {"BRANCH", EVENT_BRANCH},
#endif
    {"INSTRUCTION", EVENT_INSTRUCTION},
    {"RAISE", EVENT_RAISE},
    {"RERAISE", EVENT_RERAISE},
    {"EXCEPTION_HANDLED", EVENT_HANDLED},
    {"LINE", EVENT_LINE},
};

static struct {
    PyObject *module;
    PyObject *disable;
    PyObject *set_local_events;
    int tool;
    int global_events;
    int flags[BP_COUNT_OF(event_names)]; /* the interpreter's number for each name */
} monitoring = {.tool = NO_TOOL};

/* The cheapest callable there is: the interpreter calls the C function directly. */
typedef struct {
    PyObject base;
    vectorcallfunc call;
} handler_object;

static PyTypeObject handler_type = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0) /* the macro ends in a comma */
                   .tp_name = "blockpipe.EventHandler",
    .tp_basicsize = sizeof(handler_object),
    .tp_vectorcall_offset = offsetof(handler_object, call),
    .tp_call = PyVectorcall_Call,
    .tp_flags = Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION,
};

/* Takes the result of a call. */
static bool succeeded(PyObject *result)
{
    if (!result) {
        PyErr_Clear();
        return false;
    }
    Py_DECREF(result);
    return true;
}

static bool find_module(void)
{
    PyObject *module = PySys_GetObject("monitoring");
    PyObject *events = module ? PyObject_GetAttrString(module, "events") : NULL;
    bool found = events && PyType_Ready(&handler_type) == 0;
    for (size_t i = 0; found && i < BP_COUNT_OF(event_names); i++) {
        PyObject *flag = PyObject_GetAttrString(events, event_names[i].name);
        monitoring.flags[i] = flag ? (int)PyLong_AsLong(flag) : -1;
        found = succeeded(flag) && monitoring.flags[i] > 0;
    }
    Py_XDECREF(events);
    monitoring.set_local_events = found ? PyObject_GetAttrString(module, "set_local_events") : NULL;
    monitoring.disable =
        monitoring.set_local_events ? PyObject_GetAttrString(module, "DISABLE") : NULL;
    monitoring.module = monitoring.disable ? Py_NewRef(module) : NULL;
    PyErr_Clear();
    return monitoring.module != NULL;
}

static bool register_handler(int flag, vectorcallfunc call)
{
    handler_object *handler = call ? PyObject_New(handler_object, &handler_type) : NULL;
    if (handler)
        handler->call = call;
    return succeeded(PyObject_CallMethod(monitoring.module, "register_callback", "iiN",
                                         monitoring.tool, flag,
                                         call ? (PyObject *)handler : Py_NewRef(Py_None)));
}

bool monitoring_open(const vectorcallfunc handlers[EVENT_KINDS])
{
    if (monitoring.tool != NO_TOOL)
        return true;
    if (!monitoring.module && !find_module())
        return false;
    for (size_t i = 0; monitoring.tool == NO_TOOL && i < BP_COUNT_OF(preferred_tools); i++)
        if (succeeded(PyObject_CallMethod(monitoring.module, "use_tool_id", "is",
                                          preferred_tools[i], "blockpipe")))
            monitoring.tool = preferred_tools[i];
    for (size_t i = 0; monitoring.tool != NO_TOOL && i < BP_COUNT_OF(event_names); i++)
        if (!register_handler(monitoring.flags[i], handlers[event_names[i].kind]))
            monitoring_close();
    return monitoring.tool != NO_TOOL;
}

void monitoring_close(void)
{
    if (monitoring.tool == NO_TOOL)
        return;
    for (size_t i = 0; i < BP_COUNT_OF(event_names); i++)
        register_handler(monitoring.flags[i], NULL);
    succeeded(PyObject_CallMethod(monitoring.module, "free_tool_id", "i", monitoring.tool));
    monitoring.tool = NO_TOOL;
}

static int flags_of(int events)
{
    int flags = 0;
    for (size_t i = 0; i < BP_COUNT_OF(event_names); i++)
        if (events & EVENT_BIT(event_names[i].kind))
            flags |= monitoring.flags[i];
    return flags;
}

bool monitoring_set_global(int events)
{
    monitoring.global_events = events;
    return monitoring.tool != NO_TOOL &&
           succeeded(PyObject_CallMethod(monitoring.module, "set_events", "ii", monitoring.tool,
                                         flags_of(events)));
}

bool monitoring_add_global(int events)
{
    return !(events & ~monitoring.global_events) ||
           monitoring_set_global(monitoring.global_events | events);
}

bool monitoring_set_local(PyCodeObject *code, int events)
{
    if (monitoring.tool == NO_TOOL)
        return false;
    PyObject *arguments[] = {PyLong_FromLong(monitoring.tool), (PyObject *)code,
                             PyLong_FromLong(flags_of(events))};
    bool is_set = succeeded(arguments[0] && arguments[2]
                                ? PyObject_Vectorcall(monitoring.set_local_events, arguments,
                                                      BP_COUNT_OF(arguments), NULL)
                                : NULL);
    Py_XDECREF(arguments[0]);
    Py_XDECREF(arguments[2]);
    return is_set;
}

uint8_t monitoring_tool_bit(void)
{
    return monitoring.tool == NO_TOOL ? 0 : (uint8_t)(1 << monitoring.tool);
}

PyObject *monitoring_disable(void)
{
    return Py_NewRef(monitoring.disable);
}
