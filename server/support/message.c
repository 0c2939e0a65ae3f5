#include "server/support/message.h"

#include "server/support/format.h"

void message_send(message_handler *handler, const char *format, ...)
{
    if (!handler)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *message = format_arguments(format, arguments);
    va_end(arguments);
    handler(message);
    bp_free(NULL, message);
}
