/* From 3.14 each thread has a list of its tasks, whose links follow the members that matter here.
 * Before that they are in a weak set of the module _asyncio. */
#define Py_BUILD_CORE_MODULE
#include "hosts/python/src/tasks.h"

#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_llist.h>
#include <internal/pycore_runtime.h>
#include <internal/pycore_tstate.h>
#endif

#include "base/hash.h"
#include "hosts/python/src/frames.h"
#include "hosts/python/src/peek.h"

#define DEFAULT_NAME "Task-"
#define LEAST_HASHED_ID (UINT64_C(1) << 41)

enum { MOST_TASKS = 1 << 21, MOST_WORDS_BEFORE_MEMBERS = 20 };

static size_t members_offset; /* in a task, once one was seen */

/* A loop that runs has made one of its methods this hook. */
const PyObject *tasks_loop(const PyThreadState *state)
{
    PyMethodObject hook;
    return peek(&hook, state->async_gen_firstiter, sizeof hook) &&
                   hook.ob_base.ob_type == &PyMethod_Type
               ? hook.im_self
               : NULL;
}

static bool looks_like_members(const void *address)
{
    task_members copy;
    if (!peek(&copy, address, sizeof copy) || object_type(copy.context) != &PyContext_Type)
        return false;
    const PyTypeObject *name_type = object_type(copy.name);
    return copy.coroutine && (name_type == &PyUnicode_Type || name_type == &PyLong_Type);
}

/* No header has the layout of a task, so the first one shows where its members are. */
static const task_members *members_of(const PyObject *task)
{
    for (size_t word = 0; task && !members_offset && word < MOST_WORDS_BEFORE_MEMBERS; word++)
        if (looks_like_members((const char *)(task + 1) + word * sizeof(void *)))
            members_offset = sizeof *task + word * sizeof(void *);
    return task && members_offset ? (const void *)((const char *)task + members_offset) : NULL;
}

static bool add_task(task_list *tasks, const task_members *task)
{
    const task_members **added = tasks->count < MOST_TASKS ? bp_array_push(tasks) : NULL;
    if (added)
        *added = task;
    return added != NULL;
}

static bool has_root(const task_members *task, const void *root)
{
    return task && generator_frame(peek_pointer((const void *)&task->coroutine)) == root;
}

#if PY_VERSION_HEX >= 0x030E0000

/* For the members that follow the public state, which has grown between patch releases. */
static const _PyThreadStateImpl *private_state(const PyThreadState *address)
{
    const char *end = (const char *)address + _PyRuntime.debug_offsets.thread_state.size;
    return (const _PyThreadStateImpl *)(end - sizeof *address);
}

/* Links that were read at different times can form a ring, which comes back to the landmark. */
bool tasks_list(task_list *tasks, const PyThreadState *address)
{
    const struct llist_node *head = &private_state(address)->asyncio_tasks_head;
    const struct llist_node *node = peek_pointer((const void *)&head->next);
    const struct llist_node *landmark = NULL;
    for (size_t steps = 1; node && node != head; steps++) {
        if (node == landmark || !add_task(tasks, (const task_members *)node - 1))
            return false;
        landmark = __builtin_popcountl(steps) == 1 ? node : landmark;
        node = peek_pointer((const void *)&node->next);
    }
    return node != NULL;
}

bool tasks_belongs(const task_members *task, const PyObject *loop)
{
    (void)task, (void)loop;
    return true;
}

static const task_members *running_task(const PyThreadState *address, const void *root)
{
    const _PyThreadStateImpl *thread = private_state(address);
    const task_members *task =
        members_of(peek_pointer((const void *)&thread->asyncio_running_task));
    return has_root(task, root) ? task : NULL;
}

void tasks_forget(void)
{
}

#else

static struct {
    Py_ssize_t module_count;   /* when the module was last looked for */
    const PyObject *scheduled; /* the set of weak references */
    const PyObject *current;   /* the running task of each loop */
    object_list objects;
} registry;

