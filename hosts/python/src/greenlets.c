#include "hosts/python/src/greenlets.h"

#include "base/array.h"
#include "hosts/python/src/frames.h"

typedef struct {
    PyTypeObject *type;
    BP_ARRAY(PyObject *) found;
} greenlet_search;

static PyObject *greenlet_module(void)
{
    PyObject *modules = PySys_GetObject("modules");
    return modules && PyDict_Check(modules) ? PyDict_GetItemString(modules, "greenlet") : NULL;
}

bool greenlets_are_in_use(void)
{
    return greenlet_module() != NULL;
}

static int note_greenlet(PyObject *object, void *user)
{
    greenlet_search *search = user;
    PyObject **added =
        PyObject_TypeCheck(object, search->type) ? bp_array_push(&search->found) : NULL;
    if (added)
        *added = Py_NewRef(object);
    return 1;
}

/* Takes the frame, which may be None or NULL. */
static void visit_stack(PyObject *frame, void (*visit)(PyCodeObject *code, uint32_t unit))
{
    while (frame && PyFrame_Check(frame)) {
        PyCodeObject *code = PyFrame_GetCode((PyFrameObject *)frame);
        int offset = PyFrame_GetLasti((PyFrameObject *)frame);
        if (offset >= 0)
            visit(code, (uint32_t)offset / UNIT_SIZE);
        Py_DECREF(code);
        Py_SETREF(frame, (PyObject *)PyFrame_GetBack((PyFrameObject *)frame));
    }
    Py_XDECREF(frame);
    PyErr_Clear();
}

/* Only the extension's own descriptor is asked, so that no Python code runs. */
void greenlets_visit_parked_frames(void (*visit)(PyCodeObject *code, uint32_t unit))
{
    PyObject *module = greenlet_module();
    PyObject *type = module && PyModule_Check(module)
                         ? PyDict_GetItemString(PyModule_GetDict(module), "greenlet")
                         : NULL;
    PyObject *getter = type && PyType_Check(type) ? PyObject_GetAttrString(type, "gr_frame") : NULL;
    PyErr_Clear();
    greenlet_search search = {.type = (PyTypeObject *)type};
    if (getter && Py_IS_TYPE(getter, &PyGetSetDescr_Type))
        PyUnstable_GC_VisitObjects(note_greenlet, &search);
    for (size_t i = 0; getter && i < search.found.count; i++) {
        visit_stack(Py_TYPE(getter)->tp_descr_get(getter, search.found.items[i], type), visit);
        Py_DECREF(search.found.items[i]);
    }
    bp_array_fini(&search.found);
    Py_XDECREF(getter);
}
