#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int bp_fail(bp_error *error, int code, const char *format, ...)
{
    if (!error)
        return code;
    bp_error formatted;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(formatted.message, sizeof formatted.message, format, arguments);
    va_end(arguments);
    *error = formatted;
    return code;
}

bp_reason bp_error_reason(int code)
{
    bp_reason reason;
    snprintf(reason.text, sizeof reason.text, "%s", strerror(-code));
    if (reason.text[0] >= 'A' && reason.text[0] <= 'Z' && reason.text[1] >= 'a')
        reason.text[0] += 'a' - 'A';
    return reason;
}
