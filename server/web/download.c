/* A recording as a file: the trace itself, or an export. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "server/web/routes.h"

#define COPY_BYTES 65536

static int write_trace(const web_job *job, FILE *answer, bp_error *error)
{
    uint8_t bytes[COPY_BYTES];
    ssize_t size;
    for (off_t offset = 0; (size = pread(job->trace, bytes, sizeof bytes, offset)) > 0;
         offset += size)
        fwrite(bytes, 1, (size_t)size, answer);
    return size < 0 ? bp_fail(error, -errno, "cannot read the trace: %s", strerror(errno)) : 0;
}

static int write_export(const web_job *job, FILE *answer, bp_error *error)
{
    trace_file_options options = {.selection = job->selection, .replay = job->format->replays};
    trace_file *trace;
    int status = web_open_trace(job->trace, job->title, &options, &trace, error);
    if (status < 0)
        return status;
    export_request request = {.profile = trace_file_profile(trace),
                              .trace = options.replay ? trace : NULL,
                              .sources = job->sources};
    status = export_write(job->format, &request, answer, error);
    trace_file_close(trace);
    return status;
}

void web_send_export(web_job *job, const export_format *format)
{
    job->format = format;
    job->work = write_export;
    web_job_start(job);
}

void web_get_download(web_call *call, web_recording *recording)
{
    const char *name = web_parameter(call, "format");
    bool is_trace = !name || strcmp(name, "nettrace") == 0;
    bp_error error;
    const export_format *format = is_trace ? NULL : export_format_named(name, &error);
    if (!is_trace && !format) {
        web_fail(call, 400, "%s", error.message);
        return;
    }
    web_job *job = web_job_create(call, recording, write_trace);
    if (!web_job_select(job))
        return;
    /* An export may be HTML, and must not run as this origin. */
    job->type = "application/octet-stream";
    bp_buffer_printf(&job->headers,
                     "Content-Disposition: attachment; filename=\"recording-%" PRIu64 "%s\"\r\n",
                     recording->id, format ? format->suffixes[0] : ".nettrace");
    if (format)
        web_send_export(job, format);
    else
        web_job_start(job);
}
