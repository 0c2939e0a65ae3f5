#define Py_BUILD_CORE_MODULE
#include <Python.h>

#include <internal/pycore_interp.h>

#include "hosts/python/src/peek.h"
#include "hosts/python/src/subinterpreters.h"

enum { MOST_INTERPRETERS = 10000 };

/* One of them may be freed meanwhile, under its own GIL. */
bool subinterpreters_share_allocator(void)
{
    const PyInterpreterState *main = PyInterpreterState_Main();
    const PyInterpreterState *other = PyInterpreterState_Head();
    /* The main one is last, and a later release may have moved the members. */
    if (other == main || !(main->feature_flags & Py_RTFLAGS_USE_MAIN_OBMALLOC))
        return false;
    for (int seen = 0; other && other != main && seen < MOST_INTERPRETERS; seen++) {
        unsigned long flags = 0;
        if (peek(&flags, &other->feature_flags, sizeof flags) &&
            (flags & Py_RTFLAGS_USE_MAIN_OBMALLOC) &&
            peek_pointer((const void *)&other->ceval.gil) != main->ceval.gil)
            return true;
        other = peek_pointer((const void *)&other->next);
    }
    return other != main;
}
