/* Looks into Python objects without the GIL. An address may be anything, NULL included, and an
 * answer may be out of date. */
#ifndef HOSTS_PYTHON_OBJECTS_H
#define HOSTS_PYTHON_OBJECTS_H

#include <Python.h>

#include "base/array.h"
#include "base/buffer.h"

typedef BP_ARRAY(const PyObject *) object_list;

/* The names that can be looked up. */
typedef enum {
    KEY_ASYNCIO,
    KEY_CURRENT_TASKS,
    KEY_DATA,
    KEY_GEVENT,
    KEY_NAME,
    KEY_SCHEDULED_TASKS,
    KEY_COUNT
} object_key;

/* Needs the GIL, and comes first. Returns false with a Python exception set. */
bool objects_prepare(void);

const PyTypeObject *object_type(const PyObject *object);

/* These append the start of a str or of a C string, and give false if there is none. */
bool object_put_text(bp_buffer *buffer, const PyObject *text);
bool object_put_c_text(bp_buffer *buffer, const char *text);

/* An entry of sys.modules, a global of a module, and an attribute that an instance of a class
 * holds itself. NULL if it is absent. */
const PyObject *object_module(object_key key);
const PyObject *object_global(const PyObject *module, object_key key);
const PyObject *object_attribute(const PyObject *instance, object_key key);

/* Changes when a module is imported. */
Py_ssize_t object_module_count(void);

/* These append to the list, and give false if they could not read it all. */
bool object_list_values(object_list *list, const PyObject *dictionary);
bool object_list_members(object_list *list, const PyObject *set);

#endif
