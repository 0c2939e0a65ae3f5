/* The collector knows the containers. All other objects are found through those, or through the
 * variables of running functions. */
#include "hosts/python/src/object_layout.h"

#include "base/array.h"
#include "base/map.h"
#include "hosts/python/src/frames.h"
#include "hosts/python/src/heap.h"
#include "hosts/python/src/text.h"

enum { MOST_NAME_CHARACTERS = 100, MOST_NAMED_TARGETS = 64 };

typedef struct {
    uint32_t id;
    PyCFunction size_of; /* the nearest __sizeof__ that is written in C, but for object's */
} type_facts;

typedef struct {
    bp_heap *heap;
    bp_map type_indexes;
    BP_ARRAY(type_facts) types;
    bp_map found;                  /* objects, as a bit for each word of memory */
    BP_ARRAY(PyObject *) unlisted; /* those that were found, and that the collector will not give */
    bp_buffer text;
    const PyCodeObject *running; /* whose variables are being added as roots */
    /* Of the object that is being listed: what it refers to under a name. */
    PyObject *named[MOST_NAMED_TARGETS];
    size_t named_count;
    bool is_all_named;
    bool follows_tracked;
    bool is_full;
    bool lacks_memory;
} lister;

/* ---- Names and types ---- */

static void put_text(lister *listing, PyObject *text)
{
    if (text && PyUnicode_Check(text))
        text_put(&listing->text, PyUnicode_DATA(text),
                 (size_t)Py_MIN(PyUnicode_GET_LENGTH(text), MOST_NAME_CHARACTERS),
                 PyUnicode_KIND(text));
}

/* Looking a key up would make a str, and might call the program's __eq__. */
static PyObject *find_item(PyObject *dictionary, const char *name)
{
    PyObject *key = NULL;
    PyObject *value = NULL;
    for (Py_ssize_t position = 0; dictionary && PyDict_Next(dictionary, &position, &key, &value);)
        if (PyUnicode_Check(key) && PyUnicode_CompareWithASCIIString(key, name) == 0)
            return value;
    return NULL;
}

static uint32_t name_type(lister *listing, PyTypeObject *type)
{
    bp_buffer *name = &listing->text;
    bp_buffer_clear(name);
    if (!PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE))
        return bp_heap_type(listing->heap, type->tp_name, strlen(type->tp_name));
    put_text(listing, find_item(type->tp_dict, "__module__"));
    if (strcmp(bp_buffer_text(name), "__main__") == 0 ||
        strcmp(bp_buffer_text(name), "builtins") == 0)
        bp_buffer_clear(name);
    if (name->size > 0)
        bp_buffer_put_u8(name, '.');
    put_text(listing, ((PyHeapTypeObject *)type)->ht_qualname);
    return bp_heap_type(listing->heap, bp_buffer_text(name), name->size);
}

static PyCFunction find_size_of(const PyTypeObject *type)
{
    for (; type && type != &PyBaseObject_Type; type = type->tp_base)
        for (const PyMethodDef *method = type->tp_methods; method && method->ml_name; method++)
            if (method->ml_flags == METH_NOARGS && strcmp(method->ml_name, "__sizeof__") == 0)
                return method->ml_meth;
    return NULL;
}

static type_facts facts_of(lister *listing, PyTypeObject *type)
{
    const uint64_t *known = bp_map_find(&listing->type_indexes, (uintptr_t)type);
    if (known)
        return listing->types.items[*known];
    type_facts facts = {name_type(listing, type), find_size_of(type)};
    size_t count = listing->types.count;
    uint64_t *index = bp_array_reserve(&listing->types, count + 1)
                          ? bp_map_insert(&listing->type_indexes, (uintptr_t)type)
                          : NULL;
    if (index) {
        *index = listing->types.count++;
        listing->types.items[count] = facts;
    }
    return facts;
}

static size_t measure(PyObject *object, PyCFunction size_of)
{
    const PyTypeObject *type = Py_TYPE(object);
    PyObject *answer = size_of ? size_of(object, NULL) : NULL;
    Py_ssize_t size = answer && PyLong_Check(answer) ? PyLong_AsSsize_t(answer) : -1;
    Py_XDECREF(answer);
    if (size < 0) {
        PyErr_Clear();
        size = type->tp_basicsize + (type->tp_itemsize ? type->tp_itemsize * Py_SIZE(object) : 0);
    }
    return (size_t)size + layout_hidden_bytes(object);
}

/* ---- Finding what the collector does not give ---- */

