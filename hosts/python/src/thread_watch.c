#include "hosts/python/src/thread_watch.h"

#include <blockpipe/memory.h>
#include <blockpipe/observer.h>

#include "hosts/python/src/activity.h"
#include "hosts/python/src/awaits.h"
#include "hosts/python/src/naming.h"
#include "hosts/python/src/peek.h"
#include "hosts/python/src/tasks.h"
#include "hosts/python/src/thread_name.h"

#define MOST_OWED_CPU_NS (UINT64_C(100) * 1000 * 1000)

/* What one look finds. */
typedef struct {
    named_stack stack; /* empty while it runs no Python code */
    uint64_t task;
    bp_buffer task_name;
    bool is_running;
    bool is_torn;
} sight;

struct thread_watch {
    bp_vm *vm;
    unsigned long native_id;
    bp_sampler *sampler; /* from when it first has something to show */
    bp_buffer name;
    bool has_fresh_name;
    activity activity;
    const void *root;

    /* The looks in a row that have found the same. */
    sight seen;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t cpu_ns;

    /* CPU time that a look could not place, since it found the thread blocked again. */
    uint64_t owed_cpu_ns;
    bool has_run; /* since the last flush */

    awaiting_thread loop;
    awaits tasks;
};

static void push_seen(void *user, bp_stack *stack)
{
    const thread_watch *thread = user;
    naming_push(&thread->seen.stack, stack);
    bp_stack_set_coroutine(stack, thread->seen.task);
    bp_stack_set_cpu_time(stack, thread->cpu_ns);
    if (!thread->seen.is_running)
        bp_stack_set_waiting(stack);
}

/* Default names are given by the rule of awaits.c. */
static void name_task(thread_watch *thread, bool is_still_running)
{
    const char *name = bp_buffer_text(&thread->seen.task_name);
    bp_value value = {.size = sizeof value,
                      .measure = BP_MEASURE_AWAIT,
                      .task_name = name,
                      .sampler = thread->sampler};
    if (*name && (is_still_running || !tasks_is_default_name(name)))
        bp_vm_add_value(thread->vm, &value);
}

static void hand_over(thread_watch *thread, bool is_still_so)
{
    if (thread->sampler && thread->seen.is_torn) {
        bp_sampler_add_torn(thread->sampler, thread->start_ns, thread->end_ns);
    } else if (thread->sampler && thread->seen.stack.count > 0 &&
               thread->start_ns < thread->end_ns) {
        name_task(thread, is_still_so);
        bp_sampler_add(thread->sampler, thread->start_ns, thread->end_ns);
    }
    thread->start_ns = thread->end_ns;
    thread->cpu_ns = 0;
}

/* A sampler cannot be renamed, but the next one with its id continues it. */
static void set_name(thread_watch *thread, const char *name)
{
    if (thread->sampler && strcmp(name, bp_buffer_text(&thread->name)) == 0)
        return;
    hand_over(thread, false);
    bp_sampler_destroy(thread->sampler);
    thread->sampler = NULL;
    bp_buffer_clear(&thread->name);
    bp_buffer_put_text(&thread->name, name);
    bp_sampler_options options = {.size = sizeof options,
                                  .name = name,
                                  .thread_id = thread->native_id,
                                  .walk_stack = push_seen,
                                  .user = thread};
    bp_sampler_create(thread->vm, &options, &thread->sampler);
    thread->loop.sampler = thread->sampler;
}

static void refresh_name(thread_watch *thread, const copied_stack *copy)
{
    bp_buffer name = {0};
    if (thread->has_fresh_name || copy->depth == 0)
        return;
    if (thread_name_read(&name, &copy->frames[copy->depth - 1], thread->native_id) ||
        !thread->sampler)
        set_name(thread, bp_buffer_text(&name));
    thread->has_fresh_name = true;
    bp_buffer_fini(&name);
}

static void find_task(sight *found, const copied_stack *copy, const PyThreadState *address)
{
    const void *root = stack_task_root(copy);
    bp_buffer_clear(&found->task_name);
    if (root)
        tasks_name_running(&found->task_name, address, root);
    else if (copy->depth > 0 && tasks_are_greenlets())
        root = copy->frames[copy->depth - 1].address;
    found->task = root ? tasks_id(root, bp_buffer_text(&found->task_name)) : 0;
}

