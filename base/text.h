/* Unicode conversions and globs. Whatever is invalid becomes U+FFFD. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/buffer.h"
#include "base/cursor.h"

#define BP_REPLACEMENT_CHARACTER 0xFFFDU

/* Decodes one character; the cursor must not be at its end. */
uint32_t bp_utf8_next(bp_cursor *cursor);
void bp_utf8_put(bp_buffer *buffer, uint32_t character);

bool bp_utf8_is_valid(const void *bytes, size_t size);

/* Whether it is all ASCII, without a NUL. */
bool bp_utf8_is_plain(const void *bytes, size_t size);

/* Appends any bytes as valid UTF-8 without NUL. */
void bp_utf8_put_repaired(bp_buffer *buffer, const void *bytes, size_t size);

/* Appends UTF-16LE, which need not be aligned, as valid UTF-8 without NUL. */
void bp_utf8_put_utf16(bp_buffer *buffer, const void *units, size_t unit_count);

/* Appends UTF-8 as UTF-16LE and a final zero unit. */
void bp_utf16_put(bp_buffer *buffer, const char *text);

/* Steps over UTF-16LE and its final zero unit, and appends it to `utf8` unless that is NULL. */
void bp_utf16_read(bp_cursor *cursor, bp_buffer *utf8);

/* Steps over the same, and gives a cursor over it for bp_utf16_read(). */
bp_cursor bp_utf16_take(bp_cursor *cursor);

/* `*` matches any run of characters, `/` included, and `?` any one. Nothing else is special,
 * since brackets are common in function names. */
bool bp_glob_matches(const char *pattern, const char *text);

#endif