static bool mark_if_new(lister *listing, const PyObject *object)
{
    uintptr_t word = (uintptr_t)object / sizeof(void *);
    uint64_t *bits = bp_map_insert(&listing->found, word / 64);
    listing->lacks_memory |= !bits;
    if (!bits || *bits >> word % 64 & 1)
        return false;
    *bits |= UINT64_C(1) << word % 64;
    return true;
}

static int mark_given(PyObject *object, void *listing)
{
    mark_if_new(listing, object);
    return 1;
}

/* Before 3.12.10 and 3.13.3 the collector leaves out what gc.freeze() has put aside. */
static void prepare_for_frozen(lister *listing)
{
    listing->follows_tracked =
        Py_Version < 0x030C0A00 || (Py_Version >= 0x030D0000 && Py_Version < 0x030D0300);
    if (listing->follows_tracked)
        PyUnstable_GC_VisitObjects(mark_given, listing);
}

static void find(lister *listing, PyObject *object)
{
    if (!object || (!listing->follows_tracked && PyObject_GC_IsTracked(object)) ||
        !mark_if_new(listing, object))
        return;
    PyObject **added = bp_array_push(&listing->unlisted);
    listing->lacks_memory |= !added;
    if (added)
        *added = object;
}

/* ---- References with names. They come first, and find nothing. ---- */

static void refer(lister *listing, PyObject *target, const char *name, size_t size)
{
    if (!target)
        return;
    bp_heap_add_reference(listing->heap, target, bp_heap_field(listing->heap, name, size));
    if (listing->named_count < MOST_NAMED_TARGETS)
        listing->named[listing->named_count++] = target;
}

static void refer_as(lister *listing, PyObject *target, const char *name)
{
    refer(listing, target, name, strlen(name));
}

static void refer_by_str(void *user, PyObject *name, PyObject *target)
{
    lister *listing = user;
    bp_buffer_clear(&listing->text);
    put_text(listing, name);
    refer(listing, target, bp_buffer_text(&listing->text), listing->text.size);
}

/* A dictionary whose keys are all of type str does not tell the collector of them. */
static void name_items(lister *listing, PyObject *dictionary)
{
    PyObject *key = NULL;
    PyObject *value = NULL;
    for (Py_ssize_t position = 0; PyDict_Next(dictionary, &position, &key, &value);) {
        refer_as(listing, key, "(key)");
        if (PyUnicode_Check(key))
            refer_by_str(listing, key, value);
        else
            bp_heap_add_reference(listing->heap, value, 0);
        find(listing, key);
    }
    listing->is_all_named = PyDict_CheckExact(dictionary);
}

/* Those of __slots__. A type that is written in C may list members that it does not own. */
static void name_slots(lister *listing, PyObject *object)
{
    for (const PyTypeObject *type = Py_TYPE(object); type; type = type->tp_base)
        for (const PyMemberDef *member = type->tp_members; member && member->name; member++)
            if (member->type == Py_T_OBJECT_EX)
                refer_as(listing, *(PyObject **)((char *)object + member->offset), member->name);
}

static void name_parts_of_function(lister *listing, const PyFunctionObject *function)
{
    const PyCodeObject *code = (PyCodeObject *)function->func_code;
    PyObject *closure = function->func_closure;
    Py_ssize_t count = closure && code ? Py_MIN(PyTuple_GET_SIZE(closure), code->co_nfreevars) : 0;
    for (Py_ssize_t i = 0; i < count; i++)
        refer_by_str(listing,
                     PyTuple_GET_ITEM(code->co_localsplusnames,
                                      code->co_nlocalsplus - code->co_nfreevars + i),
                     PyTuple_GET_ITEM(closure, i));
    refer_as(listing, function->func_globals, "__globals__");
    refer_as(listing, function->func_defaults, "__defaults__");
    refer_as(listing, function->func_kwdefaults, "__kwdefaults__");
    refer_as(listing, function->func_code, "__code__");
}

static void name_references(lister *listing, PyObject *object)
{
    if (PyDict_Check(object))
        name_items(listing, object);
    if (PyFunction_Check(object))
        name_parts_of_function(listing, (PyFunctionObject *)object);
    if (PyCell_Check(object))
        refer_as(listing, PyCell_GET(object), "cell_contents");
    if (PyMethod_Check(object))
        refer_as(listing, PyMethod_GET_SELF(object), "__self__");
    if (PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE)) {
        refer_as(listing, (PyObject *)Py_TYPE(object), "__class__");
        layout_visit_attributes(object, refer_by_str, listing);
        name_slots(listing, object);
    }
    refer_as(listing, layout_dictionary(object), "__dict__");
}

