/* What a recorder does to a trace on its way: splicing names in, cutting it, and joining it. */
#include "server/live/copy.h"
#include "server/live/splice.h"

#define HEADER_BYTES 102
#define CUTS 4

/* The input is its own rundown, which comes before the trace has named anything. */
static void add_names(const uint8_t *bytes, size_t size)
{
    size_t head = size < HEADER_BYTES ? size : HEADER_BYTES;
    live_splice *self = live_splice_create(0);
    live_splice_feed(self, bytes, head, NULL);
    live_splice_feed_rundown(self, bytes, size);
    live_splice_end_rundown(self);
    live_splice_feed(self, bytes + head, size - head, NULL);
    live_splice_lacks_names(self);
    live_splice_destroy(self);
}

typedef struct {
    live_feed feed;
    live_copy *copy;
} copying;

static void on_header(void *user)
{
    copying *self = user;
    live_copy_add(self->copy, &self->feed, &(live_identity){.pid = 1});
}

static void on_event(void *user, const bp_event *event, const bp_writer_type *type)
{
    copying *self = user;
    live_copy_put(self->copy, &self->feed, event, type);
}

static void cut(const uint8_t *bytes, size_t size, bool is_joint)
{
    live_types types = {0};
    copying self = {{&types, true, NULL, on_header, on_event, .user = &self},
                    live_copy_create(is_joint, 0)};
    for (size_t part = 0; part < CUTS; part++) {
        size_t from = size * part / CUTS;
        if (live_feed_put(&self.feed, bytes + from, size * (part + 1) / CUTS - from, NULL) != 0)
            break;
        if (!self.feed.summary.started)
            continue;
        live_copy_end(self.copy);
        bp_buffer_clear(live_copy_output(self.copy));
        live_copy_begin_again(self.copy);
    }
    live_copy_destroy(self.copy);
    live_feed_fini(&self.feed);
    live_types_fini(&types);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    add_names(bytes, size);
    cut(bytes, size, false);
    cut(bytes, size, true);
    return 0;
}
