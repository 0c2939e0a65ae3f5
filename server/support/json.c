#include "server/support/json.h"

#include <math.h>

#include "base/text.h"
#include "server/support/display.h"

static void put_string(FILE *stream, const char *text)
{
    putc_unlocked('"', stream);
    for (bp_cursor cursor = bp_cursor_over(text, strlen(text)); cursor.left > 0;) {
        const uint8_t *start = cursor.next;
        if (*start > '<' && *start < 0x7F && *start != '\\') { /* letters, which are most */
            putc_unlocked(*start, stream);
            cursor = bp_cursor_over(start + 1, cursor.left - 1);
            continue;
        }
        uint32_t character = bp_utf8_next(&cursor);
        if (character == '"' || character == '\\')
            fprintf(stream, "\\%c", (int)character);
        else if (character == '<' || character == BP_REPLACEMENT_CHARACTER ||
                 display_is_control(character))
            fprintf(stream, "\\u%04x", character);
        else
            while (start < cursor.next)
                putc_unlocked(*start++, stream);
    }
    putc_unlocked('"', stream);
}

static void begin_value(json_writer *json, const char *key)
{
    if (json->needs_comma)
        putc_unlocked(',', json->stream);
    json->needs_comma = true;
    if (key) {
        put_string(json->stream, key);
        putc_unlocked(':', json->stream);
    }
}

static void open_container(json_writer *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->stream);
    json->needs_comma = false;
}

static void close_container(json_writer *json, char bracket)
{
    putc_unlocked(bracket, json->stream);
    json->needs_comma = true;
}

void json_begin_object(json_writer *json, const char *key)
{
    open_container(json, key, '{');
}

void json_end_object(json_writer *json)
{
    close_container(json, '}');
}

json_writer json_begin_document(FILE *stream)
{
    putc_unlocked('{', stream);
    return (json_writer){stream, .needs_comma = false};
}

void json_end_document(json_writer *json)
{
    fputs("}\n", json->stream);
}

void json_begin_row(json_writer *json)
{
    json_break_line(json);
    json_begin_object(json, NULL);
}

void json_begin_array(json_writer *json, const char *key)
{
    open_container(json, key, '[');
}

void json_end_array(json_writer *json)
{
    close_container(json, ']');
}

void json_put_null(json_writer *json, const char *key)
{
    begin_value(json, key);
    fputs("null", json->stream);
}

void json_put_bool(json_writer *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs(value ? "true" : "false", json->stream);
}

/* Exports are mostly numbers, and printf would be most of their time. */
void json_put_count(json_writer *json, const char *key, uint64_t value)
{
    char digits[20];
    size_t length = 0;
    do
        digits[length++] = (char)('0' + value % 10);
    while ((value /= 10) > 0);
    begin_value(json, key);
    while (length > 0)
        putc_unlocked(digits[--length], json->stream);
}

void json_put_double(json_writer *json, const char *key, double value)
{
    if (!isfinite(value)) {
        json_put_null(json, key);
        return;
    }
    begin_value(json, key);
    fprintf(json->stream, "%.15g", value);
}

void json_put_text(json_writer *json, const char *key, const char *text)
{
    if (!text) {
        json_put_null(json, key);
        return;
    }
    begin_value(json, key);
    put_string(json->stream, text);
}

void json_put_measured(json_writer *json, const char *key, bool measured, uint64_t value)
{
    if (measured)
        json_put_count(json, key, value);
    else
        json_put_null(json, key);
}

void json_put_thousandths(json_writer *json, const char *key, uint64_t thousandths)
{
    json_put_count(json, key, thousandths / 1000);
    putc_unlocked('.', json->stream);
    for (uint64_t place = 100; place > 0; place /= 10)
        putc_unlocked((int)('0' + thousandths / place % 10), json->stream);
}

void json_break_line(json_writer *json)
{
    putc_unlocked('\n', json->stream);
}
