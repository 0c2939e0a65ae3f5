#include "hosts/python/src/catalog.h"

#include "hosts/python/src/jumps.h"

static struct {
    PyGetSetDescrObject *descriptor; /* of frame.f_lineno; NULL unless watching */
    PyGetSetDef *original;
    PyGetSetDef wrapped;
} jumps;

static int set_line(PyObject *frame, PyObject *line, void *closure)
{
    if (jumps.original->set(frame, line, closure) != 0)
        return -1;
    PyCodeObject *code = PyFrame_GetCode((PyFrameObject *)frame);
    code_entry *entry = catalog_find(code);
    if (entry && entry->blocks)
        bp_function_mark_approximate(entry->function);
    Py_DECREF(code);
    return 0;
}

static void wrap_setter(void)
{
    PyObject *found = PyObject_GetAttrString((PyObject *)&PyFrame_Type, "f_lineno");
    if (!found || !Py_IS_TYPE(found, &PyGetSetDescr_Type)) {
        PyErr_Clear();
        Py_XDECREF(found);
        return;
    }
    jumps.descriptor = (PyGetSetDescrObject *)found;
    jumps.original = jumps.descriptor->d_getset;
    jumps.wrapped = *jumps.original;
    jumps.wrapped.set = set_line;
    jumps.descriptor->d_getset = &jumps.wrapped;
}

void jumps_watch(bool on)
{
    if (on && !jumps.descriptor) {
        wrap_setter();
    } else if (!on && jumps.descriptor) {
        jumps.descriptor->d_getset = jumps.original;
        Py_CLEAR(jumps.descriptor);
    }
}
