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

    web_reading *reading; /* locked while the work runs; NULL without a recording */
    web_call *call;
    uv_work_t request;
    FILE *answer;
    int status;
    bp_error error;
};

/* The job will answer the call. `recording` may be NULL. */
web_job *web_job_create(web_call *call, web_recording *recording, web_work *work);

/* Takes the selection from the parameters from_ns, until_ns and thread, and a place in a source
 * file from path, hash and line. False after failing the call and freeing the job. */
bool web_job_select(web_job *job);
void web_job_start(web_job *job);

/* For the work: as web_reading_query(). */
int web_job_query(const web_job *job, const profile_selection *selection, trace_file **trace,
                  bp_error *error);

#endif
