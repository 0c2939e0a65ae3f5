/* Copies the stacks of threads without the GIL, so without stopping them. A thread can free what is
 * being read, so every read goes through the kernel, which fails instead of faulting. What comes
 * back may be stale: follow no pointer in it unchecked. For one thread at a time. */
#ifndef HOSTS_PYTHON_STACK_COPY_H
#define HOSTS_PYTHON_STACK_COPY_H

#include "hosts/python/src/frames.h"

/* More than the provider keeps, so that it is the one to cut a stack, and marks it as cut. */
enum { PEEK_MOST_FRAMES = 1100 };

typedef struct {
    uint64_t id; /* of its PyThreadState; never used again */
    unsigned long ident;
    unsigned long native_id;
} thread_identity;

typedef struct {
    thread_identity thread;
    bool holds_gil;
    bool unreadable;                     /* it changed at every attempt */
    uint32_t depth;                      /* 0 if it runs no Python code, or could not be read */
    frame_view frames[PEEK_MOST_FRAMES]; /* innermost first */
} peeked_stack;

/* Gives the next thread of the interpreter, or NULL after the last. */
const PyThreadState *peek_thread(const PyThreadState *address, peeked_stack *stack);

#endif
