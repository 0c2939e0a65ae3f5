#include "server/web/timeline.h"

#include "server/support/units.h"

/* One bringing up to date. Functions have other indexes in each profile. */
typedef struct {
    web_timeline *timeline;
    const profile *source;
    size_t bucket_count;
    uint32_t hottest[WEB_TIMELINE_FOLLOWED];
    size_t hottest_count;
    profile_indexes series; /* by function: among the followed, or PROFILE_NONE */
} update;

void web_timeline_reset(web_timeline *timeline)
{
    bp_buffer_fini(&timeline->selection);
    function_keys_fini(&timeline->keys);
    *timeline = (web_timeline){0};
}

static void merge_pairs(web_series *series)
{
    for (size_t bucket = 0; bucket < WEB_TIMELINE_MOST_BUCKETS; bucket++)
        series->ns[bucket] = 2 * bucket < WEB_TIMELINE_MOST_BUCKETS
                                 ? series->ns[2 * bucket] + series->ns[2 * bucket + 1]
                                 : 0;
}

/* Widths double, so that the bars of a growing recording keep still, or merge in pairs. A bucket
 * spans several samples, or the bars would show nothing but the sampler's jitter. */
static void widen_buckets(update *self)
{
    const profile *source = self->source;
    web_timeline *timeline = self->timeline;
    uint64_t *width_ns = &timeline->bucket_ns;
    for (*width_ns = *width_ns ? *width_ns : NS_PER_MS;
         source->duration_ns / *width_ns >= WEB_TIMELINE_MOST_BUCKETS ||
         (*width_ns / 8 < source->interval_ns && *width_ns < source->duration_ns / 32);
         *width_ns *= 2) {
        merge_pairs(&timeline->all);
        for (size_t series = 0; series < WEB_TIMELINE_FOLLOWED; series++)
            merge_pairs(&timeline->followed[series]);
    }
    self->bucket_count = source->duration_ns / *width_ns + 1;
}

static void find_hottest(update *self)
{
    const profile_function *functions = self->source->functions.items;
    for (uint32_t index = 0; index < self->source->functions.count; index++) {
        size_t place = self->hottest_count;
        while (place > 0 && functions[self->hottest[place - 1]].self.ns < functions[index].self.ns)
            place--;
        if (functions[index].self.ns == 0 || place == WEB_TIMELINE_FOLLOWED)
            continue;
        self->hottest_count += self->hottest_count < WEB_TIMELINE_FOLLOWED;
        memmove(self->hottest + place + 1, self->hottest + place,
                (self->hottest_count - 1 - place) * sizeof *self->hottest);
        self->hottest[place] = index;
    }
}

static void find_series(update *self)
{
    function_keys *keys = &self->timeline->keys;
    profile_indexes_reset(&self->series, self->source->functions.count);
    for (size_t place = 0; place < self->hottest_count; place++) {
        const profile_function *function = &self->source->functions.items[self->hottest[place]];
        const char *path = self->source->modules.items[function->module].path;
        self->series.items[self->hottest[place]] =
            keys->numbers.count < WEB_TIMELINE_FOLLOWED
                ? function_keys_add(keys, path, function, KEY_VERSION)
                : function_keys_find(keys, path, function, KEY_VERSION);
    }
}

static void add_to(const update *self, web_series *series, uint64_t time_ns, uint64_t left_ns)
{
    uint64_t width_ns = self->timeline->bucket_ns;
    uint64_t room_ns = width_ns - time_ns % width_ns;
    series->total_ns += left_ns;
    for (uint64_t bucket = time_ns / width_ns; left_ns > 0 && bucket < self->bucket_count;
         bucket++, room_ns = width_ns) {
        uint64_t share_ns = left_ns < room_ns ? left_ns : room_ns;
        series->ns[bucket] += share_ns;
        left_ns -= share_ns;
    }
}

static void add_sample(void *user, uint32_t function, uint64_t time_ns, uint64_t weight_ns)
{
    const update *self = user;
    uint32_t series = function != PROFILE_NONE ? self->series.items[function] : PROFILE_NONE;
    add_to(self, &self->timeline->all, time_ns, weight_ns);
    if (series != PROFILE_NONE)
        add_to(self, &self->timeline->followed[series], time_ns, weight_ns);
}

static int catch_up(update *self, const profile_watch *watch, bp_error *error)
{
    widen_buckets(self);
    find_series(self);
    return profile_watch_replay(watch, &self->timeline->position, add_sample, self, error);
}

static size_t shown_count(const update *self)
{
    return self->hottest_count < WEB_TIMELINE_FUNCTIONS ? self->hottest_count
                                                        : WEB_TIMELINE_FUNCTIONS;
}

/* They do not if a function has come up from far behind, or got its name late. */
static bool sums_agree(const update *self)
{
    for (size_t place = 0; place < shown_count(self); place++) {
        uint32_t function = self->hottest[place];
        uint32_t series = self->series.items[function];
        if (series == PROFILE_NONE || self->timeline->followed[series].total_ns !=
                                          self->source->functions.items[function].self.ns)
            return false;
    }
    return self->timeline->all.total_ns == self->source->whole.ns;
}

/* `function` is NULL for all other time. */
static void put_series(json_writer *json, const update *self, const profile_function *function,
                       const web_series *series)
{
    json_begin_object(json, NULL);
    json_put_text(json, "name", function ? profile_function_shown_name(function) : NULL);
    json_put_text(json, "module",
                  function ? self->source->modules.items[function->module].name : NULL);
    json_put_count(json, "line", function ? function->line : 0);
    json_begin_array(json, "ns");
    for (size_t bucket = 0; bucket < self->bucket_count; bucket++)
        json_put_count(json, NULL, series->ns[bucket]);
    json_end_array(json);
    json_end_object(json);
}

static void put_all_series(json_writer *json, const update *self)
{
    web_series rest = self->timeline->all;
    bool is_shown[WEB_TIMELINE_FOLLOWED] = {0};
    json_begin_array(json, "series");
    for (size_t place = 0; place < shown_count(self); place++) {
        uint32_t number = self->series.items[self->hottest[place]];
        if (number == PROFILE_NONE || is_shown[number])
            continue;
        is_shown[number] = true;
        const web_series *series = &self->timeline->followed[number];
        put_series(json, self, &self->source->functions.items[self->hottest[place]], series);
        for (size_t bucket = 0; bucket < self->bucket_count; bucket++)
            rest.ns[bucket] -= series->ns[bucket];
    }
    put_series(json, self, NULL, &rest);
    json_end_array(json);
}

int web_put_timeline(json_writer *json, web_timeline *timeline, const profile_watch *watch,
                     const web_question *question, bp_error *error)
{
    update self = {timeline, .source = profile_watch_profile(watch)};
    bp_buffer key = {0};
    profile_selection whose = web_whole_selection(question);
    web_put_selection_key(&key, &whose);
    find_hottest(&self);
    bool goes_on = strcmp(bp_buffer_text(&key), bp_buffer_text(&timeline->selection)) == 0;
    int status = goes_on ? catch_up(&self, watch, error) : 0;
    if (!goes_on || !sums_agree(&self)) {
        web_timeline_reset(timeline);
        bp_buffer_put(&timeline->selection, key.bytes, key.size);
        status = catch_up(&self, watch, error);
    }
    json_put_count(json, "bucket_ns", timeline->bucket_ns);
    json_put_count(json, "duration_ns", self.source->duration_ns);
    put_all_series(json, &self);
    bp_array_fini(&self.series);
    bp_buffer_fini(&key);
    return status;
}
