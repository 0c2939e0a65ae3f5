/* Every live code object, with the time at which it was loaded. Each import adds hundreds, so this
 * is a table by address, in which most additions are one store.
 *
 * Changes need the GIL. Reading needs the GIL or the catalog's lock. */
#ifndef HOSTS_PYTHON_LIVE_CODE_H
#define HOSTS_PYTHON_LIVE_CODE_H

#include <Python.h>
#include <stdbool.h>

/* False unless there is room already. Making room needs the lock too, and is false if memory ran
 * out. */
bool live_code_add(const PyCodeObject *code, uint64_t loaded_ns, bool is_new);
bool live_code_make_room(const PyCodeObject *code);

/* Needs the lock too. */
void live_code_remove(const PyCodeObject *code);
void live_code_remove_all(void);

/* 0 unless the address, which may be anything, is that of a live code object. */
uint64_t live_code_loaded_ns(const PyCodeObject *code);

/* Whether it was new. It is not any more. */
bool live_code_take_new(const PyCodeObject *code);

/* Visits them all: start `position` at 0; NULL ends it. */
PyCodeObject *live_code_next(size_t *position);

#endif
