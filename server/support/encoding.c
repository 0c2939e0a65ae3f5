#include "server/support/encoding.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>

#include "base/array.h"
#include "base/text.h"

typedef struct {
    char text[32];
} encoding_name;

static bool skip_prefix(bp_cursor *text, const char *prefix)
{
    size_t size = strlen(prefix);
    return text->left >= size && memcmp(text->next, prefix, size) == 0 &&
           bp_cursor_take(text, size);
}

static void skip_blanks(bp_cursor *text)
{
    while (skip_prefix(text, " ") || skip_prefix(text, "\t") || skip_prefix(text, "\f"))
        ;
}

bool encoding_skip_mark(bp_cursor *text)
{
    return skip_prefix(text, UTF8_BYTE_ORDER_MARK);
}

static encoding_name read_name(bp_cursor text)
{
    encoding_name name = {{0}};
    skip_blanks(&text);
    for (size_t size = 0; size + 1 < sizeof name.text; size++) {
        int character = bp_cursor_u8(&text);
        if (!isalnum(character) && character != '-' && character != '_')
            break;
        name.text[size] = (char)(character == '_' ? '-' : tolower(character));
    }
    return name;
}

/* Python's rule: "coding:" or "coding=" in a comment on the first line, or on the second if the
 * first holds no code. Empty if there is none. */
static encoding_name declared_encoding(bp_cursor text)
{
    for (int line = 0; line < 2; line++) {
        skip_blanks(&text);
        bool is_comment = skip_prefix(&text, "#");
        while (text.left > 0 && *text.next != '\n' && *text.next != '\r') {
            if (!is_comment)
                return (encoding_name){{0}};
            if (skip_prefix(&text, "coding:") || skip_prefix(&text, "coding="))
                return read_name(text);
            bp_cursor_u8(&text);
        }
        skip_prefix(&text, "\r");
        skip_prefix(&text, "\n");
    }
    return (encoding_name){{0}};
}

static bool open_converter(const char *name, iconv_t *converter)
{
    *converter = iconv_open("UTF-8", name);
    return (intptr_t)*converter != -1;
}

/* Python knows an encoding by more names than iconv does. */
static bool open_declared(encoding_name name, iconv_t *converter)
{
    static const char *const aliases[][2] = {{"mac-roman", "macintosh"},
                                             {"macroman", "macintosh"},
                                             {"big5-tw", "big5"},
                                             {"shift-jis", "cp932"},
                                             {"shift-jis-2004", "shift_jisx0213"},
                                             {"euc-jis-2004", "euc-jisx0213"}};
    for (size_t index = 0; index < BP_COUNT_OF(aliases); index++)
        if (strcmp(name.text, aliases[index][0]) == 0)
            return open_converter(aliases[index][1], converter);
    encoding_name joined = {{0}};
    for (size_t index = 0, size = 0; name.text[index]; index++)
        if (name.text[index] != '-')
            joined.text[size++] = name.text[index];
    return joined.text[0] &&
           (open_converter(name.text, converter) || open_converter(joined.text, converter));
}

static void put_converted(bp_buffer *utf8, iconv_t converter, bp_cursor text)
{
    char piece[4096];
    char *input = (char *)text.next;
    while (text.left > 0) {
        char *output = piece;
        size_t room = sizeof piece;
        bool invalid =
            iconv(converter, &input, &text.left, &output, &room) == (size_t)-1 && errno != E2BIG;
        bp_utf8_put_repaired(utf8, piece, sizeof piece - room);
        if (invalid) {
            bp_utf8_put(utf8, BP_REPLACEMENT_CHARACTER);
            input++;
            text.left--;
        }
    }
}

void encoding_put_utf8(bp_buffer *utf8, bp_cursor text)
{
    iconv_t converter = NULL;
    if (skip_prefix(&text, "\xFF\xFE")) {
        bp_utf8_put_utf16(utf8, text.next, text.left / 2);
    } else if (!encoding_skip_mark(&text) && open_declared(declared_encoding(text), &converter)) {
        put_converted(utf8, converter, text);
        iconv_close(converter);
    } else if (bp_utf8_is_plain(text.next, text.left)) {
        bp_buffer_put(utf8, text.next, text.left);
    } else if (bp_utf8_is_valid(text.next, text.left)) {
        bp_utf8_put_repaired(utf8, text.next, text.left);
    } else {
        while (text.left > 0)
            bp_utf8_put(utf8, bp_cursor_u8(&text));
    }
}
