#include "transport/websocket_frames.h"

#include <errno.h>

#include "base/hash.h"

enum { CLOSE_CODE_BYTES = 2, MASK_BYTES = 4, FIXED_HEADER_BYTES = 2 };

/* A header's first byte, and its second. */
enum { IS_FINAL = 0x80, RESERVED_BITS = 0x70, KIND_BITS = 0x0F };
enum { IS_MASKED = 0x80, SIZE_BITS = 0x7F, SIZE_IN_TWO_BYTES = 126, SIZE_IN_EIGHT_BYTES = 127 };

void bp_frames_init(bp_frames *frames, bool is_client, uint64_t seed, const bp_allocator *allocator)
{
    *frames = (bp_frames){.received.allocator = allocator,
                          .output.allocator = allocator,
                          .is_client = is_client,
                          .mask_state = seed};
}

void bp_frames_fini(bp_frames *frames)
{
    bp_buffer_fini(&frames->received);
    bp_buffer_fini(&frames->output);
}

/* `position` is where in the payload these bytes are. Either pointer may be NULL. */
static void copy_masked(uint8_t *to, const uint8_t *from, size_t size, const uint8_t *mask,
                        uint64_t position)
{
    if (to && !mask && size > 0)
        memcpy(to, from, size);
    for (size_t index = 0; to && mask && index < size; index++)
        to[index] = from[index] ^ mask[(position + index) % MASK_BYTES];
}

static uint8_t size_code_for(uint64_t size)
{
    if (size < SIZE_IN_TWO_BYTES)
        return (uint8_t)size;
    return size <= UINT16_MAX ? SIZE_IN_TWO_BYTES : SIZE_IN_EIGHT_BYTES;
}

static size_t size_bytes_after(uint8_t size_code)
{
    if (size_code < SIZE_IN_TWO_BYTES)
        return 0;
    return size_code == SIZE_IN_TWO_BYTES ? 2 : 8;
}

/* ---- Writing ---- */

void bp_frames_put(bp_frames *frames, bp_frame_kind kind, const void *bytes, size_t size)
{
    if (frames->sent_close)
        return;
    frames->sent_close = kind == BP_FRAME_CLOSE;
    bp_buffer *output = &frames->output;
    uint8_t size_code = size_code_for(size);
    bp_buffer_put_u8(output, IS_FINAL | kind);
    bp_buffer_put_u8(output, size_code | (frames->is_client ? IS_MASKED : 0));
    for (size_t left = size_bytes_after(size_code); left-- > 0;)
        bp_buffer_put_u8(output, (uint8_t)((uint64_t)size >> 8 * left));
    uint64_t mask = bp_hash_number(bp_hash_number(++frames->mask_state));
    if (frames->is_client)
        bp_buffer_put(output, &mask, MASK_BYTES);
    copy_masked(bp_buffer_extend(output, size), bytes, size,
                frames->is_client ? (const uint8_t *)&mask : NULL, 0);
}

void bp_frames_put_close(bp_frames *frames, bp_close_code code, const char *reason)
{
    uint8_t payload[BP_WEBSOCKET_MAX_CONTROL_BYTES] = {(uint8_t)(code >> 8), (uint8_t)code};
    size_t size = strnlen(reason, sizeof payload - CLOSE_CODE_BYTES);
    memcpy(payload + CLOSE_CODE_BYTES, reason, size);
    bp_frames_put(frames, BP_FRAME_CLOSE, payload, CLOSE_CODE_BYTES + size);
}

static void close_with(bp_frames *frames, int failure, bp_close_code code, const char *reason)
{
    frames->closed = true;
    frames->failure = failure;
    bp_frames_put_close(frames, code, reason);
}

/* ---- Reading ---- */

static unsigned kind_of(const bp_frames *frames)
{
    return frames->header[0] & KIND_BITS;
}

static bool is_masked(const bp_frames *frames)
{
    return frames->header[1] & IS_MASKED;
}

static bool has_whole_header(const bp_frames *frames)
{
    return frames->header_size >= FIXED_HEADER_BYTES &&
           frames->header_size == FIXED_HEADER_BYTES +
                                      size_bytes_after(frames->header[1] & SIZE_BITS) +
                                      (is_masked(frames) ? MASK_BYTES : 0);
}