/* ---- All references ---- */

static bool was_named(const lister *listing, const PyObject *target)
{
    for (size_t i = 0; !listing->is_all_named && i < listing->named_count; i++)
        if (listing->named[i] == target)
            return true;
    return listing->is_all_named;
}

static int visit_target(PyObject *target, void *user)
{
    lister *listing = user;
    if (!was_named(listing, target))
        bp_heap_add_reference(listing->heap, target, 0);
    find(listing, target);
    return 0;
}

static void visit_hidden(lister *listing, PyObject *const *targets, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bp_heap_add_reference(listing->heap, targets[i], 0);
        find(listing, targets[i]);
    }
}

static void visit_references(lister *listing, PyObject *object)
{
    if (PyCode_Check(object)) {
        const PyCodeObject *code = (PyCodeObject *)object;
        PyObject *parts[] = {code->co_consts,    code->co_names,          code->co_localsplusnames,
                             code->co_filename,  code->co_name,           code->co_qualname,
                             code->co_linetable, code->co_exceptiontable, code->co_localspluskinds};
        visit_hidden(listing, parts, BP_COUNT_OF(parts));
    } else if (PyObject_IS_GC(object) && Py_TYPE(object)->tp_traverse) {
        listing->named_count = 0;
        listing->is_all_named = false;
        name_references(listing, object);
        Py_TYPE(object)->tp_traverse(object, visit_target, listing);
    }
}

static void list_unlisted(lister *listing, PyObject *first)
{
    for (PyObject *object = first; !listing->is_full && (object || listing->unlisted.count > 0);
         object = NULL) {
        object = object ? object : listing->unlisted.items[--listing->unlisted.count];
        type_facts type = facts_of(listing, Py_TYPE(object));
        listing->is_full =
            !bp_heap_add_object(listing->heap, object, measure(object, type.size_of), type.id);
        visit_references(listing, object);
    }
}

static int list_tracked(PyObject *object, void *user)
{
    lister *listing = user;
    list_unlisted(listing, object);
    return !listing->is_full;
}

/* ---- Roots ---- */

static void add_root(lister *listing, PyObject *object)
{
    bp_heap_add_root(listing->heap, object, bp_buffer_text(&listing->text));
    find(listing, object);
}

static void add_local(void *user, PyObject *name, PyObject *value)
{
    lister *listing = user;
    bp_buffer_clear(&listing->text);
    bp_buffer_put_text(&listing->text, "local ");
    put_text(listing, name);
    bp_buffer_put_text(&listing->text, " of ");
    put_text(listing, listing->running->co_qualname);
    add_root(listing, value);
}

static void add_roots(lister *listing)
{
    PyObject *modules = PyImport_GetModuleDict();
    PyObject *name = NULL;
    PyObject *module = NULL;
    for (Py_ssize_t position = 0;
         PyDict_Check(modules) && PyDict_Next(modules, &position, &name, &module);) {
        bp_buffer_clear(&listing->text);
        bp_buffer_put_text(&listing->text, "module ");
        put_text(listing, name);
        add_root(listing, module);
    }
    PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    for (; thread; thread = PyThreadState_Next(thread)) {
        for (const void *frame = frame_innermost(thread); frame;) {
            frame_view view = frame_read(frame);
            listing->running = view.code;
            if (view.code)
                layout_visit_locals(frame, view.code, add_local, listing);
            frame = view.caller;
        }
        if (thread->dict)
            bp_heap_add_root(listing->heap, thread->dict, "state of a thread");
    }
}

void heap_list(void *unused, bp_heap *heap)
{
    (void)unused;
    PyObject *pending = PyErr_GetRaisedException();
    lister listing = {.heap = heap};
    prepare_for_frozen(&listing);
    add_roots(&listing);
    list_unlisted(&listing, NULL);
    PyUnstable_GC_VisitObjects(list_tracked, &listing);
    if (listing.lacks_memory)
        bp_heap_mark_incomplete(heap, "the process ran out of memory while it listed its heap");
    if (PyInterpreterState_Head() != PyInterpreterState_Main())
        bp_heap_mark_incomplete(heap, "the objects of subinterpreters are left out");
    bp_map_fini(&listing.type_indexes);
    bp_map_fini(&listing.found);
    bp_array_fini(&listing.types);
    bp_array_fini(&listing.unlisted);
    bp_buffer_fini(&listing.text);
    PyErr_SetRaisedException(pending);
}
