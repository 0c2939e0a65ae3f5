/* Code that was compiled under a relative name means the file in the working folder of that moment.
 * All of this needs the catalog's lock. */
#ifndef HOSTS_PYTHON_FOLDERS_H
#define HOSTS_PYTHON_FOLDERS_H

#include <Python.h>
#include <stdbool.h>

/* A label, such as <string>, is not. */
bool folders_is_relative(PyObject *filename);

/* For when a code object is made, and when it is freed. */
void folders_note(const PyCodeObject *code);
void folders_forget(const PyCodeObject *code);

/* The path of the code's file, or else its name as it is; bp_free() it. NULL if memory ran out. */
char *folders_locate(const PyCodeObject *code);

void folders_forget_all(void);

#endif
