/* What only the interpreter's private headers tell of objects and frames. The public ways to the
 * same facts allocate: reading __dict__ makes one. Needs the GIL. */
#ifndef HOSTS_PYTHON_OBJECT_LAYOUT_H
#define HOSTS_PYTHON_OBJECT_LAYOUT_H

#include <Python.h>

/* Gets borrowed references; `name` is a str. */
typedef void (*named_visitor)(void *user, PyObject *name, PyObject *value);

/* The bytes that an object takes beside those that __sizeof__() reports. */
size_t layout_hidden_bytes(PyObject *object);

/* The attributes that an instance holds without a dictionary. */
void layout_visit_attributes(PyObject *object, named_visitor visit, void *user);

/* An object's dictionary if it has one by now, or NULL. Borrowed. */
PyObject *layout_dictionary(PyObject *object);

/* The variables of a frame of that code which is on a thread's stack. */
void layout_visit_locals(const void *frame, PyCodeObject *code, named_visitor visit, void *user);

#endif
