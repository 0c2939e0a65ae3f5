#include "server/web/call.h"

#include "server/support/display.h"
#include "server/support/format.h"
#include "server/support/units.h"

static bp_stream *release(web_call *call)
{
    web_server *server = call->server;
    size_t index = 0;
    while (server->calls.items[index] != call)
        index++;
    server->calls.items[index] = server->calls.items[--server->calls.count];
    bp_stream *stream = call->stream;
    bp_buffer_fini(&call->parameter);
    bp_free(NULL, call);
    return stream;
}

void web_call_abandon(web_call *call)
{
    if (call->on_gone)
        call->on_gone(call->user);
    bp_stream_destroy(release(call));
}

static void on_data(void *user, const uint8_t *bytes, size_t size)
{
    web_call *call = user;
    if (call->on_body)
        call->on_body(call->user, bytes, size);
}

static void on_end(void *user, int status)
{
    (void)status;
    web_call_abandon(user);
}

web_call *web_call_create(web_server *server, const bp_http_request *request)
{
    static const bp_stream_handlers handlers = {.on_data = on_data, .on_end = on_end};
    web_call *call = bp_allocate(NULL, sizeof *call);
    *call = (web_call){.server = server, .stream = request->stream, .request = request};
    bp_stream_set_handlers(call->stream, &handlers, call);
    *bp_array_push(&server->calls) = call;
    return call;
}

const char *web_parameter(web_call *call, const char *name)
{
    const char *text = bp_http_parameter(call->request->head, name, &call->parameter);
    return text && text[0] ? text : NULL;
}

bool web_count_parameter(web_call *call, const char *name, uint64_t *value)
{
    const char *text = web_parameter(call, name);
    if (!text || units_parse_count(text, value))
        return true;
    web_fail(call, 400, "%s must be a whole number", name);
    return false;
}

void web_respond(web_call *call, const bp_http_response *response)
{
    bp_http_server *http = call->server->http;
    bp_http_respond(http, release(call), response);
}

void web_fail(web_call *call, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *raw = format_arguments(format, arguments);
    va_end(arguments);
    bp_buffer shown = {0};
    display_put(&shown, raw); /* a scraper prints it on a terminal */
    bp_http_server *http = call->server->http;
    bp_http_refuse(http, release(call), (bp_http_refusal){status, bp_buffer_text(&shown), NULL});
    bp_free(NULL, raw);
    bp_buffer_fini(&shown);
}

void web_respond_json(web_call *call, void (*write)(json_writer *json, const void *subject),
                      const void *subject)
{
    char *text = NULL;
    size_t size = 0;
    json_writer json = {.stream = open_memstream(&text, &size)};
    if (json.stream) {
        json_begin_object(&json, NULL);
        write(&json, subject);
        json_end_object(&json);
    }
    if (json.stream && fclose(json.stream) == 0)
        web_respond(call, &(bp_http_response){200, "application/json", .body = text, .size = size});
    else
        web_fail(call, 500, "out of memory");
    bp_free(NULL, text);
}

void web_put_clipped(json_writer *json, const char *key, const char *text)
{
    char shown[WEB_MAX_SHOWN_BYTES + 1];
    if (text)
        snprintf(shown, sizeof shown, "%.*s", WEB_MAX_SHOWN_BYTES, text);
    json_put_text(json, key, text ? shown : NULL);
}
