/* A recording as a file: the trace itself, or an export. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "server/web/routes.h"

/* An export may be HTML, and must not run as this origin. */
#define DOWNLOAD_TYPE "application/octet-stream"

static int write_export(const web_job *job, FILE *answer, bp_error *error)
{
    trace_file *trace;
    int status = web_reading_open(job->reading, &job->question.selection, &trace, error);
    if (status < 0)
        return status;
    export_request request = {
        .profile = trace_file_profile(trace), .trace = trace, .sources = job->sources};
    status = export_write(job->format, &request, answer, error);
    trace_file_close(trace);
    return status;
}

static int write_heap(const web_job *job, FILE *answer, bp_error *error)
{
    const web_heap *heap;
    int status = web_reading_heap(job->reading, &heap, error);
    return status < 0 ? status : job->format->write_heap(heap->graph, answer, error);
}

web_job *web_export_job(web_call *call, web_recording *recording, const export_format *format)
{
    web_job *job = web_job_create(call, recording, format->write_heap ? write_heap : write_export);
    job->format = format;
    job->type = DOWNLOAD_TYPE;
    return job;
}

static void put_file_name(bp_buffer *headers, const web_recording *recording, const char *suffix)
{
    bp_buffer_printf(headers,
                     "Content-Disposition: attachment; filename=\"recording-%" PRIu64 "%s\"\r\n",
                     recording->id, suffix);
}

static void send_trace(web_call *call, const web_recording *recording)
{
    int descriptor = fcntl(fileno(recording->file), F_DUPFD_CLOEXEC, 0);
    FILE *trace = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    if (!trace) {
        web_fail(call, 500, "cannot read the trace: %s", strerror(errno));
        if (descriptor >= 0)
            close(descriptor);
        return;
    }
    bp_buffer headers = {0};
    put_file_name(&headers, recording, ".nettrace");
    web_respond(call,
                &(bp_http_response){200, DOWNLOAD_TYPE, bp_buffer_text(&headers), .file = trace});
    bp_buffer_fini(&headers);
}

void web_get_download(web_call *call, web_recording *recording)
{
    const char *name = web_parameter(call, "format");
    if (!name || strcmp(name, "nettrace") == 0) {
        send_trace(call, recording);
        return;
    }
    bp_error error;
    const export_format *format = export_format_named(name, &error);
    if (!format) {
        web_fail(call, 400, "%s", error.message);
        return;
    }
    web_job *job = web_export_job(call, recording, format);
    put_file_name(&job->headers, recording, format->suffixes[0]);
    web_job_ask(job);
}
