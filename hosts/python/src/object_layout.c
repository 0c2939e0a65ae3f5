#define Py_BUILD_CORE_MODULE
#include "hosts/python/src/object_layout.h"

#include <internal/pycore_dict.h>
#include <internal/pycore_object.h>
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#else
#include <internal/pycore_frame.h>
#endif

static PyDictKeysObject *shared_keys(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    return PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) ? ((PyHeapTypeObject *)type)->ht_cached_keys
                                                        : NULL;
}

#if PY_VERSION_HEX >= 0x030D0000

static PyDictValues *own_values(PyObject *object)
{
    return PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_INLINE_VALUES)
               ? _PyObject_InlineValues(object)
               : NULL;
}

static size_t capacity_of(PyObject *object, const PyDictValues *values)
{
    (void)object;
    return values->valid ? values->capacity : 0;
}

static size_t bytes_of(PyObject *object, const PyDictValues *values)
{
    (void)object;
    return _Py_SIZE_ROUND_UP(values->capacity, sizeof(void *)) +
           (values->capacity + 1U) * sizeof(void *);
}

static PyObject *managed_dictionary(PyObject *object)
{
    return (PyObject *)_PyObject_GetManagedDict(object);
}

#else

static PyDictValues *own_values(PyObject *object)
{
    if (!PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_MANAGED_DICT))
        return NULL;
    PyDictOrValues either = *_PyObject_DictOrValuesPointer(object);
    return _PyDictOrValues_IsValues(either) ? _PyDictOrValues_GetValues(either) : NULL;
}

/* It was at least this when the values were made. */
static size_t capacity_of(PyObject *object, const PyDictValues *values)
{
    (void)values;
    const PyDictKeysObject *keys = shared_keys(object);
    return keys ? (size_t)(keys->dk_nentries + keys->dk_usable) : 0;
}

/* The byte before the values is the size of what precedes them. */
static size_t bytes_of(PyObject *object, const PyDictValues *values)
{
    return ((const uint8_t *)values)[-1] + capacity_of(object, values) * sizeof(void *);
}

static PyObject *managed_dictionary(PyObject *object)
{
    PyDictOrValues either = *_PyObject_DictOrValuesPointer(object);
    return _PyDictOrValues_IsValues(either) ? NULL : _PyDictOrValues_GetDict(either);
}

#endif

size_t layout_hidden_bytes(PyObject *object)
{
    const PyDictValues *values = own_values(object);
    if (PyType_Check(object) && !PyType_HasFeature((PyTypeObject *)object, Py_TPFLAGS_HEAPTYPE))
        return 0;
    return _PyType_PreHeaderSize(Py_TYPE(object)) + (values ? bytes_of(object, values) : 0);
}

void layout_visit_attributes(PyObject *object, named_visitor visit, void *user)
{
    const PyDictValues *values = own_values(object);
    PyDictKeysObject *keys = values ? shared_keys(object) : NULL;
    size_t count = keys ? Py_MIN((size_t)keys->dk_nentries, capacity_of(object, values)) : 0;
    PyObject *const *items = keys ? values->values : NULL;
    for (size_t i = 0; i < count; i++)
        if (items[i])
            visit(user, DK_UNICODE_ENTRIES(keys)[i].me_key, items[i]);
}

PyObject *layout_dictionary(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    if (PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT))
        return managed_dictionary(object);
    return type->tp_dictoffset > 0 ? *(PyObject **)((char *)object + type->tp_dictoffset) : NULL;
}

static PyObject *local_at(const _PyInterpreterFrame *frame, int index)
{
#if PY_VERSION_HEX >= 0x030E0000
    enum { TAG_BITS = 3, TAG_OF_INTEGER = 3 };
    uintptr_t bits = frame->localsplus[index].bits;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (bits & TAG_BITS) == TAG_OF_INTEGER ? NULL : (PyObject *)(bits & ~(uintptr_t)TAG_BITS);
#else
    return frame->localsplus[index];
#endif
}

/* A frame that is being cleared has left the thread's stack by then. */
void layout_visit_locals(const void *frame, PyCodeObject *code, named_visitor visit, void *user)
{
    for (int i = 0; i < code->co_nlocalsplus; i++)
        if (local_at(frame, i))
            visit(user, PyTuple_GET_ITEM(code->co_localsplusnames, i), local_at(frame, i));
}
