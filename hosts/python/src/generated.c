#include "hosts/python/src/generated.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/array.h"
#include "hosts/python/src/code_reader.h"
#include "hosts/python/src/helper_thread.h"
#include "hosts/python/src/text.h"

enum { MOST_FILE_BYTES = 16 << 20 };

typedef struct {
    char *text;
    BP_ARRAY(const char *) lines; /* each ends at a newline or at the final NUL */
} file_lines;

/* False if it cannot be read, or is no longer what it was when the code was loaded. */
static bool read_lines(file_lines *file, const char *path, uint64_t loaded_ns)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MOST_FILE_BYTES ||
        timespec_ns(status.st_mtim) > loaded_ns)
        return false;
    file->text = bp_allocate(NULL, (size_t)status.st_size + 1);
    int descriptor = file->text ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (descriptor < 0)
        return false;
    bool whole = read(descriptor, file->text, (size_t)status.st_size) == status.st_size;
    close(descriptor);
    for (const char *line = file->text; whole && *line;) {
        const char **added = bp_array_push(&file->lines);
        if ((whole = added != NULL))
            *added = line;
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
    return whole;
}

/* Columns count the bytes of UTF-8, and the file may have another encoding. */
static bool has_place(const file_lines *file, int line, int column)
{
    if (line < 1)
        return true;
    if ((size_t)line > file->lines.count)
        return line == 1 && column <= 0;
    const char *text = file->lines.items[line - 1];
    for (; column > 0 && *text && *text != '\n'; column--)
        if (*text++ & 0x80)
            return true;
    return column <= 0;
}

static bool starts_definition(const file_lines *file, int line)
{
    static const char *const keywords[] = {"def", "async", "class", "type", "@"};
    if (line < 1 || (size_t)line > file->lines.count)
        return false;
    const char *text = file->lines.items[line - 1];
    text += strspn(text, " \t\f\xEF\xBB\xBF");
    for (size_t i = 0; i < BP_COUNT_OF(keywords); i++)
        if (strncmp(text, keywords[i], strlen(keywords[i])) == 0)
            return true;
    return false;
}

static bool fits(const file_lines *file, const PyCodeObject *code)
{
    location_reader reader = code_locations(code);
    for (code_location place; code_next_location(&reader, &place);)
        if (!has_place(file, place.line, place.column) ||
            !has_place(file, place.end_line, place.end_column))
            return false;
    char *name = text_copy(code->co_name);
    bool is_defined = name && name[0] != '<' && strcmp(name, "__annotate__") != 0;
    bp_free(NULL, name);
    return !is_defined || starts_definition(file, code->co_firstlineno);
}

static bool fits_with_children(const file_lines *file, const PyCodeObject *code)
{
    bool all = fits(file, code);
    for (Py_ssize_t i = 0; all && i < PyTuple_GET_SIZE(code->co_consts); i++)
        if (PyCode_Check(PyTuple_GET_ITEM(code->co_consts, i)))
            all = fits(file, (PyCodeObject *)PyTuple_GET_ITEM(code->co_consts, i));
    return all;
}

static bool is_generated(const PyCodeObject *code, const char *path, uint64_t loaded_ns)
{
    const char *extension = strrchr(path, '.');
    if (path[0] == '<' || (extension && strcmp(extension, ".py") == 0))
        return false;
    file_lines file = {0};
    bool generated = read_lines(&file, path, loaded_ns) && !fits_with_children(&file, code);
    bp_free(NULL, file.text);
    bp_array_fini(&file.lines);
    return generated;
}

bp_module *generated_module(bp_vm *vm, const PyCodeObject *code, const char *path,
                            uint64_t loaded_ns)
{
    bp_module *module = NULL;
    if (is_generated(code, path, loaded_ns)) {
        bp_buffer label = {0};
        bp_buffer_printf(&label, "<generated from %s>", path);
        const char *text = bp_buffer_text(&label);
        bp_module_register(
            vm, &(bp_module_info){.size = sizeof(bp_module_info), .path = text, .name = text},
            &module);
        bp_buffer_fini(&label);
    }
    return module;
}
