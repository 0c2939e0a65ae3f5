#include "transport/websocket_frames.h"

#include <errno.h>

#include "base/hash.h"

#define CLOSE_CODE_BYTES 2

static ssize_t take_input(uint8_t *bytes, size_t room, int flags, void *user)
{
    (void)flags;
    bp_frames *frames = user;
    size_t size = frames->input.left < room ? frames->input.left : room;
    if (size == 0)
        return -1;
    memcpy(bytes, bp_cursor_take(&frames->input, size), size);
    return (ssize_t)size;
}

static ssize_t put_output(const uint8_t *bytes, size_t size, int flags, void *user)
{
    (void)flags;
    bp_buffer_put(&((bp_frames *)user)->output, bytes, size);
    return (ssize_t)size;
}

static int make_mask(uint8_t *mask, size_t size, void *user)
{
    bp_frames *frames = user;
    uint64_t bits = bp_hash_number(bp_hash_number(++frames->mask_state));
    for (size_t index = 0; index < size; index++, bits >>= 8)
        mask[index] = (uint8_t)bits;
    return 0;
}

int bp_frames_init(bp_frames *frames, bool is_client, uint64_t seed, const bp_allocator *allocator)
{
    static const struct wslay_frame_callbacks callbacks = {put_output, take_input, make_mask};
    *frames = (bp_frames){.received.allocator = allocator,
                          .output.allocator = allocator,
                          .is_client = is_client,
                          .mask_state = seed};
    return wslay_frame_context_init(&frames->context, &callbacks, frames) == 0 ? 0 : -ENOMEM;
}

void bp_frames_fini(bp_frames *frames)
{
    wslay_frame_context_free(frames->context);
    bp_buffer_fini(&frames->received);
    bp_buffer_fini(&frames->output);
}

void bp_frames_put(bp_frames *frames, enum wslay_opcode opcode, const void *bytes, size_t size)
{
    struct wslay_frame_iocb frame = {.fin = 1,
                                     .opcode = (uint8_t)opcode,
                                     .payload_length = size,
                                     .mask = frames->is_client,
                                     .data = bytes,
                                     .data_length = size};
    if (!frames->sent_close)
        wslay_frame_send(frames->context, &frame);
    frames->sent_close |= opcode == WSLAY_CONNECTION_CLOSE;
}

void bp_frames_put_close(bp_frames *frames, enum wslay_status_code code, const char *reason)
{
    uint8_t payload[BP_WEBSOCKET_MAX_CONTROL_BYTES] = {(uint8_t)(code >> 8), (uint8_t)code};
    size_t size = strnlen(reason, sizeof payload - CLOSE_CODE_BYTES);
    memcpy(payload + CLOSE_CODE_BYTES, reason, size);
    bp_frames_put(frames, WSLAY_CONNECTION_CLOSE, payload, CLOSE_CODE_BYTES + size);
}

static void close_with(bp_frames *frames, int failure, enum wslay_status_code code,
                       const char *reason)
{
    frames->closed = true;
    frames->failure = failure;
    bp_frames_put_close(frames, code, reason);
}

static bool may_come_next(const bp_frames *frames, const struct wslay_frame_iocb *frame)
{
    if (frame->rsv != 0 || (frame->mask != 0) == frames->is_client)
        return false;
    switch (frame->opcode) {
    case WSLAY_CONTINUATION_FRAME:
        return frames->in_message;
    case WSLAY_TEXT_FRAME:
    case WSLAY_BINARY_FRAME:
        return !frames->in_message;
    case WSLAY_CONNECTION_CLOSE:
    case WSLAY_PING:
    case WSLAY_PONG:
        return frame->fin && frame->payload_length <= sizeof frames->control;
    default:
        return false;
    }
}

static void begin_frame(bp_frames *frames, const struct wslay_frame_iocb *frame)
{
    frames->frame_left = frame->payload_length;
    if (!may_come_next(frames, frame)) {
        close_with(frames, -EPROTO, WSLAY_CODE_PROTOCOL_ERROR, "a frame is out of place");
    } else if (frame->opcode == WSLAY_TEXT_FRAME) {
        close_with(frames, -EPROTO, WSLAY_CODE_UNSUPPORTED_DATA, "send binary messages, not text");
    } else if (!wslay_is_ctrl_frame(frame->opcode)) {
        uint64_t before = frames->in_message ? frames->message_size : 0;
        if (frame->payload_length > BP_WEBSOCKET_MAX_MESSAGE_BYTES - before)
            close_with(frames, -EMSGSIZE, WSLAY_CODE_MESSAGE_TOO_BIG,
                       "send messages of at most 16 MiB");
        frames->message_size = before + frame->payload_length;
        frames->in_message = !frame->fin;
    }
}

static void answer_control(bp_frames *frames, uint8_t opcode, size_t size)
{
    if (opcode == WSLAY_PING && !frames->ignore_pings)
        bp_frames_put(frames, WSLAY_PONG, frames->control, size);
    if (opcode != WSLAY_CONNECTION_CLOSE)
        return;
    int code = size >= CLOSE_CODE_BYTES ? frames->control[0] << 8 | frames->control[1] : 0;
    bool orderly = size == 0 || code == WSLAY_CODE_NORMAL_CLOSURE || code == WSLAY_CODE_GOING_AWAY;
    close_with(frames, orderly ? 0 : -ECONNABORTED, WSLAY_CODE_NORMAL_CLOSURE, "");
}

static void take_piece(bp_frames *frames, const struct wslay_frame_iocb *piece)
{
    if (!frames->in_frame)
        begin_frame(frames, piece);
    if (frames->closed)
        return;
    bool is_control = wslay_is_ctrl_frame(piece->opcode);
    if (is_control)
        memcpy(frames->control + (piece->payload_length - frames->frame_left), piece->data,
               piece->data_length);
    else
        bp_buffer_put(&frames->received, piece->data, piece->data_length);
    frames->frame_left -= piece->data_length;
    frames->in_frame = frames->frame_left > 0;
    if (is_control && !frames->in_frame)
        answer_control(frames, piece->opcode, piece->payload_length);
}

void bp_frames_read(bp_frames *frames, const void *bytes, size_t size)
{
    frames->input = bp_cursor_over(bytes, size);
    while (!frames->closed) {
        struct wslay_frame_iocb piece = {0};
        ssize_t result = wslay_frame_recv(frames->context, &piece);
        if (result >= 0)
            take_piece(frames, &piece);
        else if (result != WSLAY_ERR_WANT_READ)
            close_with(frames, -EPROTO, WSLAY_CODE_PROTOCOL_ERROR, "a frame is malformed");
        else if (frames->input.left == 0)
            break;
    }
}
