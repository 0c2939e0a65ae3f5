/* Code runs only through a function, which exec() makes too. New code is judged as it gets its
 * first, since an import may rename it until then. Functions are made all the time, so they are
 * watched only while some code waits to be judged. */
#include "hosts/python/src/covering.h"

#include "hosts/python/src/catalog.h"
#include "hosts/python/src/monitoring.h"

enum { NO_WATCHER = -1 };

static int watcher = NO_WATCHER;
static bool counts_calls;
static int global_events;

static bool needs_cover(const bp_function *function)
{
    return bp_function_is_covered(function) && bp_function_counts(function) != BP_COUNTS_BLOCKS;
}

/* The interpreter's own shims have none, and may lie in read-only memory. */
static bool can_have_events(const PyCodeObject *code)
{
#ifdef CO_NO_MONITORING_EVENTS
    return !(code->co_flags & CO_NO_MONITORING_EVENTS);
#else
    return code != NULL;
#endif
}

static void create_cover(PyCodeObject *code)
{
    const code_entry *known = catalog_find(code);
    if (!can_have_events(code) || (known && (known->marks || !needs_cover(known->function))))
        return;
    code_shape shape;
    bool has_shape = shape_init(&shape, code);
    code_entry *entry = catalog_enter_alone(code, has_shape ? &shape : NULL);
    if (entry && (known || needs_cover(entry->function))) {
        entry->marks = has_shape ? cover_create(code, &shape, entry->function, counts_calls) : NULL;
        if (!entry->marks)
            bp_function_mark_approximate(entry->function);
    }
    shape_fini(&shape);
}

static void drop_cover(code_entry *entry)
{
    monitoring_set_local(entry->code, 0);
    cover_destroy(entry->marks);
    entry->marks = NULL;
}

/* This makes every exception dearer, so it waits until some cover needs it. */
static void listen_to_handlers(void)
{
    code_entry *entry = NULL;
    for (size_t position = 0; (entry = catalog_next(&position));)
        if (entry->marks)
            drop_cover(entry);
    global_events = EVENT_BIT(EVENT_HANDLED);
    monitoring_add_global(global_events);
    for (size_t position = 0; (entry = catalog_next(&position));)
        create_cover(entry->code);
}

static void cover_if_wanted(PyCodeObject *code)
{
    if (!catalog_may_be_counted(code))
        return;
    create_cover(code);
    const code_entry *entry = global_events ? NULL : catalog_find(code);
    if (entry && entry->marks && cover_needs_handlers(entry->marks))
        listen_to_handlers();
}

static void stop_watching(void)
{
    if (watcher != NO_WATCHER)
        PyFunction_ClearWatcher(watcher);
    watcher = NO_WATCHER;
}

static int watch_function(PyFunction_WatchEvent event, PyFunctionObject *function, PyObject *value)
{
    if (event != PyFunction_EVENT_CREATE && event != PyFunction_EVENT_MODIFY_CODE)
        return 0;
    PyObject *code = event == PyFunction_EVENT_CREATE ? function->func_code : value;
    if (!catalog_take_new((PyCodeObject *)code, cover_if_wanted))
        stop_watching();
    return 0;
}

/* If the program's own watchers have taken every place, the code cannot wait. */
static void expect_function(PyCodeObject *code)
{
    if (watcher != NO_WATCHER)
        return;
    PyObject *pending = PyErr_GetRaisedException();
    watcher = PyFunction_AddWatcher(watch_function);
    PyErr_Clear();
    if (watcher == NO_WATCHER)
        catalog_take_new(code, cover_if_wanted);
    PyErr_SetRaisedException(pending);
}

void covering_stop_looking(void)
{
    catalog_announce_new(NULL);
    stop_watching();
}

int covering_global_events(void)
{
    return global_events;
}

void covering_switch(bool is_on, bool calls_are_counted)
{
    code_entry *entry = NULL;
    for (size_t position = 0; (entry = catalog_next(&position));)
        if (entry->marks &&
            (!is_on || calls_are_counted != counts_calls || !needs_cover(entry->function)))
            drop_cover(entry);
    counts_calls = calls_are_counted;
    if (!is_on) {
        global_events = 0;
        covering_stop_looking();
        return;
    }
    cover_all_again();
    catalog_announce_new(expect_function);
    catalog_visit_live(cover_if_wanted);
}
