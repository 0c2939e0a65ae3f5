/* A sink that writes each trace to a file as it arrives, and exports it if that is wanted. */
#ifndef SERVER_LIVE_FILES_H
#define SERVER_LIVE_FILES_H

#include "server/export/formats.h"
#include "server/live/sink.h"

typedef struct {
    uint64_t series;
    uint64_t part;
    char *path;
} live_kept_file;

typedef struct {
    const char *pattern;         /* may hold {pid}; NULL makes a name from the time */
    const export_format *format; /* NULL keeps the trace itself */
    bool per_process;            /* the pid goes into the name even without {pid} */
    uint64_t keep; /* how many files of a series, the open one included; 0 keeps all */
    message_handler *on_note;
    message_handler *on_warning;
    BP_ARRAY(live_kept_file) kept; /* private */
} live_files;

/* Sets the format from its name or, if that is NULL, from the pattern's suffix. Warns of a
 * suffix that promises something else than a trace and stands for no format. */
int live_files_choose_format(live_files *files, const char *name, bp_error *error);

/* Says before any work whether the files can be written, and changes none. `command` is the
 * one to be launched, whose files must not be replaced, or NULL. */
int live_files_check(const live_files *files, char *const *command, bp_error *error);

live_sink live_files_sink(live_files *files, uint64_t period_ns);
void live_files_fini(live_files *files);

#endif
