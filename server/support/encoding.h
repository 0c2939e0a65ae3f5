/* Turns the bytes of a source file into UTF-8. */
#ifndef SERVER_SUPPORT_ENCODING_H
#define SERVER_SUPPORT_ENCODING_H

#include "base/buffer.h"
#include "base/cursor.h"

#define UTF8_BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Steps over UTF-8's byte order mark, and tells whether there was one. */
bool encoding_skip_mark(bp_cursor *text);

/* Appends the text as valid UTF-8 without NUL or mark. Its encoding is what a byte order mark or
 * Python's coding line names; otherwise UTF-8, or Latin-1 if it is not valid as that. */
void encoding_put_utf8(bp_buffer *utf8, bp_cursor text);

#endif
