/* printf into new memory, which the caller frees. */
#ifndef SERVER_SUPPORT_FORMAT_H
#define SERVER_SUPPORT_FORMAT_H

#include "base/buffer.h"

char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *format_arguments(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

#endif
