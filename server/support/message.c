#include "server/support/message.h"

#include "base/buffer.h"

void message_send(message_handler *handler, void *user, const char *format, ...)
{
    if (!handler)
        return;
    bp_buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    bp_buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    handler(user, bp_buffer_text(&message));
    bp_buffer_fini(&message);
}
