#include "server/push/push.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "server/export/formats.h"
#include "server/push/series.h"
#include "server/support/units.h"
#include "transport/http_head.h"

/* Pyroscope takes 16,000 samples and 4 MiB. A frame costs up to three bytes, besides its names. */
#define PART_MAX_SAMPLES 15000
#define PART_MAX_FRAMES 500000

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

static void add_credentials(http_client *client, const push_options *options)
{
    if (options->tenant)
        http_client_add_header(client, "X-Scope-OrgID", options->tenant);
    if (options->login)
        http_client_set_login(client, options->login);
    if (options->token) {
        bp_buffer value = {0};
        bp_buffer_printf(&value, "Bearer %s", options->token);
        http_client_add_header(client, "Authorization", bp_buffer_text(&value));
        bp_buffer_fini(&value);
    }
}

int push_create(const push_options *options, pusher **created, bp_error *error)
{
    pusher self = {.options = *options};
    http_client *client;
    int status = check_options(options, error);
    if (status < 0 || (status = http_client_create(&client, error)) < 0)
        return status;
    http_client_add_header(client, "Content-Type", "application/octet-stream");
    add_credentials(client, options);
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

/* Then moves the part's time on, since a store may take two profiles of one series and one
 * moment for copies of each other. */
static void queue_part(pusher *self, const char *format_name, profile *part)
{
    char *body = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&body, &size);
    if (!stream)
        return;
    export_request request = {.profile = part, .sources.confined = true};
    int status = export_write(export_format_named(format_name, NULL), &request, stream, NULL);
    if (fclose(stream) == 0 && status == 0)
        push_queue_add(self->queue, ingest_url(&self->options, part), body, size);
    else
        bp_free(NULL, body);
    part->start_unix_ns += NS_PER_MS;
}

static void queue_samples(pusher *self, const profile *whole)
{
    profile part = *whole;
    for (size_t next = 0; next < whole->stacks.count; next += part.stacks.count) {
        part.stacks.items = whole->stacks.items + next;
        part.stacks.count = 0;
        size_t frames = 0;
        while (next + part.stacks.count < whole->stacks.count &&
               part.stacks.count < PART_MAX_SAMPLES && frames < PART_MAX_FRAMES)
            frames += part.stacks.items[part.stacks.count++].depth;
        queue_part(self, "pprof", &part);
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
    size_t next_function = 0, next_block = 0;
    while (next_function < whole->functions.count) {
        size_t samples = part.functions.count = 0;
        while (next_function < whole->functions.count && samples < PART_MAX_SAMPLES) {
            profile_function *copy = bp_array_push(&part.functions);
            *copy = whole->functions.items[next_function];
            samples += narrow_function(copy, &next_block, PART_MAX_SAMPLES - samples);
            next_function += next_block == 0;
        }
        if (samples > 0)
            queue_part(self, "pprof-executions", &part);
    }
    bp_array_fini(&part.functions);
}

void push_profile(pusher *self, const profile *interval)
{
    queue_samples(self, interval);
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
