#include "hosts/python/src/recording.h"

#include "hosts/python/src/agent.h"

/* An open recording holds a reference to itself: dropping the handle does not end it. */
typedef struct recording {
    PyObject base;
    bp_region *region; /* NULL once stopped */
    PyObject *path;
    struct recording *next_open;
} recording;

static recording *first_open;

static PyObject *raise_file_error(int error, PyObject *path)
{
    errno = -error;
    return PyErr_SetFromErrnoWithFilenameObject(PyExc_OSError, path);
}

PyObject *recording_start(bp_vm *vm, const bp_region_options *options, PyObject *path)
{
    recording *handle = (recording *)PyType_GenericAlloc(&recording_type, 0);
    if (!handle)
        return NULL;
    handle->path = Py_NewRef(path);
    int error = bp_region_start(vm, options, &handle->region);
    if (error) {
        Py_DECREF(handle);
        return raise_file_error(error, path);
    }
    handle->next_open = first_open;
    first_open = handle;
    return Py_NewRef(handle);
}

static int close_recording(recording *handle)
{
    recording **link = &first_open;
    while (*link != handle)
        link = &(*link)->next_open;
    *link = handle->next_open;
    bp_region *region = handle->region;
    handle->region = NULL;
    int error = bp_region_stop(region);
    Py_DECREF(handle);
    return error;
}

void recording_stop_all(void)
{
    bool turn = agent_take_turn();
    while (first_open)
        close_recording(first_open);
    agent_end_turn(turn);
}

static PyObject *stop(PyObject *self, PyObject *Py_UNUSED(unused))
{
    recording *handle = (recording *)self;
    bool turn = agent_take_turn();
    int error = handle->region ? close_recording(handle) : 0;
    agent_end_turn(turn);
    return error ? raise_file_error(error, handle->path) : Py_NewRef(Py_None);
}

static PyObject *enter(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return Py_NewRef(self);
}

static void deallocate(PyObject *self)
{
    Py_XDECREF(((recording *)self)->path);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef methods[] = {
    {"stop", stop, METH_NOARGS,
     "stop($self, /)\n--\n\nEnd the recording and wait until its file is whole. Harmless twice."},
    {"__enter__", enter, METH_NOARGS, NULL},
    {"__exit__", stop, METH_VARARGS, NULL},
    {0},
};

PyTypeObject recording_type = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0) /* the macro ends in a comma */
                   .tp_name = "blockpipe.Recording",
    .tp_doc = "What record() gives. Leaving its `with` block stops it.",
    .tp_basicsize = sizeof(recording),
    .tp_dealloc = deallocate,
    .tp_flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .tp_methods = methods,
};
