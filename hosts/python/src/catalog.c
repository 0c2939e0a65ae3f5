#include "hosts/python/src/catalog.h"

#include <pthread.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/map.h"
#include "hosts/python/src/describe.h"
#include "hosts/python/src/folders.h"
#include "hosts/python/src/generated.h"
#include "hosts/python/src/imported.h"
#include "hosts/python/src/live_code.h"
#include "hosts/python/src/sources.h"
#include "hosts/python/src/wanted.h"

enum { MOST_NESTING = 256 };

code_entry *catalog_recent_entries[CATALOG_RECENT_SIZE];

/* The maps change under the lock. Those that change only under the GIL can be read under either. */
static struct {
    pthread_mutex_t lock;
    bp_vm *vm;
    int watcher;
    bp_map entries; /* by the code's address; changes only under the GIL */
    bp_map functions;
    void (*announce)(PyCodeObject *code);
    size_t new_count;
    bool lends;
    BP_ARRAY(bp_function *) retired; /* their code is gone, but they may be on loan */
} catalog = {.lock = PTHREAD_MUTEX_INITIALIZER};

void catalog_lock(void)
{
    pthread_mutex_lock(&catalog.lock);
}

void catalog_unlock(void)
{
    pthread_mutex_unlock(&catalog.lock);
}

static uint64_t key_of(const PyCodeObject *code)
{
    return (uintptr_t)code;
}

static PyCodeObject *nested_code(PyCodeObject *code, Py_ssize_t index)
{
    PyObject *constant = PyTuple_GET_ITEM(code->co_consts, index);
    return PyCode_Check(constant) ? (PyCodeObject *)constant : NULL;
}

static void note_live(PyCodeObject *code, bool is_new)
{
    uint64_t now_ns = sources_now_ns();
    bool is_noted = !folders_is_relative(code->co_filename) && live_code_add(code, now_ns, is_new);
    if (!is_noted) {
        catalog_lock();
        is_noted = live_code_add(code, now_ns, is_new) ||
                   (live_code_make_room(code) && live_code_add(code, now_ns, is_new));
        if (is_noted)
            folders_note(code);
        catalog_unlock();
    }
    catalog.new_count += is_noted && is_new;
}

static bool take_if_new(const PyCodeObject *code)
{
    bool was_new = live_code_take_new(code);
    catalog.new_count -= was_new;
    return was_new;
}

static void take_tree(PyCodeObject *code, void (*visit)(PyCodeObject *code), int depth)
{
    visit(code);
    for (Py_ssize_t i = 0; depth < MOST_NESTING && i < PyTuple_GET_SIZE(code->co_consts); i++) {
        PyCodeObject *nested = nested_code(code, i);
        if (nested && (take_if_new(nested) || !catalog_find(nested)))
            take_tree(nested, visit, depth + 1);
    }
}

bool catalog_take_new(PyCodeObject *code, void (*visit)(PyCodeObject *code))
{
    if (take_if_new(code) && catalog_may_be_counted(code))
        take_tree(code, visit, 0);
    return catalog.new_count > 0;
}

void catalog_announce_new(void (*announce)(PyCodeObject *code))
{
    catalog.announce = announce;
}

