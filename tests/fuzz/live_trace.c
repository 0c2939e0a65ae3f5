/* What a live session does to a trace on its way: splicing names in, and rotating it. */
#include "server/live/rotation.h"
#include "server/live/splice.h"
#include "server/profile/builder.h"

#define HEADER_BYTES 102
#define ROTATIONS 4

/* The input is its own rundown, which comes before the trace has named anything. */
static void splice(const uint8_t *bytes, size_t size)
{
    size_t head = size < HEADER_BYTES ? size : HEADER_BYTES;
    live_splice *self = live_splice_create();
    live_splice_feed(self, bytes, head, NULL);
    live_splice_feed_rundown(self, bytes, size);
    live_splice_end_rundown(self);
    live_splice_feed(self, bytes + head, size - head, NULL);
    live_splice_lacks_names(self);
    live_splice_destroy(self);
}

static void rotate(const uint8_t *bytes, size_t size)
{
    profile_builder *builder = profile_builder_create(NULL);
    live_rotation *self = live_rotation_create();
    bp_error error;
    for (size_t part = 0; part < ROTATIONS; part++) {
        size_t from = size * part / ROTATIONS;
        size_t part_size = size * (part + 1) / ROTATIONS - from;
        if (profile_builder_feed(builder, bytes + from, part_size, &error) != 0 ||
            live_rotation_feed(self, bytes + from, part_size, &error) != 0)
            break;
        if (live_rotation_end_file(self))
            live_rotation_begin_file(self);
    }
    live_rotation_destroy(self);
    profile_builder_destroy(builder);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    splice(bytes, size);
    rotate(bytes, size);
    return 0;
}
