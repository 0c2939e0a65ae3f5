/* An output that appears whole or not at all. Until it is committed, an earlier file of that name
 * stays as it was, and a signal leaves nothing behind. "-", devices and pipes are written as they
 * are; a symbolic link is followed, and a replaced file's permissions are kept. */
#ifndef SERVER_SUPPORT_OUTPUT_FILE_H
#define SERVER_SUPPORT_OUTPUT_FILE_H

#include <stdio.h>

#include "base/error.h"

typedef struct output_file output_file;

/* Fails if `path` is one of the `inputs` ("-" is standard input) under any name. Open it before
 * long work, so that an unwritable path is reported at once. */
int output_file_open(const char *path, const char *const *inputs, size_t input_count,
                     output_file **file, bp_error *error);

/* Borrowed. Writes need no checks, since the commit reports a failed one. */
FILE *output_file_stream(const output_file *file);

/* From now on its stream gzips what it is given, if the path ends in .gz. */
void output_file_gzip_if_named(output_file *file);

/* Both free the file. Only a successful commit makes it appear. Discarding accepts NULL. */
int output_file_commit(output_file *file, bp_error *error);
void output_file_discard(output_file *file);

/* For a program that is about to end with files open. Safe in a signal handler. */
void output_file_remove_unfinished(void);

#endif