static void note_tree(PyCodeObject *code, int depth)
{
    if (!code || depth > MOST_NESTING || catalog_is_live(code))
        return;
    note_live(code, false);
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

/* The ticker may do this at the same time as the thread with the GIL. */
static void publish_calls(code_entry *entry)
{
    uint64_t published = __atomic_load_n(&entry->published_calls, __ATOMIC_ACQUIRE);
    uint64_t calls = __atomic_load_n(&entry->calls, __ATOMIC_RELAXED);
    while (calls > published) {
        if (__atomic_compare_exchange_n(&entry->published_calls, &published, calls, false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
            __atomic_fetch_add(bp_function_counters(entry->function), calls - published,
                               __ATOMIC_RELAXED);
            return;
        }
    }
}

void catalog_publish(code_entry *entry, bool boundary)
{
    publish_calls(entry);
    if (entry->blocks)
        tally_publish(entry->blocks, boundary);
}

bool catalog_publish_without_gil(void)
{
    bool is_all = true;
    catalog_lock();
    code_entry *entry = NULL;
    for (size_t position = 0; (entry = catalog_next(&position));) {
        if (__atomic_load_n(&entry->blocks, __ATOMIC_RELAXED))
            is_all = false;
        else
            publish_calls(entry);
    }
    catalog_unlock();
    return is_all;
}

static void destroy_entry(code_entry *entry)
{
    if (*catalog_recent_slot(entry->code) == entry)
        *catalog_recent_slot(entry->code) = NULL;
    catalog_publish(entry, true);
    tally_destroy(entry->blocks);
    cover_destroy(entry->marks);
    bp_free(NULL, entry);
}

static void retire(bp_function *function)
{
    catalog_lock();
    bool lends = catalog.lends;
    bp_function **kept = lends ? bp_array_push(&catalog.retired) : NULL;
    if (kept)
        *kept = function;
    catalog_unlock();
    if (!lends)
        bp_function_release(function);
}

static void forget_code(PyCodeObject *code)
{
    catalog_lock();
    code_entry *entry = catalog_find(code);
    bp_function *function = bp_map_find_pointer(&catalog.functions, key_of(code));
    if (entry)
        bp_map_remove(&catalog.entries, key_of(code));
    if (function)
        bp_map_remove(&catalog.functions, key_of(code));
    if (catalog.new_count > 0)
        take_if_new(code);
    live_code_remove(code);
    folders_forget(code);
    catalog_unlock();
    if (entry)
        destroy_entry(entry);
    if (function)
        retire(function);
}

static bool starts_with_bracket(PyObject *text)
{
    return PyUnicode_GET_LENGTH(text) > 0 && PyUnicode_READ_CHAR(text, 0) == '<';
}

/* An import gives a module's code the name of the file as it is now. Code that has a label for a
 * name seldom comes that way, and much of it never runs, as that of a forward reference. */
static bool may_be_renamed(const PyCodeObject *code)
{
    if ((code->co_flags & CO_OPTIMIZED) || !starts_with_bracket(code->co_name))
        return false;
    if (!starts_with_bracket(code->co_filename))
        return true;
    const void *frame = frame_innermost(PyThreadState_Get());
    const PyCodeObject *maker = frame ? frame_read(frame).code : NULL;
    return maker && PyUnicode_CompareWithASCIIString(maker->co_name, "_compile_bytecode") == 0;
}

static int watch_code(PyCodeEvent event, PyCodeObject *code)
{
    if (event != PY_CODE_EVENT_CREATE) {
        forget_code(code);
        return 0;
    }
    bool is_new = catalog.announce && (may_be_renamed(code) || catalog_may_be_counted(code));
    note_live(code, is_new);
    if (is_new)
        catalog.announce(code);
    return 0;
}

bool catalog_start(bp_vm *vm)
{
    catalog.watcher = PyCode_AddWatcher(watch_code);
    if (catalog.watcher < 0)
        return false;
    catalog.vm = vm;
    /* Their order is that of addresses anyway, and a map with a seed need not look for pile-ups. */
    catalog.entries.seed = catalog.functions.seed = bp_hash_secret();
    note_existing_code();
    return true;
}

void catalog_stop(void)
{
    if (catalog.vm)
        PyCode_ClearWatcher(catalog.watcher);
    catalog.vm = NULL;
    catalog.announce = NULL;
}

void catalog_clear(void)
{
    code_entry *entry = NULL;
    for (size_t position = 0; (entry = catalog_next(&position));)
        destroy_entry(entry);
    bp_map_entry *described = NULL;
    for (size_t position = 0; (described = bp_map_next(&catalog.functions, &position));)
        bp_function_release(bp_map_entry_pointer(described));
    bp_map_fini(&catalog.entries);
    bp_map_fini(&catalog.functions);
    live_code_remove_all();
    folders_forget_all();
    catalog_end_loans(false);
    catalog_forget_sources();
    catalog.new_count = 0;
}

void catalog_forget_sources(void)
{
    catalog_lock();
    sources_forget();
    catalog_unlock();
}

static bp_function *describe_in_file(PyCodeObject *code, const code_shape *shape,
                                     uint64_t loaded_ns)
{
    char *path = folders_locate(code);
    if (!path)
        return NULL;
    bp_module *generated = generated_module(catalog.vm, code, path, loaded_ns);
    bp_module *module = generated ? generated : sources_module(catalog.vm, path, loaded_ns);
    bp_function *function =
        module ? describe_code(module, code, shape, sources_is_own(path)) : NULL;
    bp_module_release(generated);
    bp_free(NULL, path);
    return function;
}

static bp_function *find_or_describe(PyCodeObject *code, const code_shape *shape)
{
    bp_function *function = bp_map_find_pointer(&catalog.functions, key_of(code));
    uint64_t loaded_ns = function ? 0 : live_code_loaded_ns(code);
    if (!loaded_ns)
        return function;
    function = describe_in_file(code, shape, loaded_ns);
    if (!function || bp_map_put_pointer(&catalog.functions, key_of(code), function))
        return function;
    bp_function_release(function);
    return NULL;
}

bp_function *catalog_function(PyCodeObject *code)
{
    return find_or_describe(code, NULL);
}

bp_function *catalog_lend(PyCodeObject *code)
{
    catalog.lends = true;
    return catalog_function(code);
}

bool catalog_end_loans(bool will_borrow_again)
{
    catalog_lock();
    __typeof__(catalog.retired) retired = catalog.retired;
    catalog.retired = (__typeof__(retired)){0};
    catalog.lends = will_borrow_again;
    catalog_unlock();
    for (size_t i = 0; i < retired.count; i++)
        bp_function_release(retired.items[i]);
    bool any = retired.count > 0;
    bp_array_fini(&retired);
    return any;
}

bool catalog_is_live(const PyCodeObject *code)
{
    return live_code_loaded_ns(code) != 0;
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

static code_entry *create_entry(PyCodeObject *code, const code_shape *shape)
{
    if (!catalog_is_live(code))
        note_live(code, false);
    catalog_lock();
    bp_function *function = find_or_describe(code, shape);
    code_entry *entry = function ? bp_allocate(NULL, sizeof *entry) : NULL;
    if (entry)
        *entry = (code_entry){.code = code, .function = function};
    if (entry && !bp_map_put_pointer(&catalog.entries, key_of(code), entry)) {
        bp_free(NULL, entry);
        entry = NULL;
    }
    catalog_unlock();
    return entry;
}

static code_entry *enter_tree(PyCodeObject *code, int depth)
{
    code_entry *entry = catalog_find(code);
    if (entry)
        return entry;
    entry = create_entry(code, NULL);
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

code_entry *catalog_enter_alone(PyCodeObject *code, const code_shape *shape)
{
    code_entry *entry = catalog_find(code);
    return entry ? entry : create_entry(code, shape);
}

bool catalog_may_be_counted(const PyCodeObject *code)
{
    return wanted_is_possible(catalog.vm, code->co_filename);
}

/* A visit can add to the table, so the addresses are copied out first. */
void catalog_visit_live(void (*visit)(PyCodeObject *code))
{
    BP_ARRAY(PyCodeObject *) codes = {0};
    PyCodeObject *live = NULL;
    for (size_t position = 0; (live = live_code_next(&position));) {
        PyCodeObject **added = bp_array_push(&codes);
        if (added)
            *added = live;
    }
    for (size_t i = 0; i < codes.count; i++)
        if (catalog_is_live(codes.items[i]))
            visit(codes.items[i]);
    bp_array_fini(&codes);
}

static void enter_if_wanted(PyCodeObject *code)
{
    if (!catalog_find(code) && catalog_may_be_counted(code))
        enter_tree(code, 0);
}

void catalog_enter_all(void)
{
    catalog_visit_live(enter_if_wanted);
}

void catalog_describe_imported(void)
{
    catalog_lock();
    imported_describe(catalog.vm);
    catalog_unlock();
}
