/* How work that knows no terminal hands a line to whoever asked for the work. */
#ifndef SERVER_SUPPORT_MESSAGE_H
#define SERVER_SUPPORT_MESSAGE_H

typedef void message_handler(const char *message);

/* Does nothing if the handler is NULL. */
void message_send(message_handler *handler, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
