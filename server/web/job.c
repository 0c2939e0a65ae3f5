#include "server/web/job.h"

#include <errno.h>

#include "server/support/scratch_file.h"

web_job *web_job_create(web_call *call, web_recording *recording, web_work *work)
{
    web_job *job = bp_allocate(NULL, sizeof *job);
    *job = (web_job){.work = work,
                     .type = "application/json",
                     .sources = call->server->options.sources,
                     .call = call,
                     .request.data = job};
    job->sources.confined = true;
    if (recording)
        job->status = web_recording_read(recording, &job->reading, &job->error);
    return job;
}

static void destroy(web_job *job)
{
    web_reading_release(job->reading);
    if (job->answer)
        fclose(job->answer);
    bp_buffer_fini(&job->headers);
    bp_free(NULL, (void *)job->selection.thread);
    bp_free(NULL, job->source_path);
    bp_free(NULL, job);
}

bool web_job_select(web_job *job)
{
    if (!web_count_parameter(job->call, "from_ns", &job->selection.from_ns) ||
        !web_count_parameter(job->call, "until_ns", &job->selection.until_ns) ||
        !web_count_parameter(job->call, "hash", &job->source_hash) ||
        !web_count_parameter(job->call, "line", &job->line)) {
        destroy(job);
        return false;
    }
    const char *thread = web_parameter(job->call, "thread");
    job->selection.thread = thread ? bp_copy_string(NULL, thread) : NULL;
    const char *path = web_parameter(job->call, "path");
    job->source_path = bp_copy_string(NULL, path ? path : "");
    return true;
}

static void run(uv_work_t *request)
{
    web_job *job = request->data;
    if (job->status == 0)
        job->status = scratch_file_open(&job->answer, &job->error);
    if (job->reading)
        web_reading_lock(job->reading);
    if (job->status == 0)
        job->status = job->work(job, job->answer, &job->error);
    if (job->reading)
        web_reading_unlock(job->reading);
    if (job->status == 0 && (fflush(job->answer) != 0 || ferror(job->answer)))
        job->status = bp_fail(&job->error, -ENOSPC, "cannot write the answer; is TMPDIR full?");
}

static void answer(uv_work_t *request, int cancelled)
{
    (void)cancelled;
    web_job *job = request->data;
    if (job->call && job->status == 0) {
        web_respond(job->call, &(bp_http_response){200, job->type, bp_buffer_text(&job->headers),
                                                   .file = job->answer});
        job->answer = NULL;
    } else if (job->call) {
        bool is_ours = !job->answer || job->status == -ENOSPC;
        web_fail(job->call, is_ours ? 500 : 422, "%s", job->error.message);
    }
    destroy(job);
}

static void on_gone(void *user)
{
    web_job *job = user;
    job->call = NULL;
    uv_cancel((uv_req_t *)&job->request);
}

void web_job_start(web_job *job)
{
    job->call->on_body = NULL;
    job->call->on_gone = on_gone;
    job->call->user = job;
    uv_queue_work(job->call->server->loop, &job->request, run, answer);
}

int web_job_query(const web_job *job, const profile_selection *selection, trace_file **trace,
                  bp_error *error)
{
    return web_reading_query(job->reading, selection, trace, error);
}
