#include "hosts/python/src/marks.h"

#include "base/map.h"
#include "hosts/python/src/helper_thread.h"
#include "hosts/python/src/tasks.h"
#include "hosts/python/src/text.h"
#include "hosts/python/src/thread_name.h"

typedef struct {
    char *name;
    uint64_t task;
    uint64_t start_ns;
} open_mark;

typedef BP_ARRAY(finished_mark) mark_list;

static struct {
    pthread_mutex_t lock;
    _Atomic uint64_t
        round; /* 0 while they are off, and another number each time that they are on */
    uint64_t last_round;
    bp_map open; /* by the task's outermost frame, or else by an odd number for the thread */
    mark_list finished;
} marks = {.lock = PTHREAD_MUTEX_INITIALIZER};

void marks_lock(void)
{
    pthread_mutex_lock(&marks.lock);
}

void marks_unlock(void)
{
    pthread_mutex_unlock(&marks.lock);
}

/* Who is calling. */
typedef struct {
    const PyThreadState *thread;
    frame_view outermost;
    uint64_t key;
    uint64_t task;
} caller;

static uint64_t id_of_task(const void *root)
{
    PyObject *asyncio = PyDict_GetItemString(PyImport_GetModuleDict(), "_asyncio");
    PyObject *task = asyncio ? PyObject_CallMethod(asyncio, "current_task", NULL) : NULL;
    PyObject *name = task && task != Py_None ? PyObject_CallMethod(task, "get_name", NULL) : NULL;
    char *text = name && PyUnicode_Check(name) ? text_copy(name) : NULL;
    uint64_t id = tasks_id(root, text ? text : "");
    PyErr_Clear();
    bp_free(NULL, text);
    Py_XDECREF(name);
    Py_XDECREF(task);
    return id;
}

static caller find_caller(void)
{
    caller found = {.thread = PyThreadState_Get()};
    const void *root = NULL;
    for (const void *frame = frame_innermost(found.thread); frame;) {
        frame_view view = frame_read(frame);
        if (view.code && view.in_generator && (view.code->co_flags & CO_COROUTINE))
            root = frame;
        if (view.code)
            found.outermost = view;
        frame = view.caller;
    }
    if (root) {
        found.task = id_of_task(root);
    } else if (found.outermost.code && PyDict_GetItemString(PyImport_GetModuleDict(), "gevent")) {
        root = found.outermost.address;
        found.task = tasks_id(root, "");
    }
    found.key = root ? (uintptr_t)root : found.thread->id << 1 | 1;
    return found;
}

/* The ticker may never see a thread that lives for less than an interval. */
static char *name_thread_once(const caller *who)
{
    static _Thread_local uint64_t named_in_round;
    bp_buffer name = {0};
    if (named_in_round == marks.round)
        return NULL;
    named_in_round = marks.round;
    thread_name_read(&name, &who->outermost, who->thread->native_thread_id);
    return bp_buffer_take_text(&name);
}

static void destroy_open(open_mark *mark)
{
    if (mark)
        bp_free(NULL, mark->name);
    bp_free(NULL, mark);
}

/* Under the lock. Takes the mark. */
static void finish(open_mark *mark, const caller *who, uint64_t now_ns)
{
    finished_mark *added = bp_array_push(&marks.finished);
    if (added) {
        *added = (finished_mark){who->thread->id,
                                 who->thread->native_thread_id,
                                 name_thread_once(who),
                                 who->task,
                                 mark->name,
                                 mark->start_ns,
                                 now_ns};
        mark->name = NULL;
    }
    destroy_open(mark);
}

void marks_begin(PyObject *name)
{
    if (!marks.round)
        return;
    caller who = find_caller();
    open_mark *mark = bp_allocate(NULL, sizeof *mark);
    if (!mark)
        return;
    *mark = (open_mark){name == Py_None ? NULL : text_copy(name), who.task, monotonic_ns()};
    marks_lock();
    open_mark *before = bp_map_find_pointer(&marks.open, who.key);
    /* It may be one that an earlier task at the same address left open. */
    if (before && before->task == who.task)
        finish(before, &who, mark->start_ns);
    else
        destroy_open(before);
    if (!marks.round || !bp_map_put_pointer(&marks.open, who.key, mark))
        destroy_open(mark);
    marks_unlock();
}

void marks_end(void)
{
    if (!marks.round)
        return;
    caller who = find_caller();
    marks_lock();
    open_mark *mark = bp_map_find_pointer(&marks.open, who.key);
    bp_map_remove(&marks.open, who.key);
    if (mark)
        finish(mark, &who, monotonic_ns());
    marks_unlock();
}

void marks_take(void (*visit)(const finished_mark *mark))
{
    marks_lock();
    mark_list taken = marks.finished;
    marks.finished = (mark_list){0};
    marks_unlock();
    for (size_t i = 0; i < taken.count; i++) {
        if (visit)
            visit(&taken.items[i]);
        bp_free(NULL, taken.items[i].name);
        bp_free(NULL, taken.items[i].thread_name);
    }
    bp_array_fini(&taken);
}

void marks_switch(bool on)
{
    marks_lock();
    if (on != (marks.round != 0))
        marks.round = on ? ++marks.last_round : 0;
    bp_map_entry *entry = NULL;
    for (size_t position = 0; !on && (entry = bp_map_next(&marks.open, &position));)
        destroy_open(bp_map_entry_pointer(entry));
    if (!on)
        bp_map_fini(&marks.open);
    marks_unlock();
    if (!on)
        marks_take(NULL);
}
