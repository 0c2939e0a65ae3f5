#include "server/push/push.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "server/export/formats.h"
#include "server/push/series.h"
#include "server/support/units.h"
#include "transport/http_head.h"

/* Pyroscope takes 16,000 samples, and no more at once than its rate limit's burst of 2 MiB, which
 * all its clients share. Of a stack it keeps the outermost 1,000 frames. */
#define PART_MAX_SAMPLES 15000
#define PART_MAX_BYTES (1U << 20)
#define STACK_MAX_FRAMES 1000

struct pusher {
    push_options options;
    push_queue *queue;
};

/* Fails, with -EINVAL, if Pyroscope would refuse the URL, the service or a label. */
static int check_options(const push_options *options, bp_error *error)
{
    const char *url = options->url;
    if ((!bp_glob_matches("http://?*", url) && !bp_glob_matches("https://?*", url)) ||
        strpbrk(url, "?# "))
        return bp_fail(error, -EINVAL,
                       "push to Pyroscope's base URL, such as http://localhost:4040");
    return push_check_series(options, error);
}

int push_create(const push_options *options, pusher **created, bp_error *error)
{
    pusher self = {.options = *options};
    http_client *client;
    int status = check_options(options, error);
    if (status < 0 || (status = http_client_create(&client, error)) < 0)
        return status;
    http_client_add_header(client, "Content-Type: ", "application/octet-stream");
    if (options->tenant)
        http_client_add_header(client, "X-Scope-OrgID: ", options->tenant);
    if (options->login)
        http_client_set_login(client, options->login);
    if (options->token)
        http_client_add_header(client, "Authorization: Bearer ", options->token);
    status = push_queue_create(client, &self.queue, error);
    if (status == 0)
        *created = bp_copy(NULL, &self, sizeof self);
    return status;
}

static char *ingest_url(const push_options *options, const profile *part)
{
    bp_buffer url = {0}, series = {0};
    bp_buffer_put_text(&url, options->url);
    while (url.bytes[url.size - 1] == '/')
        url.size--;
    if (!bp_glob_matches("*://*/ingest", bp_buffer_text(&url)))
        bp_buffer_put_text(&url, "/ingest");
    bp_buffer_put_text(&url, "?format=pprof&spyName=blockpipe&name=");
    push_put_series(&series, options, part);
    bp_http_put_encoded(&url, bp_buffer_text(&series));
    bp_buffer_fini(&series);
    uint64_t from_s = part->start_unix_ns / NS_PER_SECOND;
    uint64_t until_s = (part->start_unix_ns + part->duration_ns) / NS_PER_SECOND;
    bp_buffer_printf(&url, "&from=%" PRIu64 "&until=%" PRIu64, from_s,
                     until_s > from_s ? until_s : from_s + 1);
    return bp_buffer_take_text(&url);
}

/* gzip ends with the size of what it holds. */
static size_t unpacked_size(const char *gzip, size_t size)
{
    bp_cursor trailer = bp_cursor_over(gzip + size - sizeof(uint32_t), sizeof(uint32_t));
    return bp_cursor_u32(&trailer);
}

/* If the part of so many samples is too large, this lowers `*most_samples` and gives false.
 * Otherwise it queues it and moves its time on, since a store may take two profiles of one series
 * and one moment for copies of each other. Threads are left out, as each would become a series. */
static bool queue_part(pusher *self, const char *format_name, profile *part, size_t samples,
                       size_t *most_samples)
{
    char *body = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&body, &size);
    if (!stream)
        return true;
    export_request request = {.profile = part,
                              .sources.confined = true,
                              .most_frames = STACK_MAX_FRAMES,
                              .without_threads = true};
    int status = export_write(export_format_named(format_name, NULL), &request, stream, NULL);
    bool written = fclose(stream) == 0 && status == 0;
    bool fits = !written || samples == 1 || unpacked_size(body, size) <= PART_MAX_BYTES;
    if (written && fits) {
        push_queue_add(self->queue, ingest_url(&self->options, part), body, size);
        part->start_unix_ns += NS_PER_MS;
        return true;
    }
    bp_free(NULL, body);
    *most_samples = fits ? *most_samples : samples / 2;
    return fits;
}

static void queue_measure(pusher *self, const profile *whole, measure_id measure)
{
    const profile_stacks *stacks = &whole->measures[measure].stacks;
    profile part = *whole;
    part.measure = measure;
    for (size_t next = 0, most = PART_MAX_SAMPLES; next < stacks->count;) {
        part.stacks.items = stacks->items + next;
        part.stacks.count = stacks->count - next < most ? stacks->count - next : most;
        if (queue_part(self, "pprof", &part, part.stacks.count, &most))
            next += part.stacks.count;
    }
}

/* Makes `function` show no more than `room` samples from its block `*next` on, and gives how many
 * it shows. Moves `*next` past them, or back to 0 after the last. */
static size_t narrow_function(profile_function *function, size_t *next, size_t room)
{
    if (function->counts != PROFILE_COUNTS_BLOCKS || function->blocks.count == 0)
        return function->calls > 0;
    size_t first = *next, end = first, samples = 0;
    while (end < function->blocks.count && samples < room)
        samples += function->blocks.items[end++].count > 0;
    *next = end < function->blocks.count ? end : 0;
    function->blocks.items += first;
    function->blocks.count = end - first;
    return samples;
}

/* A part's functions are shallow copies, and it has no stacks that would refer to others. */
static void queue_counts(pusher *self, const profile *whole)
{
    profile part = *whole;
    part.stacks.count = part.locations.count = 0;
    memset(&part.functions, 0, sizeof part.functions);
    size_t next_function = 0, next_block = 0, most = PART_MAX_SAMPLES;
    while (next_function < whole->functions.count) {
        size_t function = next_function, block = next_block;
        size_t samples = part.functions.count = 0;
        while (function < whole->functions.count && samples < most) {
            profile_function *copy = bp_array_push(&part.functions);
            *copy = whole->functions.items[function];
            samples += narrow_function(copy, &block, most - samples);
            function += block == 0;
        }
        if (samples == 0 || queue_part(self, "pprof-executions", &part, samples, &most)) {
            next_function = function;
            next_block = block;
        }
    }
    bp_array_fini(&part.functions);
}

void push_profile(pusher *self, const profile *interval)
{
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++)
        queue_measure(self, interval, measure);
    queue_counts(self, interval);
}

bool push_take_problem(pusher *self, bp_error *problem)
{
    return push_queue_take_problem(self->queue, problem);
}

push_totals push_finish(pusher *self, uint64_t patience_ns)
{
    push_totals totals = push_queue_finish(self->queue, patience_ns);
    bp_free(NULL, self);
    return totals;
}
