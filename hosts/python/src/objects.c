#define Py_BUILD_CORE_MODULE
#include "hosts/python/src/objects.h"

#include <internal/pycore_dict.h>

#include "hosts/python/src/peek.h"
#include "hosts/python/src/text.h"

enum {
    MOST_CHARACTERS = 200,
    MOST_ENTRIES = 1 << 23,
    PAGE = 4096,
    /* An instance's dictionary is noted this many words before it. */
    DICTIONARY_PLACE = -3
};

/* Python interns the names of attributes, globals and built-in modules, so addresses compare. */
static PyObject *keys[KEY_COUNT];
static PyObject *modules;

bool objects_prepare(void)
{
    static const char *const names[KEY_COUNT] = {
        [KEY_ASYNCIO] = "_asyncio", [KEY_CURRENT_TASKS] = "_current_tasks",
        [KEY_DATA] = "data",        [KEY_GEVENT] = "gevent",
        [KEY_NAME] = "_name",       [KEY_SCHEDULED_TASKS] = "_scheduled_tasks"};
    modules = PyImport_GetModuleDict();
    for (int key = 0; key < KEY_COUNT; key++)
        if (!keys[key] && !(keys[key] = PyUnicode_InternFromString(names[key])))
            return false;
    return true;
}

const PyTypeObject *object_type(const PyObject *object)
{
    return object ? peek_pointer((const void *)&object->ob_type) : NULL;
}

bool object_put_text(bp_buffer *buffer, const PyObject *text)
{
    PyASCIIObject head;
    Py_UCS4 characters[MOST_CHARACTERS];
    if (!peek(&head, text, sizeof head) || head.ob_base.ob_type != &PyUnicode_Type ||
        !head.state.compact || head.length < 0 || __builtin_popcount(head.state.kind) != 1)
        return false;
    size_t count = Py_MIN((size_t)head.length, MOST_CHARACTERS);
    size_t head_size = head.state.ascii ? sizeof(PyASCIIObject) : sizeof(PyCompactUnicodeObject);
    if (!peek(characters, (const char *)text + head_size, count * head.state.kind))
        return false;
    text_put(buffer, characters, count, head.state.kind);
    return true;
}

bool object_put_c_text(bp_buffer *buffer, const char *text)
{
    char bytes[MOST_CHARACTERS];
    size_t size = sizeof bytes;
    if (!peek(bytes, text, size)) {
        size = PAGE - (uintptr_t)text % PAGE;
        if (size > sizeof bytes || !peek(bytes, text, size))
            return false;
    }
    bp_buffer_put(buffer, bytes, strnlen(bytes, size));
    return true;
}

/* A copy of a dictionary's entries, each of which ends in its key and its value. */
typedef struct {
    const PyObject **words;
    size_t words_per_entry;
    size_t count;
} entry_table;

static bool copy_entries(entry_table *table, const PyDictKeysObject *address)
{
    PyDictKeysObject head;
    *table = (entry_table){0};
    if (!peek(&head, address, sizeof head) || (size_t)head.dk_nentries > MOST_ENTRIES ||
        head.dk_log2_index_bytes > 30)
        return false;
    size_t entry_size =
        head.dk_kind == DICT_KEYS_GENERAL ? sizeof(PyDictKeyEntry) : sizeof(PyDictUnicodeEntry);
    size_t size = (size_t)head.dk_nentries * entry_size;
    table->words = (const PyObject **)bp_reallocate(NULL, NULL, size + 1, 1);
    table->words_per_entry = entry_size / sizeof(void *);
    const char *entries = address->dk_indices + ((size_t)1 << head.dk_log2_index_bytes);
    bool copied = table->words && peek((void *)table->words, entries, size);
    table->count = copied ? (size_t)head.dk_nentries : 0;
    return copied;
}

static const PyObject *const *key_and_value(const entry_table *table, size_t index)
{
    return table->words + (index + 1) * table->words_per_entry - 2;
}

