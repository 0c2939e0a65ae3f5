/* A file in $TMPDIR that has no name, so that no other user can open it and nothing is left. */
#ifndef SERVER_SUPPORT_SCRATCH_FILE_H
#define SERVER_SUPPORT_SCRATCH_FILE_H

#include <stdio.h>

#include "base/error.h"

/* Opens it for writing and reading. Any thread. */
int scratch_file_open(FILE **file, bp_error *error);

#endif
