/* What a merge is given. */
#ifndef SERVER_COMPARE_MERGE_REQUEST_H
#define SERVER_COMPARE_MERGE_REQUEST_H

#include "server/profile/trace_file.h"
#include "server/support/message.h"
#include "server/support/source.h"

#define MERGE_MOST_WEIGHT 1000000
/* Weights work by repeating samples, so they must not be able to fill a disk. */
#define MERGE_MOST_REPEATED_SAMPLES 100000000

typedef struct {
    const char *name;
    /* NULL has the file of that name opened while it is needed. What can be read only once, such as
     * a pipe, must be open for replay. */
    trace_file *trace;
    double weight;
} merge_input;

typedef struct {
    const merge_input *inputs;
    size_t input_count; /* at least one */
    source_paths paths;
    message_handler *on_warning;
    /* May be NULL. Opens a file for its first reading and tells the user of its flaws. */
    trace_file *(*open_first)(const char *path);
} merge_request;

#endif