static bool find_registry(void)
{
    Py_ssize_t module_count = registry.scheduled ? registry.module_count : object_module_count();
    if (module_count != registry.module_count) {
        const PyObject *module = object_module(KEY_ASYNCIO);
        registry.module_count = module_count;
        registry.current = object_global(module, KEY_CURRENT_TASKS);
        registry.scheduled = object_attribute(object_global(module, KEY_SCHEDULED_TASKS), KEY_DATA);
    }
    registry.objects.count = 0;
    return registry.scheduled != NULL;
}

bool tasks_list(task_list *tasks, const PyThreadState *address)
{
    (void)address;
    bool whole = !find_registry() || object_list_members(&registry.objects, registry.scheduled);
    for (size_t i = 0; whole && i < registry.objects.count; i++) {
        const PyWeakReference *reference = (const PyWeakReference *)registry.objects.items[i];
        const task_members *task = members_of(peek_pointer((const void *)&reference->wr_object));
        whole = !task || add_task(tasks, task);
    }
    return whole;
}

/* A task's first member is its loop. */
bool tasks_belongs(const task_members *task, const PyObject *loop)
{
    return peek_pointer((const char *)task - members_offset + sizeof(PyObject)) == loop;
}

static const task_members *running_task(const PyThreadState *address, const void *root)
{
    (void)address;
    if (find_registry())
        object_list_values(&registry.objects, registry.current);
    for (size_t i = 0; i < registry.objects.count; i++)
        if (has_root(members_of(registry.objects.items[i]), root))
            return members_of(registry.objects.items[i]);
    return NULL;
}

void tasks_forget(void)
{
    bp_array_fini(&registry.objects);
    registry.module_count = 0;
    registry.scheduled = NULL;
}

#endif

/* A task keeps just the number of a default name until someone asks for it. */
bool tasks_read_name(bp_buffer *name, const task_members *copy)
{
    struct {
        PyLongObject number;
        digit more;
    } counter;
    bp_buffer_clear(name);
    if (!peek(&counter, copy->name, sizeof counter))
        return false;
    if (counter.number.ob_base.ob_type != &PyLong_Type)
        return object_put_text(name, copy->name);
    digit digits[2];
    memcpy(digits, (const char *)&counter + offsetof(PyLongObject, long_value.ob_digit),
           sizeof digits);
    uint64_t high = PyUnstable_Long_IsCompact(&counter.number) ? 0 : digits[1];
    bp_buffer_printf(name, DEFAULT_NAME "%" PRIu64, high << PyLong_SHIFT | digits[0]);
    return true;
}

void tasks_name_running(bp_buffer *name, const PyThreadState *address, const void *root)
{
    task_members copy;
    if (peek(&copy, running_task(address, root), sizeof copy))
        tasks_read_name(name, &copy);
}

bool tasks_are_greenlets(void)
{
    static Py_ssize_t checked_count;
    static bool has_gevent;
    Py_ssize_t module_count = has_gevent ? checked_count : object_module_count();
    if (module_count != checked_count)
        has_gevent = object_module(KEY_GEVENT) != NULL;
    checked_count = module_count;
    return has_gevent;
}

bool tasks_is_default_name(const char *name)
{
    const char *number = name + strlen(DEFAULT_NAME);
    return strncmp(name, DEFAULT_NAME, strlen(DEFAULT_NAME)) == 0 && *number > '0' &&
           number[strspn(number, "0123456789")] == 0;
}

uint64_t tasks_id(const void *root, const char *name)
{
    if (tasks_is_default_name(name))
        return strtoull(name + strlen(DEFAULT_NAME), NULL, 10);
    uint64_t hash = bp_hash_number((uintptr_t)root ^ bp_hash_bytes(name, strlen(name)));
    return LEAST_HASHED_ID | hash % LEAST_HASHED_ID;
}
