/* Copies the frames of a suspended task without the GIL: its coroutine, what that awaits, and so
 * on. For one thread, which has peek_keep_pages() on. */
#ifndef HOSTS_PYTHON_AWAIT_CHAIN_H
#define HOSTS_PYTHON_AWAIT_CHAIN_H

#include <sys/uio.h>

#include "hosts/python/src/stack_copy.h"
#include "hosts/python/src/tasks.h"

/* The memory that a copy rests on, and what was in it. A zeroed one is empty. */
typedef struct {
    BP_ARRAY(struct iovec) places;
    bp_buffer content;
} chain_evidence;

/* False if the task is running or done. All three results are replaced. */
bool await_chain_copy(copied_stack *stack, bp_buffer *name, chain_evidence *evidence,
                      const task_members *task);

/* Whether the task still is as it was copied. Far cheaper than another copy. */
bool await_chain_holds(const chain_evidence *evidence);

void await_chain_fini(chain_evidence *evidence);

#endif
