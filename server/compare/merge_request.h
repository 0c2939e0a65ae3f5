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
    const char *name;  /* for messages */
    trace_file *trace; /* opened for replay */
    double weight;
} merge_input;

typedef struct {
    const merge_input *inputs;
    size_t input_count; /* at least one */
    source_paths paths;
    message_handler *on_warning;
    void *user;
} merge_request;

#endif
