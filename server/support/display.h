/* Shows untrusted text on a terminal. Control characters come out as visible escapes, and invalid
 * bytes as U+FFFD. */
#ifndef SERVER_SUPPORT_DISPLAY_H
#define SERVER_SUPPORT_DISPLAY_H

#include <stdio.h>

#include "base/buffer.h"

/* C0 and C1 controls, line separators, and the marks that reverse the direction of text. */
bool display_is_control(uint32_t character);

void display_put(bp_buffer *buffer, const char *text);
void display_print(FILE *stream, const char *text);

/* Like display_put(), but cut with an ellipsis to at most `columns`. Gives the columns used. */
size_t display_put_clipped(bp_buffer *buffer, const char *text, size_t columns);

/* The columns that display_put() would use. */
size_t display_width(const char *text);

/* The width of the terminal behind the stream, or 0 if it is none. */
size_t display_columns(FILE *stream);

#endif
