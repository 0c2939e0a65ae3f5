/* The extension module blockpipe._native: the functions that Python programs call. */
#include "hosts/python/src/agent.h"
#include "hosts/python/src/code_reader.h"
#include "hosts/python/src/frames.h"
#include "hosts/python/src/lifetime.h"
#include "hosts/python/src/marks.h"
#include "hosts/python/src/recording.h"
#include "hosts/python/src/text.h"

#ifdef Py_GIL_DISABLED
#error "Blockpipe's counters rely on the GIL: build for a Python that is not free-threaded"
#endif

#define SHORTEST_INTERVAL_S 1e-5
#define LONGEST_INTERVAL_S 60.0

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    return lifetime_begin(true) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *start_silently(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    return lifetime_begin(false) ? Py_NewRef(Py_None) : NULL;
}

static bool check_options(const char *counts, double interval_s)
{
    if (strcmp(counts, "none") != 0 && strcmp(counts, "calls") != 0 &&
        strcmp(counts, "blocks") != 0 && strcmp(counts, "covered") != 0)
        PyErr_Format(PyExc_ValueError,
                     "counts must be 'none', 'calls', 'blocks' or 'covered', not '%s'", counts);
    else if (!(interval_s >= SHORTEST_INTERVAL_S && interval_s <= LONGEST_INTERVAL_S))
        PyErr_SetString(PyExc_ValueError, "interval must be from 0.00001 to 60 seconds");
    return !PyErr_Occurred();
}

static PyObject *record(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"path", "counts", "interval", NULL};
    PyObject *path = NULL, *encoded = NULL, *handle = NULL;
    bp_region_options options = {.size = sizeof options, .counts = "calls"};
    double interval_s = 0.001;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|$sd:record", names, &path,
                                     &options.counts, &interval_s) ||
        !check_options(options.counts, interval_s) || !PyUnicode_FSConverter(path, &encoded))
        return NULL;
    options.path = PyBytes_AS_STRING(encoded);
    options.interval_ns = (uint64_t)llround(interval_s * 1e9);
    if (lifetime_begin(true)) {
        bool turn = agent_take_turn();
        if (agent_vm())
            handle = recording_start(agent_vm(), &options, path);
        else
            PyErr_SetString(PyExc_RuntimeError, "cannot record: the interpreter is exiting");
        agent_end_turn(turn);
    }
    Py_DECREF(encoded);
    return handle;
}

static PyObject *frame_begin(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"name", NULL};
    PyObject *name = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:frame_begin", names, &name))
        return NULL;
    if (name != Py_None && !PyUnicode_Check(name))
        return PyErr_Format(PyExc_TypeError, "a frame's name must be str or None, not %s",
                            Py_TYPE(name)->tp_name);
    marks_begin(name);
    Py_RETURN_NONE;
}

static PyObject *frame_end(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    marks_end();
    Py_RETURN_NONE;
}

static PyObject *label(PyObject *Py_UNUSED(module), PyObject *name)
{
    if (name != Py_None && !PyUnicode_Check(name))
        return PyErr_Format(PyExc_TypeError, "a label must be str or None, not %s",
                            Py_TYPE(name)->tp_name);
    char *text = name == Py_None ? NULL : text_copy(name);
    bool turn = agent_take_turn();
    int error = agent_vm() ? bp_vm_set_label(agent_vm(), text) : 0;
    agent_end_turn(turn);
    bp_free(NULL, text);
    return error == -ENOMEM || (!text && name != Py_None) ? PyErr_NoMemory() : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"start", start, METH_NOARGS,
     "start($module, /)\n--\n\nMake this process attachable. Harmless twice."},
    {"start_silently", start_silently, METH_NOARGS, "The same, for a process that did not ask."},
    {"record", (PyCFunction)(void (*)(void))record, METH_VARARGS | METH_KEYWORDS,
     "record($module, /, path, *, counts='calls', interval=0.001)\n--\n\n"
     "Record every thread to a trace file until the result's stop() is called.\n\n"
     "{pid} in the path stands for the process id. counts is 'none', 'calls', 'blocks' or "
     "'covered';\n"
     "interval is the time between samples in seconds."},
    {"frame_begin", (PyCFunction)(void (*)(void))frame_begin, METH_VARARGS | METH_KEYWORDS,
     "frame_begin($module, /, name=None)\n--\n\n"
     "Begin a unit of work in this task or thread, such as a request, and end the one before."},
    {"frame_end", frame_end, METH_NOARGS,
     "frame_end($module, /)\n--\n\nEnd the unit of work of this task or thread."},
    {"label", label, METH_O,
     "label($module, name, /)\n--\n\nGive all that is counted from now on this label, or none for "
     "None."},
    {0},
};

static int initialize(PyObject *module)
{
    if (PyInterpreterState_Get() != PyInterpreterState_Main()) {
        PyErr_SetString(PyExc_ImportError, "blockpipe works only in the main interpreter");
        return -1;
    }
    if (!frame_layout_matches() || !code_caches_fit()) {
        PyErr_SetString(PyExc_ImportError, "blockpipe was built for Python " PY_VERSION
                                           ", whose frames differ from this one's; rebuild it");
        return -1;
    }
    if (PyModule_AddStringConstant(module, "__version__", BLOCKPIPE_VERSION) != 0)
        return -1;
    return PyModule_AddType(module, &recording_type);
}

static PyModuleDef_Slot slots[] = {{Py_mod_exec, (void *)initialize}, {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "blockpipe._native",
                                 .m_methods = methods, .m_slots = slots};

PyMODINIT_FUNC PyInit__native(void)
{
    return PyModuleDef_Init(&definition);
}
