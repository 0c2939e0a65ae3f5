/* The files that `collect` writes: their names, the bytes as they arrive, and the export. */
#ifndef SERVER_CLI_TRACE_OUTPUT_H
#define SERVER_CLI_TRACE_OUTPUT_H

#include <zlib.h>

#include "base/map.h"
#include "server/export/formats.h"

/* How files are named. */
typedef struct {
    const char *pattern;         /* may hold {pid}; NULL makes a name from the time */
    const export_format *format; /* NULL keeps the trace itself */
    bool per_process;            /* the pid goes into the name even without {pid} */
    bp_map taken;                /* private */
} cli_output_plan;

/* Sets the format from its name or, if that is NULL, from the pattern's suffix. Warns of a
 * suffix that promises something else than a trace and stands for no format. */
int cli_output_choose_format(cli_output_plan *plan, const char *name, bp_error *error);

/* Says before any work whether the files can be written, and changes none. `command` is the
 * one to be launched, whose files must not be replaced, or NULL. */
int cli_output_check(const cli_output_plan *plan, char *const *command, bp_error *error);
void cli_output_plan_fini(cli_output_plan *plan);

/* What tells one file of a plan from the others. */
typedef struct {
    uint64_t pid;
    uint64_t repeat; /* counts processes with one pid, as after an exec or in containers */
    uint64_t part;   /* numbers the files of a rotation from 1, and is 0 otherwise */
} cli_output_label;

cli_output_label cli_output_label_process(cli_output_plan *plan, uint64_t pid);

typedef struct {
    const export_format *format;
    char *path;
    char *trace_path; /* the recording to export, or NULL if it goes to `path` */
    gzFile file;
    uint64_t size;
    bool broken; /* a write has failed, which the caller was told */
} cli_output;

int cli_output_open(cli_output *output, const cli_output_plan *plan, cli_output_label label,
                    bp_error *error);
int cli_output_write(cli_output *output, const void *bytes, size_t size, bp_error *error);

/* Exports if that is wanted, keeping the recording if it fails, and tells the user of the file.
 * After a success `written` is its path, which the caller owns, or NULL if nothing arrived. */
int cli_output_close(cli_output *output, char **written, bp_error *error);

#endif
