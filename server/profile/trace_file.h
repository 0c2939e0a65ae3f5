/* Reads a trace from a file or standard input ("-"), gzipped or not. */
#ifndef SERVER_PROFILE_TRACE_FILE_H
#define SERVER_PROFILE_TRACE_FILE_H

#include "server/profile/builder.h"

typedef struct {
    profile_selection selection;
    bool replay; /* trace_file_replay() will be called, so samples are kept in a scratch file */
    void (*on_progress)(void *user, uint64_t bytes_done, uint64_t bytes_total);
    void *user;
} trace_file_options;

typedef struct trace_file trace_file;

/* Reads it all. A cut or damaged trace opens if its header is whole: the profile then says why it
 * is not complete. `options` may be NULL. */
int trace_file_open(const char *path, const trace_file_options *options, trace_file **file,
                    bp_error *error);
void trace_file_close(trace_file *file);

/* Borrowed until the file is closed. */
profile *trace_file_profile(trace_file *file);

/* Whether bytes were seen after the end marker, as when traces are joined end to end. */
bool trace_file_has_surplus(const trace_file *file);

typedef struct {
    uint32_t stack; /* an index into the profile's stacks, which gives the thread */
    uint64_t coroutine;
    uint64_t time_ns; /* since the profile's start */
    uint64_t weight_ns;
} trace_sample;

/* Calls back for each selected sample; those of one thread come in time
 * order. The weights add up to the profile's. */
int trace_file_replay(trace_file *file, void (*on_sample)(void *user, const trace_sample *sample),
                      void *user, bp_error *error);

#endif
