#include "hosts/python/src/folders.h"

#include "base/map.h"
#include "hosts/python/src/text.h"

static bp_map folders; /* a copy of the working folder, by the code's address */

bool folders_is_relative(PyObject *filename)
{
    Py_UCS4 first = PyUnicode_GET_LENGTH(filename) > 0 ? PyUnicode_READ_CHAR(filename, 0) : '<';
    return first != '/' && first != '<';
}

void folders_note(const PyCodeObject *code)
{
    char folder[PATH_MAX];
    if (!folders_is_relative(code->co_filename) || !getcwd(folder, sizeof folder))
        return;
    char *copy = bp_copy_string(NULL, folder);
    if (copy && !bp_map_put_pointer(&folders, (uintptr_t)code, copy))
        bp_free(NULL, copy);
}

void folders_forget(const PyCodeObject *code)
{
    if (folders.count == 0)
        return;
    bp_free(NULL, bp_map_find_pointer(&folders, (uintptr_t)code));
    bp_map_remove(&folders, (uintptr_t)code);
}

/* An import may have given the code an absolute name since. */
char *folders_locate(const PyCodeObject *code)
{
    char *name = text_copy_path(code->co_filename);
    const char *folder = bp_map_find_pointer(&folders, (uintptr_t)code);
    if (!name || !folder || name[0] == '/')
        return name;
    bp_buffer joined = {0};
    bp_buffer_printf(&joined, "%s/%s", folder, name);
    char *path = bp_buffer_take_text(&joined);
    bool exists = path && access(path, F_OK) == 0;
    bp_free(NULL, exists ? name : path);
    return exists ? path : name;
}

void folders_forget_all(void)
{
    bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(&folders, &position));)
        bp_free(NULL, bp_map_entry_pointer(entry));
    bp_map_fini(&folders);
}
