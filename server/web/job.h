/* Writes an answer on a worker thread, so that reading a large trace holds up no stream. */
#ifndef SERVER_WEB_JOB_H
#define SERVER_WEB_JOB_H

#include "server/export/formats.h"
#include "server/web/question.h"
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
    web_question question;
    const export_format *format;
    profile *base; /* what the question compares with, or NULL */

    web_reading *base_reading;
    web_reading *reading; /* locked while the work runs; NULL without a recording */
    web_call *call;
    uv_work_t request;
    FILE *answer;
    int status;
    bp_error error;
};

/* The job will answer the call. `recording` may be NULL. */
web_job *web_job_create(web_call *call, web_recording *recording, web_work *work);

void web_job_start(web_job *job);

/* Reads the call's question and starts the job, or else fails the call and frees the job. */
void web_job_ask(web_job *job);

#endif
