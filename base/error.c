#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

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