/* False unless it is written in the shortest way, and has 63 bits at most. */
static bool read_frame_size(bp_frames *frames)
{
    uint8_t size_code = frames->header[1] & SIZE_BITS;
    size_t size_bytes = size_bytes_after(size_code);
    frames->frame_size = size_bytes > 0 ? 0 : size_code;
    for (size_t index = 0; index < size_bytes; index++)
        frames->frame_size = frames->frame_size << 8 | frames->header[FIXED_HEADER_BYTES + index];
    return size_code_for(frames->frame_size) == size_code && frames->frame_size <= INT64_MAX;
}

static bool may_come_next(const bp_frames *frames)
{
    if ((frames->header[0] & RESERVED_BITS) || is_masked(frames) == frames->is_client)
        return false;
    switch (kind_of(frames)) {
    case BP_FRAME_CONTINUATION:
        return frames->in_message;
    case BP_FRAME_TEXT:
    case BP_FRAME_BINARY:
        return !frames->in_message;
    case BP_FRAME_CLOSE:
    case BP_FRAME_PING:
    case BP_FRAME_PONG:
        return (frames->header[0] & IS_FINAL) && frames->frame_size <= sizeof frames->control;
    default:
        return false;
    }
}

static void begin_frame(bp_frames *frames)
{
    frames->in_frame = true;
    frames->frame_taken = 0;
    if (!read_frame_size(frames)) {
        close_with(frames, -EPROTO, BP_CLOSE_PROTOCOL_ERROR, "a frame is malformed");
    } else if (!may_come_next(frames)) {
        close_with(frames, -EPROTO, BP_CLOSE_PROTOCOL_ERROR, "a frame is out of place");
    } else if (kind_of(frames) == BP_FRAME_TEXT) {
        close_with(frames, -EPROTO, BP_CLOSE_UNSUPPORTED_DATA, "send binary messages, not text");
    } else if (kind_of(frames) < BP_FRAME_CLOSE) {
        uint64_t before = frames->in_message ? frames->message_size : 0;
        if (frames->frame_size > BP_WEBSOCKET_MAX_MESSAGE_BYTES - before)
            close_with(frames, -EMSGSIZE, BP_CLOSE_TOO_BIG, "send messages of at most 16 MiB");
        frames->message_size = before + frames->frame_size;
        frames->in_message = !(frames->header[0] & IS_FINAL);
    }
}

static void end_frame(bp_frames *frames)
{
    size_t size = (size_t)frames->frame_size;
    frames->in_frame = false;
    frames->header_size = 0;
    if (kind_of(frames) == BP_FRAME_PING && !frames->ignore_pings)
        bp_frames_put(frames, BP_FRAME_PONG, frames->control, size);
    if (kind_of(frames) != BP_FRAME_CLOSE)
        return;
    int code = size >= CLOSE_CODE_BYTES ? frames->control[0] << 8 | frames->control[1] : 0;
    bool orderly = size == 0 || code == BP_CLOSE_NORMAL || code == BP_CLOSE_GOING_AWAY;
    close_with(frames, orderly ? 0 : -ECONNABORTED, BP_CLOSE_NORMAL, "");
}

static void take_payload(bp_frames *frames, bp_cursor *input)
{
    uint64_t left = frames->frame_size - frames->frame_taken;
    size_t size = left < input->left ? (size_t)left : input->left;
    const uint8_t *mask =
        is_masked(frames) ? frames->header + frames->header_size - MASK_BYTES : NULL;
    uint8_t *place = kind_of(frames) < BP_FRAME_CLOSE ? bp_buffer_extend(&frames->received, size)
                                                      : frames->control + frames->frame_taken;
    copy_masked(place, bp_cursor_take(input, size), size, mask, frames->frame_taken);
    frames->frame_taken += size;
}

void bp_frames_read(bp_frames *frames, const void *bytes, size_t size)
{
    for (bp_cursor input = bp_cursor_over(bytes, size); input.left > 0 && !frames->closed;) {
        if (frames->in_frame) {
            take_payload(frames, &input);
        } else {
            frames->header[frames->header_size++] = bp_cursor_u8(&input);
            if (has_whole_header(frames))
                begin_frame(frames);
        }
        if (frames->in_frame && !frames->closed && frames->frame_taken == frames->frame_size)
            end_frame(frames);
    }
}
