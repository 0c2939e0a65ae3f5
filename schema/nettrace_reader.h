/* Reads a NetTrace stream of version 4, 5 or 6 from bytes that may be split anywhere.
 *
 * Only whole blocks are decoded, and their records are handed over in the stream's order, which
 * is time order only within one capture thread. Text is valid UTF-8. Whatever a handler is given
 * is borrowed for the call unless it says otherwise. */
#ifndef SCHEMA_NETTRACE_READER_H
#define SCHEMA_NETTRACE_READER_H

#include "base/error.h"
#include "schema/nettrace_items.h"

/* NULL if memory ran out. */
bp_reader *bp_reader_create(const bp_reader_handlers *handlers);
void bp_reader_destroy(bp_reader *reader);

/* Gives 0 or, now and at every later call, the failure: -EINVAL for what is no trace, -ENOTSUP
 * for a format that is refused by name, -EBADMSG for damage and -E2BIG for a limit (both name the
 * byte offset), -ENOMEM, or a handler's code. Bytes after the end marker are ignored. */
int bp_reader_feed(bp_reader *reader, const void *bytes, size_t size, bp_error *error);

/* For handlers: records why the current record is refused, with its offset, and gives `code`. */
int bp_reader_refuse(bp_reader *reader, int code, const char *reason);

bp_reader_progress bp_reader_get_progress(const bp_reader *reader);

#endif
