#include "hosts/python/src/natives.h"

#include "base/hash.h"
#include "base/map.h"
#include "hosts/python/src/objects.h"
#include "hosts/python/src/peek.h"

enum { MOST_FUNCTIONS = 10000 };

static bp_map functions; /* by a hash of the name */

/* The start of NumPy's PyUFuncObject, which is part of its stable interface. */
typedef struct {
    PyObject base;
    int counts[4];
    void *loops[2];
    int more_counts[2];
    const char *name;
} numpy_function;

static bool put_type_name(bp_buffer *name, const PyTypeObject *type)
{
    return type && object_put_c_text(name, peek_pointer((const void *)&type->tp_name));
}

static bool put_member(bp_buffer *name, const char *member)
{
    if (name->size > 0)
        bp_buffer_put_u8(name, '.');
    return object_put_c_text(name, member);
}

static bool put_method(bp_buffer *name, const PyMethodDef *method)
{
    return method && put_member(name, peek_pointer((const void *)&method->ml_name));
}

static bool is_type(const PyObject *object)
{
    unsigned long flags = 0;
    const PyTypeObject *type = object_type(object);
    return type && peek(&flags, &type->tp_flags, sizeof flags) &&
           (flags & Py_TPFLAGS_TYPE_SUBCLASS);
}

/* Cython's functions start like the built-in ones, and are their own `self`. */
static bool put_builtin(bp_buffer *name, const PyObject *callable)
{
    PyCFunctionObject function;
    if (!peek(&function, callable, sizeof function))
        return false;
    const PyObject *self = function.m_self;
    if (!object_put_text(name, function.m_module) && self && self != callable)
        put_type_name(name, is_type(self) ? (const PyTypeObject *)self : object_type(self));
    if (strcmp(bp_buffer_text(name), "builtins") == 0)
        bp_buffer_clear(name);
    return put_method(name, function.m_ml);
}

static bool put_descriptor(bp_buffer *name, const PyObject *callable)
{
    PyMethodDescrObject method;
    return peek(&method, callable, sizeof method) && put_type_name(name, method.d_common.d_type) &&
           put_method(name, method.d_method);
}

/* A class statement makes a type that can be changed, and whose name has no module in it. */
static bool put_native_type(bp_buffer *name, const PyTypeObject *type)
{
    unsigned long flags = 0;
    return put_type_name(name, type) && peek(&flags, &type->tp_flags, sizeof flags) &&
           ((flags & Py_TPFLAGS_IMMUTABLETYPE) || strchr(bp_buffer_text(name), '.'));
}

static bool put_instance(bp_buffer *name, const PyObject *callable, const PyTypeObject *type)
{
    if (!put_native_type(name, type) || !peek_pointer((const void *)&type->tp_call))
        return false;
    if (strstr(bp_buffer_text(name), "cython_function")) {
        bp_buffer_clear(name);
        return put_builtin(name, callable);
    }
    if (strcmp(bp_buffer_text(name), "numpy.ufunc") == 0) {
        name->size = strlen("numpy");
        const numpy_function *function = (const numpy_function *)callable;
        return put_member(name, peek_pointer((const void *)&function->name));
    }
    bp_buffer_put_text(name, ".__call__");
    return true;
}

static bool put_name(bp_buffer *name, const PyObject *callable)
{
    const PyTypeObject *type = object_type(callable);
    if (!type || type == &PyFunction_Type || type == &PyMethod_Type)
        return false;
    if (type == &PyCFunction_Type || type == &PyCMethod_Type)
        return put_builtin(name, callable);
    if (type == &PyMethodDescr_Type)
        return put_descriptor(name, callable);
    return is_type(callable) ? put_native_type(name, (const PyTypeObject *)callable)
                             : put_instance(name, callable, type);
}

static bp_function *register_function(bp_vm *vm, const char *name)
{
    bp_module *module = NULL;
    bp_function *function = NULL;
    bp_function_info info = {
        .size = sizeof info, .name = name, .flags = BP_FUNCTION_NATIVE | BP_FUNCTION_UNCOUNTED};
    if (bp_module_register(vm, &(bp_module_info){.size = sizeof(bp_module_info), .path = "[C]"},
                           &module) == 0)
        bp_function_register(module, &info, &function);
    bp_module_release(module);
    return function;
}

static bp_function *function_named(bp_vm *vm, const char *name)
{
    uint64_t key = bp_hash_bytes(name, strlen(name));
    bp_function *function = bp_map_find_pointer(&functions, key);
    if (function || functions.count >= MOST_FUNCTIONS)
        return function;
    function = register_function(vm, name);
    if (function && bp_map_put_pointer(&functions, key, function))
        return function;
    bp_function_release(function);
    return NULL;
}

bp_function *natives_function(bp_vm *vm, const PyObject *callable)
{
    bp_buffer name = {0};
    bool is_named = put_name(&name, callable) && !name.failed && name.size > 0;
    bp_function *function = is_named ? function_named(vm, bp_buffer_text(&name)) : NULL;
    bp_buffer_fini(&name);
    return function;
}

void natives_forget(void)
{
    bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(&functions, &position));)
        bp_function_release(bp_map_entry_pointer(entry));
    bp_map_fini(&functions);
}
