/* Reads a trace from a file or standard input ("-"), gzipped or not. */
#ifndef SERVER_PROFILE_TRACE_FILE_H
#define SERVER_PROFILE_TRACE_FILE_H

#include "server/profile/store.h"

typedef struct {
    profile_selection selection;
    bool replay; /* the store is kept, with a history: for replays */
    void (*on_progress)(uint64_t bytes_done, uint64_t bytes_total);
    profile_store *earlier; /* as for profile_store_inherit(), or NULL */
} trace_file_options;

typedef struct trace_file trace_file;

/* Reads it all. A cut or damaged trace opens if its header is whole: the profile then says why it
 * is not complete. `options` may be NULL. */
int trace_file_open(const char *path, const trace_file_options *options, trace_file **file,
                    bp_error *error);
void trace_file_close(trace_file *file);

/* Opens one that may still grow, for replay, and reads what it has. It makes no profile: query or
 * watch its store, which forgets code that is gone. */
int trace_file_follow(const char *path, trace_file **file, bp_error *error);

/* Reads what has been appended to such a file since. */
int trace_file_read_more(trace_file *file, bp_error *error);

/* Borrowed until the file is closed. */
profile *trace_file_profile(trace_file *file);

/* Whether bytes were seen after the end marker, as when traces are joined end to end. */
bool trace_file_has_surplus(const trace_file *file);

/* These two are for a file that was opened for replay. */

profile_store *trace_file_store(trace_file *file);

/* Calls back for each selected sample of time, as profile_store_replay() does. */
int trace_file_replay(trace_file *file, trace_sample_handler *on_sample, void *user,
                      bp_error *error);

#endif
