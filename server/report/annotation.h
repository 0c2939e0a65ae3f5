/* Source with counts and time by line, as `blockpipe annotate` prints it. */
#ifndef SERVER_REPORT_ANNOTATION_H
#define SERVER_REPORT_ANNOTATION_H

#include <stdio.h>

#include "server/profile/profile.h"
#include "server/support/message.h"
#include "server/support/source.h"

typedef struct {
    const char *name; /* a glob over functions and files, or NULL for all that ran */
    const source_paths *sources;
    message_handler *on_warning;
} annotation_options;

/* Prints the hottest file first. Fails, printing nothing, if there is nothing to show. */
int annotation_print(FILE *stream, const profile *source, const annotation_options *options,
                     bp_error *error);

#endif
