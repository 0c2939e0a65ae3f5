#include "base/text.h"

#include <string.h>

#define LAST_CHARACTER 0x10FFFFU

static bool is_high_surrogate(uint32_t unit)
{
    return unit >= 0xD800 && unit < 0xDC00;
}

static bool is_low_surrogate(uint32_t unit)
{
    return unit >= 0xDC00 && unit < 0xE000;
}

static bool is_character(uint32_t value)
{
    return value <= LAST_CHARACTER && !is_high_surrogate(value) && !is_low_surrogate(value);
}

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xC0) == 0x80;
}

/* An invalid sequence consumes only its first byte. */
uint32_t bp_utf8_next(bp_cursor *cursor)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    uint8_t lead = bp_cursor_u8(cursor);
    if (lead < 0x80)
        return lead;
    size_t extra = (size_t)(lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
    if (extra == 0 || lead >= 0xF8 || extra > cursor->left)
        return BP_REPLACEMENT_CHARACTER;
    uint32_t character = lead & (0x3FU >> extra);
    for (size_t index = 0; index < extra; index++) {
        if (!is_continuation(cursor->next[index]))
            return BP_REPLACEMENT_CHARACTER;
        character = character << 6 | (cursor->next[index] & 0x3FU);
    }
    if (character < smallest[extra] || !is_character(character))
        return BP_REPLACEMENT_CHARACTER;
    bp_cursor_take(cursor, extra);
    return character;
}

void bp_utf8_put(bp_buffer *buffer, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    if (character == 0 || !is_character(character))
        character = BP_REPLACEMENT_CHARACTER;
    size_t extra = (size_t)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    uint8_t *bytes = bp_buffer_extend(buffer, extra + 1);
    if (!bytes)
        return;
    for (size_t index = extra; index > 0; index--, character >>= 6)
        bytes[index] = (uint8_t)(0x80 | (character & 0x3F));
    bytes[0] = (uint8_t)(leads[extra] | character);
}

/* Steps over ASCII other than NUL, which is most of any text. */
static bp_cursor take_plain(bp_cursor *cursor)
{
    const uint64_t ones = UINT64_MAX / 255;
    size_t size = 0;
    for (uint64_t word = 0; size + sizeof word <= cursor->left; size += sizeof word) {
        memcpy(&word, cursor->next + size, sizeof word);
        if ((word | (word - ones)) & (ones << 7))
            break;
    }
    while (size < cursor->left && (int8_t)cursor->next[size] > 0)
        size++;
    return bp_cursor_slice(cursor, size);
}

bool bp_utf8_is_plain(const void *bytes, size_t size)
{
    bp_cursor cursor = bp_cursor_over(bytes, size);
    return take_plain(&cursor).left == size;
}

bool bp_utf8_is_valid(const void *bytes, size_t size)
{
    bp_cursor cursor = bp_cursor_over(bytes, size);
    for (take_plain(&cursor); cursor.left > 0; take_plain(&cursor)) {
        size_t before = cursor.left;
        if (bp_utf8_next(&cursor) == BP_REPLACEMENT_CHARACTER && before - cursor.left == 1)
            return false;
    }
    return true;
}

void bp_utf8_put_repaired(bp_buffer *buffer, const void *bytes, size_t size)
{
    for (bp_cursor cursor = bp_cursor_over(bytes, size); cursor.left > 0;) {
        bp_cursor plain = take_plain(&cursor);
        bp_buffer_put(buffer, plain.next, plain.left);
        if (cursor.left > 0)
            bp_utf8_put(buffer, bp_utf8_next(&cursor));
    }
}

void bp_utf8_put_utf16(bp_buffer *buffer, const void *units, size_t unit_count)
{
    for (bp_cursor cursor = bp_cursor_over(units, unit_count * 2); cursor.left > 0;) {
        uint32_t character = bp_cursor_u16(&cursor);
        bp_cursor ahead = cursor;
        uint32_t following = bp_cursor_u16(&ahead);
        if (is_high_surrogate(character) && is_low_surrogate(following)) {
            character = 0x10000 + ((character - 0xD800) << 10) + (following - 0xDC00);
            cursor = ahead;
        }
        bp_utf8_put(buffer, character);
    }
}

void bp_utf16_put(bp_buffer *buffer, const char *text)
{
    for (bp_cursor cursor = bp_cursor_over(text, strlen(text)); cursor.left > 0;) {
        uint32_t character = bp_utf8_next(&cursor);
        if (character >= 0x10000) {
            bp_buffer_put_u16(buffer, (uint16_t)(0xD800 + ((character - 0x10000) >> 10)));
            character = 0xDC00 + (character & 0x3FF);
        }
        bp_buffer_put_u16(buffer, (uint16_t)character);
    }
    bp_buffer_put_u16(buffer, 0);
}

void bp_utf16_read(bp_cursor *cursor, bp_buffer *utf8)
{
    const uint8_t *units = cursor->next;
    size_t unit_count = 0;
    while (bp_cursor_u16(cursor) != 0)
        unit_count++;
    if (utf8)
        bp_utf8_put_utf16(utf8, units, unit_count);
}

bp_cursor bp_utf16_take(bp_cursor *cursor)
{
    bp_cursor text = *cursor;
    bp_utf16_read(cursor, NULL);
    text.left -= cursor->left;
    return text;
}

static const char *after_character(const char *text)
{
    do
        text++;
    while (is_continuation((uint8_t)*text));
    return text;
}

/* Where else the pattern, which follows a star, could begin to match. */
static const char *next_start(const char *pattern, const char *text)
{
    text = after_character(text);
    if (*pattern == '?' || is_continuation((uint8_t)*pattern))
        return text;
    const char *found = strchr(text, *pattern);
    return found ? found : "";
}

/* Only the latest star is ever retried, which bounds the work by the product of the lengths. */
bool bp_glob_matches(const char *pattern, const char *text)
{
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            if (!*pattern)
                return true;
            retry = text;
        } else if (*pattern == '?') {
            pattern++;
            text = after_character(text);
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = retry = next_start(pattern, retry);
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == 0;
}
