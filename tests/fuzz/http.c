/* One connection's bytes, as a server and as a client reads them: a head, then frames. The first
 * byte says into what pieces the rest is split. */
#include <assert.h>

#include "transport/websocket_frames.h"
#include "transport/websocket_handshake.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static bp_cursor next_piece(bp_cursor *input, size_t step)
{
    return bp_cursor_slice(input, input->left < step ? input->left : step);
}

static void read_frames(bp_cursor input, size_t step, bool is_client)
{
    bp_frames frames;
    size_t size = input.left;
    bp_frames_init(&frames, is_client, 0, NULL);
    while (input.left > 0) {
        bp_cursor piece = next_piece(&input, step);
        bp_frames_read(&frames, piece.next, piece.left);
    }
    assert(frames.received.size <= size);
    bp_frames_fini(&frames);
}

static void answer(const bp_http_head *request)
{
    static const char token[] = "5d0b6f1e8a7c4293b1e07f6a9c38d245e6f7a801";
    static const char *const globs[] = {"https://*.allowed.test", "*.lan"};
    bp_buffer text = {0};
    for (int exposed = 0; exposed <= 1; exposed++) {
        const bp_http_guard guard = {exposed, token, &globs[0], 1, &globs[1], 1};
        bp_http_guard_check(&guard, request, BP_HTTP_PROVIDER);
        bp_http_guard_check(&guard, request, BP_HTTP_VIEWER);
    }
    bp_http_path_is(request, "/diagnostics");
    bp_http_parameter(request, "name", &text);
    bp_buffer_clear(&text);
    if (bp_handshake_put_response(&text, request).status == 0) {
        /* Nothing that the client sent may end the response early. */
        const char *response = bp_buffer_text(&text);
        assert(strstr(response, "\r\n\r\n") == response + text.size - 4);
    }
    bp_buffer_fini(&text);
}

static void read_connection(bp_cursor input, size_t step, bool is_client)
{
    bp_http_head head;
    bp_http_head_init(&head, is_client ? HTTP_RESPONSE : HTTP_REQUEST, NULL);
    bp_cursor rest = input;
    for (int status = 0; status == 0 && !head.complete && rest.left > 0;) {
        bp_cursor piece = next_piece(&rest, step);
        status = bp_http_head_read(&head, &piece);
    }
    if (head.complete && is_client)
        bp_handshake_check_response(&head, (const uint8_t *)"the sample nonce");
    else if (head.complete)
        answer(&head);
    bp_cursor_take(&input, head.complete ? head.size : 0);
    read_frames(input, step, is_client);
    bp_http_head_fini(&head);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    bp_cursor input = bp_cursor_over(bytes, size);
    size_t step = bp_cursor_u8(&input);
    read_connection(input, step ? step : SIZE_MAX, false);
    read_connection(input, step ? step : SIZE_MAX, true);
    return 0;
}
