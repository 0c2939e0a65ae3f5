/* The framing and the string type that the files of the IPC codec share. */
#ifndef SCHEMA_IPC_WIRE_H
#define SCHEMA_IPC_WIRE_H

#include "schema/ipc.h"

/* Gives the offset to pass to bp_ipc_end(), which fails the buffer if the message is too long. */
size_t bp_ipc_begin(bp_buffer *out, uint16_t command);
void bp_ipc_end(bp_buffer *out, size_t start);

/* Writes at most `most_units` UTF-16 units before the final zero. */
void bp_ipc_put_string(bp_buffer *out, const char *text, size_t most_units);
void bp_ipc_read_string(bp_cursor *cursor, bp_buffer *utf8);

#endif
