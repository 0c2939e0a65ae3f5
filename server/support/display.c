#include "server/support/display.h"

#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "base/text.h"

enum { DEFAULT_COLUMNS = 80 };

bool display_is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7F && character < 0xA0) ||
           (character >= 0x2028 && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

/* Output is UTF-8 whatever the user's locale, so widths come from a UTF-8 one. */
static size_t character_width(uint32_t character)
{
    static locale_t utf8;
    if (character < 0x80)
        return 1;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous = uselocale(utf8);
    int width = wcwidth((wchar_t)character);
    uselocale(previous);
    return width < 0 ? 1 : (size_t)width;
}

/* Appends one character as it is shown, and gives its width. */
static size_t put_character(bp_buffer *buffer, uint32_t character)
{
    if (!display_is_control(character)) {
        bp_utf8_put(buffer, character);
        return character_width(character);
    }
    size_t before = buffer->size;
    if (character == '\n' || character == '\t')
        bp_buffer_put_text(buffer, character == '\n' ? "\\n" : "\\t");
    else if (character < 0x80)
        bp_buffer_printf(buffer, "\\x%02x", character);
    else
        bp_buffer_printf(buffer, "\\u%04x", character);
    return buffer->size - before;
}

static size_t printable_ascii_size(const char *text)
{
    size_t size = 0;
    while (text[size] >= ' ' && text[size] <= '~')
        size++;
    return size;
}

size_t display_put_clipped(bp_buffer *buffer, const char *text, size_t columns)
{
    size_t used = 0;
    size_t size_before_ellipsis = buffer->size;
    size_t used_before_ellipsis = 0;
    if (columns == 0)
        return 0;
    size_t plain = printable_ascii_size(text);
    if (!text[plain] && plain <= columns) {
        bp_buffer_put(buffer, text, plain);
        return plain;
    }
    for (bp_cursor cursor = bp_cursor_over(text, strlen(text)); cursor.left > 0;) {
        used += put_character(buffer, bp_utf8_next(&cursor));
        if (used > columns) {
            buffer->size = size_before_ellipsis;
            bp_buffer_put_text(buffer, "…");
            return used_before_ellipsis + 1;
        }
        if (used < columns) {
            size_before_ellipsis = buffer->size;
            used_before_ellipsis = used;
        }
    }
    return used;
}

void display_put(bp_buffer *buffer, const char *text)
{
    display_put_clipped(buffer, text, SIZE_MAX);
}

void display_print(FILE *stream, const char *text)
{
    bp_buffer shown = {0};
    display_put(&shown, text);
    fputs(bp_buffer_text(&shown), stream);
    bp_buffer_fini(&shown);
}

size_t display_width(const char *text)
{
    size_t plain = printable_ascii_size(text);
    if (!text[plain])
        return plain;
    bp_buffer shown = {0};
    size_t width = display_put_clipped(&shown, text, SIZE_MAX);
    bp_buffer_fini(&shown);
    return width;
}

size_t display_columns(FILE *stream)
{
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col > 0 ? size.ws_col : DEFAULT_COLUMNS;
}
