/* Copies the stack of a thread without the GIL, so without stopping it. What comes back may be
 * stale: follow no pointer in it unchecked. For one thread at a time. */
#ifndef HOSTS_PYTHON_STACK_COPY_H
#define HOSTS_PYTHON_STACK_COPY_H

#include "hosts/python/src/frames.h"

/* More than the provider keeps, so that it is the one to cut a stack, and marks it as cut. */
enum { MOST_COPIED_FRAMES = 1100 };

typedef struct {
    uint32_t depth;                        /* 0 if it runs no Python code */
    frame_view frames[MOST_COPIED_FRAMES]; /* innermost first */
} copied_stack;

/* `state` is a copy of the thread's state, and `address` the original. `root` remembers from call
 * to call where the stack starts, and is NULL at first. False if it changed at every attempt. */
bool stack_copy(copied_stack *stack, const PyThreadState *state, const PyThreadState *address,
                const void **root);

/* The frame of the outermost coroutine, which tells a task from the others, or NULL. */
const void *stack_task_root(const copied_stack *stack);

#endif
