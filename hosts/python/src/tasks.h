/* Finds asyncio's tasks without the GIL. For one thread, but where it says otherwise. */
#ifndef HOSTS_PYTHON_TASKS_H
#define HOSTS_PYTHON_TASKS_H

#include "hosts/python/src/objects.h"

/* Members that stand together in every release's task. A task is known by their address. */
typedef struct {
    const PyObject *waiter;
    const PyObject *coroutine;
    const PyObject *name;
    const PyObject *context;
} task_members;

typedef BP_ARRAY(const task_members *) task_list;

/* In these, `state` is a copy of a thread's state, and `address` is the original. */

/* The event loop that the thread is running, or NULL. */
const PyObject *tasks_loop(const PyThreadState *state);

/* Appends the tasks that may belong to the loop of that thread. False if some may be missing. */
bool tasks_list(task_list *tasks, const PyThreadState *address);

/* Whether one of those does belong to it. */
bool tasks_belongs(const task_members *task, const PyObject *loop);

/* Gives `name` that of the task that the thread is running, if its outermost frame is `root`. */
void tasks_name_running(bp_buffer *name, const PyThreadState *address, const void *root);

/* Replaces the content of `name`, given a copy of the task's members. */
bool tasks_read_name(bp_buffer *name, const task_members *copy);

/* Whether the program runs on gevent. Each greenlet then counts as a task without a name, whose
 * root is the outermost frame of its own stack. */
bool tasks_are_greenlets(void);

void tasks_forget(void);

/* These are for any thread. asyncio calls a task Task-1, Task-2 and so on unless told otherwise. */
bool tasks_is_default_name(const char *name);

/* The number that traces know a task by. An empty name stands for a coroutine that is no task. */
uint64_t tasks_id(const void *root, const char *name);

#endif