static void take_sight(sight *found, thread_watch *thread, const PyThreadState *state,
                       const PyThreadState *address)
{
    static copied_stack copy;
    found->is_running =
        activity_is_running(&thread->activity, thread->native_id, state->_status.active);
    found->is_torn = !stack_copy(&copy, state, address, &thread->root);
    found->is_torn |= !naming_name(&found->stack, &copy, thread->vm);
    find_task(found, &copy, address);
    refresh_name(thread, &copy);
}

static bool is_same(const sight *left, const sight *right)
{
    return left->is_running == right->is_running && left->is_torn == right->is_torn &&
           left->task == right->task && naming_is_same(&left->stack, &right->stack);
}

/* The state is read after the clock, so that a clock that stands still vouches for what was seen.
 */
static void look_again(thread_watch *thread, const PyThreadState *address)
{
    static sight found;
    PyThreadState state;
    if (!peek(&state, address, sizeof state) || state.native_thread_id != thread->native_id)
        return;
    take_sight(&found, thread, &state, address);
    thread->loop.state = address;
    thread->loop.loop = tasks_loop(&state);
    thread->has_run = thread->loop.has_run = true;
    if (is_same(&found, &thread->seen))
        return;
    hand_over(thread, false);
    sight before = thread->seen;
    thread->seen = found;
    found = before;
}

void thread_watch_look(thread_watch *thread, const PyThreadState *address, uint64_t now_ns)
{
    uint64_t used_ns = activity_advance(&thread->activity, thread->native_id);
    uint64_t stretch_ns = now_ns - thread->end_ns;
    if (used_ns > 0 || thread->seen.is_torn)
        look_again(thread, address);
    if (used_ns == ACTIVITY_UNKNOWN)
        used_ns = thread->seen.is_running ? stretch_ns : 0;
    uint64_t unplaced_ns = thread->owed_cpu_ns + used_ns;
    uint64_t placed_ns = thread->seen.is_running ? Py_MIN(unplaced_ns, stretch_ns) : 0;
    thread->owed_cpu_ns = Py_MIN(unplaced_ns - placed_ns, MOST_OWED_CPU_NS);
    thread->cpu_ns += placed_ns;
    thread->end_ns = now_ns;
}

void thread_watch_look_at_tasks(thread_watch *thread, uint64_t start_ns, uint64_t now_ns)
{
    awaits_look(&thread->tasks, &thread->loop, start_ns, now_ns);
    thread->loop.has_run = false;
}

void thread_watch_doubt_tasks(thread_watch *thread)
{
    thread->loop.has_run = true;
}

void thread_watch_flush(thread_watch *thread)
{
    hand_over(thread, true);
    if (!thread->has_run)
        activity_rest(&thread->activity);
    thread->has_run = thread->has_fresh_name = false;
}

void thread_watch_flush_tasks(thread_watch *thread)
{
    awaits_flush(&thread->tasks, &thread->loop);
}

void thread_watch_add_mark(thread_watch *thread, const finished_mark *mark)
{
    if (!thread->sampler)
        set_name(thread, mark->thread_name ? mark->thread_name : "Thread");
    if (thread->sampler)
        bp_frame_add(thread->sampler, mark->name, mark->task, mark->start_ns, mark->end_ns);
}

uint64_t thread_watch_last_look(const thread_watch *thread)
{
    return thread->end_ns;
}

thread_watch *thread_watch_create(bp_vm *vm, unsigned long native_id, uint64_t start_ns)
{
    thread_watch *thread = bp_allocate(NULL, sizeof *thread);
    if (thread)
        *thread = (thread_watch){.vm = vm,
                                 .native_id = native_id,
                                 .start_ns = start_ns,
                                 .end_ns = start_ns,
                                 .loop.vm = vm};
    return thread;
}

void thread_watch_destroy(thread_watch *thread, bool dropped)
{
    if (!dropped) {
        hand_over(thread, false);
        thread_watch_flush_tasks(thread);
    }
    bp_sampler_destroy(thread->sampler);
    activity_rest(&thread->activity);
    awaits_fini(&thread->tasks);
    bp_array_fini(&thread->seen.stack);
    bp_buffer_fini(&thread->seen.task_name);
    bp_buffer_fini(&thread->name);
    bp_free(NULL, thread);
}
