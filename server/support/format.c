#include "server/support/format.h"

char *format_arguments(const char *format, va_list arguments)
{
    bp_buffer text = {0};
    bp_buffer_vprintf(&text, format, arguments);
    return bp_buffer_take_text(&text);
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_arguments(format, arguments);
    va_end(arguments);
    return text;
}