/* Where instances share their keys, `values` has the values. */
static const PyObject *look_up(const PyDictKeysObject *address, const PyDictValues *values,
                               object_key key)
{
    entry_table table;
    const PyObject *found = NULL;
    copy_entries(&table, address);
    for (size_t i = 0; i < table.count; i++)
        if (key_and_value(&table, i)[0] == keys[key])
            found = values ? peek_pointer((const void *)(values->values + i))
                           : key_and_value(&table, i)[1];
    bp_free(NULL, (void *)table.words);
    return found;
}

static bool copy_dictionary(PyDictObject *copy, const PyObject *dictionary)
{
    return peek(copy, dictionary, sizeof *copy) && copy->ob_base.ob_type == &PyDict_Type;
}

static const PyObject *item_of(const PyObject *dictionary, object_key key)
{
    PyDictObject copy;
    return copy_dictionary(&copy, dictionary) ? look_up(copy.ma_keys, copy.ma_values, key) : NULL;
}

const PyObject *object_module(object_key key)
{
    return item_of(modules, key);
}

Py_ssize_t object_module_count(void)
{
    PyDictObject copy;
    return copy_dictionary(&copy, modules) ? copy.ma_used : 0;
}

const PyObject *object_global(const PyObject *module, object_key key)
{
    return module ? item_of(peek_pointer((const char *)module + PyModule_Type.tp_dictoffset), key)
                  : NULL;
}

/* Where an instance keeps its attributes until someone asks for its dictionary, or NULL. */
static const PyDictValues *inline_values(const PyObject *instance, const PyTypeObject *type,
                                         const char *dictionary)
{
#if PY_VERSION_HEX >= 0x030D0000
    return !dictionary && (type->tp_flags & Py_TPFLAGS_INLINE_VALUES)
               ? (const PyDictValues *)((const char *)instance + type->tp_basicsize)
               : NULL;
#else
    (void)instance, (void)type;
    return (uintptr_t)dictionary & 1 ? (const PyDictValues *)(dictionary + 1) : NULL;
#endif
}

const PyObject *object_attribute(const PyObject *instance, object_key key)
{
    PyHeapTypeObject type;
    if (!peek(&type, object_type(instance), sizeof type) ||
        !(type.ht_type.tp_flags & Py_TPFLAGS_MANAGED_DICT))
        return NULL;
    const void *dictionary = peek_pointer((const void *const *)instance + DICTIONARY_PLACE);
    const PyDictValues *values = inline_values(instance, &type.ht_type, dictionary);
    return values ? look_up(type.ht_cached_keys, values, key) : item_of(dictionary, key);
}

static bool add_to_list(object_list *list, const PyObject *object)
{
    const PyObject **added = bp_array_push(list);
    if (added)
        *added = object;
    return added != NULL;
}

bool object_list_values(object_list *list, const PyObject *dictionary)
{
    PyDictObject copy;
    entry_table table = {0};
    bool whole = copy_dictionary(&copy, dictionary) && copy_entries(&table, copy.ma_keys);
    for (size_t i = 0; whole && i < table.count; i++)
        if (key_and_value(&table, i)[1])
            whole = add_to_list(list, key_and_value(&table, i)[1]);
    bp_free(NULL, (void *)table.words);
    return whole;
}

bool object_list_members(object_list *list, const PyObject *set)
{
    PySetObject head;
    if (!peek(&head, set, sizeof head) || head.ob_base.ob_type != &PySet_Type ||
        (size_t)head.mask >= MOST_ENTRIES)
        return false;
    size_t count = (size_t)head.mask + 1;
    setentry *entries = bp_reallocate(NULL, NULL, count, sizeof *entries);
    bool whole = entries && peek(entries, head.table, count * sizeof *entries) &&
                 peek_pointer((const void *)&((const PySetObject *)set)->table) == head.table;
    for (size_t i = 0; whole && i < count; i++)
        if (entries[i].key && entries[i].hash != -1) /* that marks a removed member */
            whole = add_to_list(list, entries[i].key);
    bp_free(NULL, entries);
    return whole;
}
