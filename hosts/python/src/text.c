#include "hosts/python/src/text.h"

#include <unistd.h>
#include <wchar.h>

#include "base/text.h"

static bool is_escaped_byte(Py_UCS4 character)
{
    return character >= 0xDC80 && character <= 0xDCFF;
}

void text_put(bp_buffer *buffer, const void *characters, size_t count, int width)
{
    for (size_t i = 0; i < count; i++) {
        Py_UCS4 character = PyUnicode_READ(width, characters, (Py_ssize_t)i);
        if (is_escaped_byte(character))
            bp_buffer_put_u8(buffer, (uint8_t)character);
        else if (Py_UNICODE_IS_SURROGATE(character))
            bp_buffer_printf(buffer, "\\u%04x", character);
        else
            bp_utf8_put(buffer, character);
    }
}

char *text_copy(PyObject *text)
{
    if (PyUnicode_IS_ASCII(text) &&
        strlen(PyUnicode_DATA(text)) == (size_t)PyUnicode_GET_LENGTH(text))
        return bp_copy_string(NULL, PyUnicode_DATA(text));
    bp_buffer copy = {0};
    text_put(&copy, PyUnicode_DATA(text), (size_t)PyUnicode_GET_LENGTH(text), PyUnicode_KIND(text));
    return bp_buffer_take_text(&copy);
}

static char *copy_in_locale(PyObject *path)
{
    bp_buffer copy = {0};
    mbstate_t state = {0};
    for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(path); i++) {
        Py_UCS4 character = PyUnicode_READ_CHAR(path, i);
        char bytes[MB_LEN_MAX] = {(char)character};
        size_t size = is_escaped_byte(character) ? 1 : wcrtomb(bytes, (wchar_t)character, &state);
        if (size == (size_t)-1)
            copy.failed = true;
        else
            bp_buffer_put(&copy, bytes, size);
    }
    return bp_buffer_take_text(&copy);
}

/* Python spells paths in UTF-8 or in the locale's encoding. The file shows which. */
char *text_copy_path(PyObject *path)
{
    char *copy = text_copy(path);
    if (!copy || PyUnicode_IS_ASCII(path) || access(copy, F_OK) == 0)
        return copy;
    char *other = copy_in_locale(path);
    bool exists = other && access(other, F_OK) == 0;
    bp_free(NULL, exists ? copy : other);
    return exists ? other : copy;
}
