#include "provider/output.h"

#include <errno.h>

#include "provider/session.h"

enum { KEPT_OUTPUT_BYTES = 256 << 10 };

static int add_session(bp_provider *provider, bp_request *request, bp_session **session)
{
    bool is_full = provider->session_count == BP_MAX_SESSIONS;
    *session = is_full ? NULL : bp_allocate(provider->allocator, sizeof **session);
    if (!*session) {
        bp_request_fini(request);
        return is_full ? -EMFILE : -ENOMEM;
    }
    bp_lock_acquire(provider->lock);
    bp_session_init(*session, provider, request);
    bp_list_append(&provider->sessions, &(*session)->link);
    provider->session_count++;
    bp_lock_release(provider->lock);
    return 0;
}

static void close_session(bp_session *session)
{
    bp_provider *provider = session->provider;
    int status = bp_file_close(session->outlet.file);
    if (session->outlet.status < 0 || session->cut_reason)
        status = session->outlet.status < 0 ? session->outlet.status : -ENOMEM;
    if (session->outlet.result) {
        *session->outlet.result = status;
    } else if (session->outlet.file && status < 0) {
        bp_error error;
        bp_fail(&error, status, "the recorded trace is incomplete: %s",
                status == -EBADF ? "the program closed its file" : strerror(-status));
        bp_warn(provider, &error);
    }
    bp_stream_destroy(session->outlet.stream);
    bp_lock_acquire(provider->lock);
    bp_list_remove(&session->link);
    provider->session_count--;
    bp_session_fini(session);
    bp_lock_release(provider->lock);
    bp_free(provider->allocator, session);
}

bp_session *bp_output_find(const bp_provider *provider, uint64_t session_id)
{
    bp_session *session = NULL;
    while ((session = bp_next_session(provider, session)) && session->id != session_id)
        continue;
    return session;
}

bool bp_output_has_tool_for_children(const bp_provider *provider)
{
    for (const bp_session *session = NULL; (session = bp_next_session(provider, session));)
        if (session->outlet.stream && session->request.children && !bp_session_has_stopped(session))
            return true;
    return false;
}

/* ---- Streams ---- */

static void on_stream_end(void *user, int status)
{
    bp_session *session = user;
    (void)status;
    session->outlet.is_closed = true;
}

int bp_output_open_stream(bp_provider *provider, bp_request *request, bp_stream *stream)
{
    bp_session *session = NULL;
    int status = add_session(provider, request, &session);
    if (status < 0)
        return status;
    session->outlet.stream = stream;
    bp_stream_set_handlers(stream, &(bp_stream_handlers){.on_end = on_stream_end}, session);
    return 0;
}

/* A client in a web page needs the reply in a write of its own. */
static void reply(bp_session *session)
{
    bp_buffer message = {.allocator = session->provider->allocator};
    if (session->outlet.status < 0)
        bp_ipc_put_u32(&message, BP_IPC_ERROR, BP_IPC_GENERAL_FAILURE);
    else
        bp_ipc_put_u64(&message, BP_IPC_SUCCESS, session->id);
    if (message.failed || bp_stream_write(session->outlet.stream, message.bytes, message.size) < 0)
        session->outlet.status = -EPIPE;
    bp_buffer_fini(&message);
    session->outlet.has_replied = true;
}

static void send_to_stream(bp_session *session)
{
    bp_buffer *output = &session->writer.output;
    if (!session->outlet.has_replied &&
        (bp_session_has_begun(session) || session->outlet.status < 0))
        reply(session);
    if (output->size > 0 && session->outlet.status == 0)
        session->outlet.status =
            bp_stream_write(session->outlet.stream, output->bytes, output->size);
    output->size = 0;
    if (session->state == BP_SESSION_CLOSING && !session->outlet.is_finishing &&
        session->outlet.status == 0) {
        session->outlet.is_finishing = true;
        bp_stream_finish(session->outlet.stream);
    }
}

/* ---- Files ---- */

/* The file of a process after `earlier` programs: PID-2 for the second, or else NAME.1. */
static void expand(bp_buffer *path, const char *pattern, uint32_t pid, unsigned earlier)
{
    const char *rest = pattern;
    bp_buffer_clear(path);
    for (const char *mark; (mark = strstr(rest, BP_PID_MARK)); rest = mark + strlen(BP_PID_MARK)) {
        bp_buffer_put(path, rest, (size_t)(mark - rest));
        bp_buffer_printf(path, "%u", pid);
        if (earlier > 0)
            bp_buffer_printf(path, "-%u", earlier + 1);
    }
    bp_buffer_put_text(path, rest);
    if (earlier > 0 && rest == pattern)
        bp_buffer_printf(path, ".%u", earlier);
}

unsigned bp_output_find_unused_path(const bp_provider *provider, const char *pattern,
                                    bp_buffer *path)
{
    for (unsigned earlier = 0;; earlier++) {
        expand(path, pattern, provider->facts.pid, earlier);
        if (!bp_file_is_of_this_process(bp_buffer_text(path)))
            return earlier;
    }
}

static int open_expanded(bp_session *session, const char *pattern)
{
    const bp_provider *provider = session->provider;
    bp_buffer path = {.allocator = provider->allocator};
    if (session->request.children && strstr(pattern, BP_PID_MARK))
        bp_output_find_unused_path(provider, pattern, &path);
    else
        expand(&path, pattern, provider->facts.pid, 0);
    const char *text = bp_buffer_text(&path);
    int status = path.failed ? -ENOMEM : bp_file_open(provider->loop, text, &session->outlet.file);
    bp_buffer_fini(&path);
    return status;
}

int bp_output_open_file(bp_provider *provider, bp_request *request, const char *path_pattern,
                        bp_session **session)
{
    int status = add_session(provider, request, session);
    if (status < 0)
        return status;
    status = open_expanded(*session, path_pattern);
    if (status < 0)
        close_session(*session);
    return status;
}

static void send_to_file(bp_session *session)
{
    bp_buffer *output = &session->writer.output;
    while (output->size > 0 && session->outlet.status == 0) {
        ptrdiff_t written = bp_file_write(session->outlet.file, output->bytes, output->size);
        if (written == 0)
            return;
        if (written < 0)
            session->outlet.status = (int)written;
        else
            bp_buffer_consume(output, (size_t)written);
    }
    session->outlet.is_closed = session->state == BP_SESSION_CLOSING;
}

/* ---- All sessions ---- */

bool bp_output_send_all(bp_provider *provider)
{
    bool must_retry = false;
    for (bp_session *next = bp_next_session(provider, NULL), *session; (session = next);) {
        next = bp_next_session(provider, session);
        if (!session->outlet.stream)
            send_to_file(session);
        else if (!session->outlet.is_closed)
            send_to_stream(session);
        bp_buffer *output = &session->writer.output;
        must_retry |= output->size > 0;
        if (output->size == 0 && output->capacity > KEPT_OUTPUT_BYTES)
            bp_buffer_fini(output);
        if (session->outlet.is_closed || session->outlet.status < 0)
            close_session(session);
    }
    return must_retry;
}

void bp_output_close_all(bp_provider *provider, int status)
{
    for (bp_session *next = bp_next_session(provider, NULL), *session; (session = next);) {
        next = bp_next_session(provider, session);
        session->outlet.status = status;
        close_session(session);
    }
}
