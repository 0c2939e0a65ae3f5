#include "hosts/python/src/imported.h"

#include "hosts/python/src/sources.h"
#include "hosts/python/src/text.h"
#include "hosts/python/src/wanted.h"

static void describe_file(bp_vm *vm, PyObject *filename)
{
    char *path = text_copy_path(filename);
    bp_module *module =
        path && !sources_is_own(path) ? sources_module(vm, path, sources_now_ns()) : NULL;
    bp_free(NULL, path);
    bp_function_info info = {.size = sizeof info, .name = "<imported earlier>"};
    bp_function *function = NULL;
    if (module && bp_function_register(module, &info, &function) == 0)
        bp_function_release(function);
}

void imported_describe(bp_vm *vm)
{
    PyObject *modules = PySys_GetObject("modules"), *module = NULL;
    for (Py_ssize_t position = 0;
         modules && PyDict_Check(modules) && PyDict_Next(modules, &position, NULL, &module);) {
        PyObject *filename = PyModule_Check(module)
                                 ? PyDict_GetItemString(PyModule_GetDict(module), "__file__")
                                 : NULL;
        if (filename && PyUnicode_Check(filename) && wanted_is_possible(vm, filename))
            describe_file(vm, filename);
    }
}
