/* Which parts of one function have run, from events that each fire once. All of it needs the GIL.
 *
 * For each block it keeps the furthest place that was reached. That is published as one entry into
 * the block, with an early exit if some line lies beyond. */
#ifndef HOSTS_PYTHON_COVER_H
#define HOSTS_PYTHON_COVER_H

#include "hosts/python/src/shape.h"

typedef struct cover cover;

/* Switches the code's events on, and takes the shape, which it leaves zeroed. NULL if memory ran
 * out. Where calls are counted, it leaves their counter alone. */
cover *cover_create(PyCodeObject *code, code_shape *shape, bp_function *function,
                    bool calls_are_counted);

/* Publishes it first. Unless the code is dying, switch its events off too. */
void cover_destroy(cover *marks);

void cover_reach(cover *marks, uint32_t unit);

void cover_handle(cover *marks, uint32_t unit, PyObject *exception);

/* Gives false if this event must come again, for the sake of the branch's other arm. */
bool cover_branch(cover *marks, uint32_t from, uint32_t to);

/* Whether it must hear of handled exceptions, by that global event. */
bool cover_needs_handlers(const cover *marks);

/* These two take time only for the functions that ran since their events were last switched on. */
void cover_publish_all(void);
void cover_all_again(void);

#endif
