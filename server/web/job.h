/* Writes an answer on a worker thread, so that reading a large trace holds up no stream. */
#ifndef SERVER_WEB_JOB_H
#define SERVER_WEB_JOB_H

#include "server/export/formats.h"
#include "server/web/call.h"
#include "server/web/recording.h"

typedef struct web_job web_job;

/* Runs on the worker, and may touch nothing but the job. */
typedef int web_work(const web_job *job, FILE *answer, bp_error *error);

/* The job owns its texts. */
struct web_job {
    web_work *work;
    const char *type; /* of the answer; JSON unless it is set */
    bp_buffer headers;

    /* What the work is about, as far as it needs to know. */
    source_paths sources;
    profile_selection selection;
    const export_format *format;
    char *source_path;
    uint64_t source_hash, line;

    char *title;
    int trace; /* a descriptor of its own, so the recording may go; or -1 */
    web_call *call;
    uv_work_t request;
    FILE *answer;
    int status;
    bp_error error;
};

/* The job will answer the call. `recording` may be NULL. */
web_job *web_job_create(web_call *call, const web_recording *recording, web_work *work);

/* Takes the selection from the parameters from_ns, until_ns and thread, and a place in a source
 * file from path, hash and line. False after failing the call and freeing the job. */
bool web_job_select(web_job *job);
void web_job_start(web_job *job);

/* Opens the trace behind a descriptor, and calls it `title` in messages. Any thread. */
int web_open_trace(int descriptor, const char *title, const trace_file_options *options,
                   trace_file **file, bp_error *error);

#endif
