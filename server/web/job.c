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
    web_reading_release(job->base_reading);
    profile_destroy(job->base);
    web_question_fini(&job->question);
    bp_free(NULL, job);
}

/* It ends before the other reading is locked, which may be the same one. */
static int query_base(web_job *job)
{
    const web_question *question = &job->question;
    profile_selection selection = question->selection;
    if (job->base_reading != job->reading) /* another recording has other threads */
        selection.process = selection.thread = selection.task = NULL;
    selection.from_ns = question->base_from_ns;
    selection.until_ns = question->base_until_ns;
    web_reading_lock(job->base_reading);
    int status = web_reading_copy(job->base_reading, &selection, &job->base, &job->error);
    web_reading_unlock(job->base_reading);
    return status;
}

static void run(uv_work_t *request)
{
    web_job *job = request->data;
    if (job->status == 0)
        job->status = scratch_file_open(&job->answer, &job->error);
    if (job->status == 0 && job->base_reading)
        job->status = query_base(job);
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

/* A base that was discarded leaves the view without one. */
void web_job_ask(web_job *job)
{
    if (!web_question_read(&job->question, job->call)) {
        destroy(job);
        return;
    }
    web_recording *base = web_find_recording(job->call->server, job->question.base);
    if (base && !base->facts.is_discarded && job->status == 0)
        job->status = web_recording_read(base, &job->base_reading, &job->error);
    web_job_start(job);
}
