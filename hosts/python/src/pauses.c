#include <Python.h>

#include "hosts/python/src/pauses.h"

#include "hosts/python/src/allocations.h"

static struct {
    bp_vm *vm;
    uint64_t begun;
    PyObject *callbacks; /* the list that holds `callback` while there is a VM */
    PyObject *callback;
} pauses;

static PyObject *on_collection(PyObject *Py_UNUSED(self), PyObject *const *arguments,
                               Py_ssize_t count)
{
    if (!pauses.vm || count < 1 || !PyUnicode_Check(arguments[0]))
        Py_RETURN_NONE;
    bool starts = PyUnicode_CompareWithASCIIString(arguments[0], "start") == 0;
    if (!starts)
        bp_pause_end(pauses.vm, NULL, pauses.begun);
    allocations_maintain();
    pauses.begun = starts ? bp_pause_begin(pauses.vm) : 0;
    Py_RETURN_NONE;
}

void pauses_prepare(void)
{
    static PyMethodDef method = {"blockpipe_pauses", (PyCFunction)(void (*)(void))on_collection,
                                 METH_FASTCALL, NULL};
    PyObject *gc = PyImport_ImportModule("gc");
    Py_XSETREF(pauses.callbacks, gc ? PyObject_GetAttrString(gc, "callbacks") : NULL);
    Py_XSETREF(pauses.callback, pauses.callbacks ? PyCFunction_New(&method, NULL) : NULL);
    Py_XDECREF(gc);
    PyErr_Clear(); /* a program that forbids the import goes without pauses */
}

/* By identity, since comparing could run the program's code. */
static void uninstall(void)
{
    PyObject *list = pauses.callbacks;
    for (Py_ssize_t i = list && PyList_Check(list) ? PyList_GET_SIZE(list) : 0; i-- > 0;)
        if (PyList_GET_ITEM(list, i) == pauses.callback)
            PyList_SetSlice(list, i, i + 1, NULL);
}

void pauses_switch(bp_vm *vm)
{
    if (vm == pauses.vm)
        return;
    PyObject *pending = PyErr_GetRaisedException();
    uninstall();
    pauses.vm = vm;
    pauses.begun = 0;
    if (vm && pauses.callback)
        PyList_Append(pauses.callbacks, pauses.callback);
    PyErr_SetRaisedException(pending);
}
