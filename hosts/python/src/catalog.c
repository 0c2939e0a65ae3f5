#include "hosts/python/src/catalog.h"

#include "base/map.h"
#include "hosts/python/src/describe.h"
#include "hosts/python/src/sources.h"

enum { MOST_NESTING = 256 };

code_entry *catalog_recent_entries[CATALOG_RECENT_SIZE];

static struct {
    bp_vm *vm;
    void (*dying)(PyCodeObject *code);
    int watcher;
    bp_map load_times; /* of every live code object, by address */
    bp_map entries;
} catalog;

static uint64_t key_of(const PyCodeObject *code)
{
    return (uintptr_t)code;
}

static PyCodeObject *nested_code(PyCodeObject *code, Py_ssize_t index)
{
    PyObject *constant = PyTuple_GET_ITEM(code->co_consts, index);
    return PyCode_Check(constant) ? (PyCodeObject *)constant : NULL;
}

/* Gives when the code was first seen, or 0 if memory ran out. */
static uint64_t note_live(PyCodeObject *code)
{
    uint64_t *loaded_ns = bp_map_insert(&catalog.load_times, key_of(code));
    if (loaded_ns && *loaded_ns == 0)
        *loaded_ns = sources_now_ns();
    return loaded_ns ? *loaded_ns : 0;
}

static void note_tree(PyCodeObject *code, int depth)
{
    if (!code || depth > MOST_NESTING || catalog_is_live(code))
        return;
    note_live(code);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(code->co_consts); i++)
        note_tree(nested_code(code, i), depth + 1);
}

static int note_object(PyObject *object, void *unused)
{
    (void)unused;
    if (PyFunction_Check(object)) {
        note_tree((PyCodeObject *)PyFunction_GET_CODE(object), 0);
    } else if (PyGen_CheckExact(object) || PyCoro_CheckExact(object) ||
               PyAsyncGen_CheckExact(object)) {
        PyCodeObject *code = PyGen_GetCode((PyGenObject *)object);
        note_tree(code, 0);
        Py_XDECREF(code);
    }
    return 1;
}

/* The collector does not track code, so it is found through what runs it. */
static void note_existing_code(void)
{
    PyUnstable_GC_VisitObjects(note_object, NULL);
    PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    for (; thread; thread = PyThreadState_Next(thread)) {
        for (const void *frame = frame_innermost(thread); frame;) {
            frame_view view = frame_read(frame);
            note_tree(view.code, 0);
            frame = view.caller;
        }
    }
}

void catalog_publish(code_entry *entry, bool boundary)
{
    if (entry->calls > 0)
        __atomic_fetch_add(bp_function_counters(entry->function), entry->calls, __ATOMIC_RELAXED);
    entry->calls = 0;
    if (entry->blocks)
        tally_publish(entry->blocks, boundary);
}

static void destroy_entry(code_entry *entry)
{
    if (*catalog_recent_slot(entry->code) == entry)
        *catalog_recent_slot(entry->code) = NULL;
    catalog_publish(entry, true);
    tally_destroy(entry->blocks);
    bp_function_release(entry->function);
    bp_free(NULL, entry);
}

static int watch_code(PyCodeEvent event, PyCodeObject *code)
{
    if (event == PY_CODE_EVENT_CREATE) {
        note_live(code);
        return 0;
    }
    PyObject *pending = PyErr_GetRaisedException();
    catalog.dying(code);
    code_entry *entry = catalog_find(code);
    if (entry) {
        bp_map_remove(&catalog.entries, key_of(code));
        destroy_entry(entry);
    }
    bp_map_remove(&catalog.load_times, key_of(code));
    PyErr_SetRaisedException(pending);
    return 0;
}

bool catalog_start(bp_vm *vm, void (*dying)(PyCodeObject *code))
{
    catalog.watcher = PyCode_AddWatcher(watch_code);
    if (catalog.watcher < 0)
        return false;
    catalog.vm = vm;
    catalog.dying = dying;
    note_existing_code();
    return true;
}

void catalog_stop(void)
{
    if (!catalog.vm)
        return;
    PyCode_ClearWatcher(catalog.watcher);
    code_entry *entry = NULL;
    for (size_t position = 0; (entry = catalog_next(&position));)
        destroy_entry(entry);
    bp_map_fini(&catalog.entries);
    bp_map_fini(&catalog.load_times);
    sources_forget();
    catalog.vm = NULL;
}

bool catalog_is_live(const PyCodeObject *code)
{
    return bp_map_find(&catalog.load_times, key_of(code)) != NULL;
}

code_entry *catalog_find(const PyCodeObject *code)
{
    return bp_map_find_pointer(&catalog.entries, key_of(code));
}

code_entry *catalog_next(size_t *position)
{
    bp_map_entry *entry = bp_map_next(&catalog.entries, position);
    return entry ? bp_map_entry_pointer(entry) : NULL;
}

static code_entry *create_entry(PyCodeObject *code)
{
    uint64_t loaded_ns = note_live(code);
    bp_module *module = loaded_ns ? sources_module(catalog.vm, code->co_filename, loaded_ns) : NULL;
    bp_function *function = module ? describe_code(module, code) : NULL;
    if (!function)
        return NULL;
    code_entry *entry = bp_allocate(NULL, sizeof *entry);
    if (!entry || !bp_map_put_pointer(&catalog.entries, key_of(code), entry)) {
        bp_free(NULL, entry);
        bp_function_release(function);
        return NULL;
    }
    *entry = (code_entry){.code = code, .function = function};
    return entry;
}

static code_entry *enter_tree(PyCodeObject *code, int depth)
{
    code_entry *entry = catalog_find(code);
    if (entry)
        return entry;
    entry = create_entry(code);
    for (Py_ssize_t i = 0; depth < MOST_NESTING && i < PyTuple_GET_SIZE(code->co_consts); i++)
        if (entry && nested_code(code, i))
            enter_tree(nested_code(code, i), depth + 1);
    return entry;
}

code_entry *catalog_enter(PyCodeObject *code)
{
    code_entry *entry = catalog_recent(code);
    return entry ? entry : (*catalog_recent_slot(code) = enter_tree(code, 0));
}

void catalog_enter_all(void)
{
    /* Entering nested code can add to the map, so the addresses are copied out first. */
    BP_ARRAY(PyCodeObject *) unknown = {0};
    bp_map_entry *live = NULL;
    for (size_t position = 0; (live = bp_map_next(&catalog.load_times, &position));) {
        PyCodeObject *code = (PyCodeObject *)(uintptr_t)live->key;
        PyCodeObject **added = catalog_find(code) ? NULL : bp_array_push(&unknown);
        if (added)
            *added = code;
    }
    for (size_t i = 0; i < unknown.count; i++)
        enter_tree(unknown.items[i], 0);
    bp_array_fini(&unknown);
}
