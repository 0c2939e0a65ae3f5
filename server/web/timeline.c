#include "server/web/timeline.h"

#include "server/support/units.h"

typedef struct {
    const profile *source;
    uint64_t bucket_ns;
    size_t bucket_count;
    uint32_t functions[WEB_TIMELINE_FUNCTIONS]; /* the hottest first */
    size_t function_count;
    /* The series after the last function's holds all other time. */
    uint64_t ns[WEB_TIMELINE_FUNCTIONS + 1][WEB_TIMELINE_MOST_BUCKETS];
} timeline;

/* Widths double, so that the bars of a growing recording keep still, or merge in pairs. A bucket
 * spans several samples, or the bars would show nothing but the sampler's jitter. */
static void choose_buckets(timeline *self)
{
    const profile *source = self->source;
    self->bucket_ns = NS_PER_MS;
    while (
        source->duration_ns / self->bucket_ns >= WEB_TIMELINE_MOST_BUCKETS ||
        (self->bucket_ns / 8 < source->interval_ns && self->bucket_ns < source->duration_ns / 32))
        self->bucket_ns *= 2;
    self->bucket_count = source->duration_ns / self->bucket_ns + 1;
}

static size_t series_of(const timeline *self, uint32_t function)
{
    size_t series = 0;
    while (series < self->function_count && self->functions[series] != function)
        series++;
    return series;
}

static void choose_functions(timeline *self)
{
    const profile *source = self->source;
    while (self->function_count < WEB_TIMELINE_FUNCTIONS) {
        uint64_t most_ns = 0;
        for (uint32_t index = 0; index < source->functions.count; index++) {
            uint64_t ns = source->functions.items[index].self.ns;
            if (ns > most_ns && series_of(self, index) == self->function_count) {
                most_ns = ns;
                self->functions[self->function_count] = index;
            }
        }
        if (most_ns == 0)
            return;
        self->function_count++;
    }
}

static void add_sample(void *user, const trace_sample *sample)
{
    timeline *self = user;
    const profile_stack *stack = &self->source->stacks.items[sample->stack];
    uint32_t function =
        stack->depth ? self->source->locations.items[stack->locations[0]].function : PROFILE_NONE;
    uint64_t *buckets = self->ns[series_of(self, function)];
    uint64_t left_ns = sample->weight_ns;
    uint64_t room_ns = self->bucket_ns - sample->time_ns % self->bucket_ns;
    for (uint64_t bucket = sample->time_ns / self->bucket_ns;
         left_ns > 0 && bucket < self->bucket_count; bucket++, room_ns = self->bucket_ns) {
        uint64_t share_ns = left_ns < room_ns ? left_ns : room_ns;
        buckets[bucket] += share_ns;
        left_ns -= share_ns;
    }
}

static void put_series(json_writer *json, const timeline *self, size_t series)
{
    json_begin_object(json, NULL);
    const profile_function *function = series < self->function_count
                                           ? &self->source->functions.items[self->functions[series]]
                                           : NULL;
    json_put_text(json, "name", function ? function->name : NULL);
    json_put_text(json, "module",
                  function ? self->source->modules.items[function->module].name : NULL);
    json_put_count(json, "line", function ? function->line : 0);
    json_begin_array(json, "ns");
    for (size_t bucket = 0; bucket < self->bucket_count; bucket++)
        json_put_count(json, NULL, self->ns[series][bucket]);
    json_end_array(json);
    json_end_object(json);
}

int web_put_timeline(json_writer *json, trace_file *trace, bp_error *error)
{
    timeline self = {.source = trace_file_profile(trace)};
    choose_buckets(&self);
    choose_functions(&self);
    int status = trace_file_replay(trace, add_sample, &self, error);
    json_begin_object(json, "timeline");
    json_put_count(json, "bucket_ns", self.bucket_ns);
    json_put_count(json, "duration_ns", self.source->duration_ns);
    json_begin_array(json, "series");
    for (size_t series = 0; series <= self.function_count; series++)
        put_series(json, &self, series);
    json_end_array(json);
    json_end_object(json);
    return status;
}
