#include "hosts/python/src/awaits.h"

#include <blockpipe/memory.h>

#include "hosts/python/src/await_chain.h"
#include "hosts/python/src/naming.h"
#include "hosts/python/src/peek.h"

/* A task, and the looks in a row at which it was suspended in the same place. */
typedef struct {
    chain_evidence evidence;
    named_stack stack;
    bp_buffer name;
    uint64_t id;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t look; /* the last that found it */
} waiting_task;

static void push_task(void *user, bp_stack *stack)
{
    const waiting_task *task = user;
    naming_push(&task->stack, stack);
    bp_stack_set_coroutine(stack, task->id);
}

/* A server makes a task for each request, and readers keep each name. So one that nobody has named
 * is called by its number only if it is still waiting when it is reported. */
static void report(waiting_task *task, const awaiting_thread *thread, bool is_still_waiting)
{
    const char *name = bp_buffer_text(&task->name);
    bp_value value = {.size = sizeof value,
                      .measure = BP_MEASURE_AWAIT,
                      .amount = task->end_ns - task->start_ns,
                      .start_ns = task->start_ns,
                      .task_name = is_still_waiting || !tasks_is_default_name(name) ? name : NULL,
                      .sampler = thread->sampler,
                      .walk_stack = push_task,
                      .user = task};
    if (value.amount > 0 && task->stack.count > 0)
        bp_vm_add_value(thread->vm, &value);
    task->start_ns = task->end_ns;
}

static void destroy_task(waiting_task *task)
{
    await_chain_fini(&task->evidence);
    bp_array_fini(&task->stack);
    bp_buffer_fini(&task->name);
    bp_free(NULL, task);
}

static waiting_task *find_task(awaits *set, const task_members *address)
{
    waiting_task *task = bp_map_find_pointer(&set->tasks, (uintptr_t)address);
    if (task)
        return task;
    task = bp_allocate(NULL, sizeof *task);
    if (task && bp_map_put_pointer(&set->tasks, (uintptr_t)address, task))
        return task;
    bp_free(NULL, task);
    return NULL;
}

static bool copy_again(waiting_task *task, const task_members *address, const PyObject *loop)
{
    static copied_stack copy;
    task->evidence.places.count = 0;
    if (!tasks_belongs(address, loop) ||
        !await_chain_copy(&copy, &task->name, &task->evidence, address) ||
        !naming_name(&task->stack, &copy, NULL))
        return false;
    task->id = tasks_id(copy.frames[copy.depth - 1].address, bp_buffer_text(&task->name));
    return true;
}

static void look_at_task(awaits *set, const awaiting_thread *thread, const task_members *address,
                         uint64_t start_ns, uint64_t end_ns)
{
    waiting_task *task = find_task(set, address);
    if (!task || task->look == set->looks)
        return;
    bool is_unchanged = await_chain_holds(&task->evidence);
    if (!is_unchanged || task->end_ns != start_ns) {
        report(task, thread, false);
        task->start_ns = task->end_ns = start_ns;
    }
    if (is_unchanged || copy_again(task, address, thread->loop)) {
        task->end_ns = end_ns;
        task->look = set->looks;
    }
}

/* A list that changed while it was read is read again, link by link, and what either reading
 * found counts. */
static void look_at_all(awaits *set, const awaiting_thread *thread, uint64_t start_ns,
                        uint64_t end_ns)
{
    task_list tasks = {0};
    set->looks++;
    peek_keep_pages(true);
    if (thread->loop && !tasks_list(&tasks, thread->state)) {
        peek_keep_pages(false);
        tasks_list(&tasks, thread->state);
        peek_keep_pages(true);
    }
    for (size_t i = 0; i < tasks.count; i++)
        look_at_task(set, thread, tasks.items[i], start_ns, end_ns);
    peek_keep_pages(false);
    bp_array_fini(&tasks);
}

static void drop_unseen(awaits *set, const awaiting_thread *thread)
{
    BP_ARRAY(uint64_t) unseen = {0};
    bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(&set->tasks, &position));) {
        waiting_task *task = bp_map_entry_pointer(entry);
        uint64_t *key = task->look == set->looks ? NULL : bp_array_push(&unseen);
        if (key) {
            *key = entry->key;
            report(task, thread, false);
            destroy_task(task);
        }
    }
    for (size_t i = 0; i < unseen.count; i++)
        bp_map_remove(&set->tasks, unseen.items[i]);
    bp_array_fini(&unseen);
}

void awaits_look(awaits *set, const awaiting_thread *thread, uint64_t start_ns, uint64_t end_ns)
{
    bp_map_entry *entry = NULL;
    if (thread->has_run || set->looked_ns != start_ns) {
        look_at_all(set, thread, start_ns, end_ns);
        drop_unseen(set, thread);
    } else {
        for (size_t position = 0; (entry = bp_map_next(&set->tasks, &position));)
            ((waiting_task *)bp_map_entry_pointer(entry))->end_ns = end_ns;
    }
    set->looked_ns = end_ns;
}

void awaits_flush(awaits *set, const awaiting_thread *thread)
{
    bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(&set->tasks, &position));)
        report(bp_map_entry_pointer(entry), thread, true);
}

void awaits_fini(awaits *set)
{
    bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(&set->tasks, &position));)
        destroy_task(bp_map_entry_pointer(entry));
    bp_map_fini(&set->tasks);
}
