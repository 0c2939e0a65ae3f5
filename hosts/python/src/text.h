/* Python's strings as C strings, without the GIL and without making a Python object. */
#ifndef HOSTS_PYTHON_TEXT_H
#define HOSTS_PYTHON_TEXT_H

#include <Python.h>

#include "base/buffer.h"

/* Appends characters of `width` bytes each as UTF-8. A byte that Python could not decode, and kept
 * as a surrogate, is that byte again. */
void text_put(bp_buffer *buffer, const void *characters, size_t count, int width);

/* A str that the caller keeps alive, in that form; bp_free() it. NULL if memory ran out. */
char *text_copy(PyObject *text);

/* The same for a path, in the bytes that the system knows it by. */
char *text_copy_path(PyObject *path);

#endif
