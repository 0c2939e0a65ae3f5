/* Names the kinds of file that people take for a trace. */
#ifndef SCHEMA_FOREIGN_FORMATS_H
#define SCHEMA_FOREIGN_FORMATS_H

#include "base/cursor.h"
#include "base/error.h"

/* Fails with what a file that starts with these bytes is, and what to do about it. The code is
 * -ENOTSUP for a format that is known, and otherwise -EINVAL. */
int bp_refuse_foreign_format(bp_cursor start, bp_error *error);

#endif
