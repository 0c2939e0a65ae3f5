/* pprof's profiles of measures: a sample for each distinct stack, tagged with its thread and with
 * its state or its own tag. */
#include "server/export/pprof_writer.h"
#include "server/export/writers.h"
#include "server/profile/missing_frames.h"

typedef struct {
    const export_request *request;
    const profile *source;
    pprof_writer *writer;
    export_labels labels;
    uint64_t *location_ids; /* 0 until a location is first used */
    BP_ARRAY(uint64_t) path;
} stack_writer;

static uint64_t location_id(stack_writer *self, uint32_t index)
{
    if (self->location_ids[index] == 0) {
        const profile_location *location = &self->source->locations.items[index];
        uint32_t label = self->labels.of_function[location->function];
        self->location_ids[index] = pprof_writer_location(
            self->writer, &self->labels.list.items[label], PROFILE_NONE, location->line);
    }
    return self->location_ids[index];
}

static void find_path(stack_writer *self, const profile_stack *stack)
{
    self->path.count = 0;
    for (uint32_t level = 0; level < stack->depth; level++)
        *bp_array_push(&self->path) = location_id(self, stack->locations[level]);
    if (stack->depth == 0 || stack_lacks_cut_mark(self->source, stack)) {
        uint32_t label = stack->depth == 0 ? self->labels.no_stack : self->labels.truncated;
        *bp_array_push(&self->path) =
            pprof_writer_location(self->writer, &self->labels.list.items[label], PROFILE_NONE, 0);
    }
}

/* The innermost frames say where the cost is, and the outermost ones for whom. */
static void shorten_path(stack_writer *self, size_t most_frames)
{
    static const export_label gap = {.text = "[frames left out]", .path = ""};
    uint64_t *frames = self->path.items;
    size_t inner = most_frames / 2, outer = most_frames - inner - 1;
    frames[inner] = pprof_writer_location(self->writer, &gap, PROFILE_NONE, 0);
    memmove(frames + inner + 1, frames + self->path.count - outer, outer * sizeof *frames);
    self->path.count = most_frames;
}

/* The values go into `column`. Time has its samples before that. */
static void put_stacks(stack_writer *self, measure_id measure, const profile_stacks *stacks,
                       size_t column)
{
    const export_request *request = self->request;
    const profile *source = self->source;
    for (size_t index = 0; index < stacks->count; index++) {
        const profile_stack *stack = &stacks->items[index];
        if (stack->samples == 0 && stack->value == 0)
            continue;
        find_path(self, stack);
        if (request->most_frames > 0 && self->path.count > request->most_frames)
            shorten_path(self, request->most_frames);
        pprof_sample sample = {.locations = self->path.items, .depth = self->path.count};
        pprof_tag *tag = sample.tags;
        if (!request->without_threads)
            *tag++ = (pprof_tag){"thread", source->threads.items[stack->thread].name};
        sample.values[column] = stack->value;
        if (measure == MEASURE_TIME) {
            sample.values[column - 1] = stack->samples;
            *tag = (pprof_tag){"state", stack->waiting ? "waiting" : "running"};
        } else if (stack->tag != 0) {
            *tag = (pprof_tag){measure_table[measure].tag_name, source->tags.items[stack->tag]};
        }
        pprof_writer_put(self->writer, &sample);
    }
}

static pprof_value_type type_of(const profile *source, measure_id measure)
{
    bool is_cpu = measure == MEASURE_TIME && source->cpu_clock;
    return (pprof_value_type){is_cpu ? "cpu" : measure_table[measure].pprof_type,
                              measure_unit_name(measure)};
}

/* The file's period is that of `measure`. */
static void begin(stack_writer *self, FILE *stream, measure_id measure,
                  const pprof_value_type *types, size_t type_count)
{
    const profile *source = self->source;
    pprof_value_type period_type = measure_table[measure].is_memory
                                       ? (pprof_value_type){"space", "bytes"}
                                       : type_of(source, measure);
    self->writer = pprof_writer_create(stream, source, types, type_count, period_type,
                                       measure == MEASURE_TIME ? source->interval_ns : 1);
    self->location_ids = bp_allocate(NULL, (source->locations.count + 1) * sizeof(uint64_t));
    export_labels_init(&self->labels, source);
}

static void finish(stack_writer *self)
{
    pprof_writer_finish(self->writer);
    export_labels_fini(&self->labels);
    bp_array_fini(&self->path);
    bp_free(NULL, self->location_ids);
}

int export_pprof(const export_request *request, FILE *stream, bp_error *error)
{
    (void)error;
    const profile *source = request->profile;
    pprof_value_type types[] = {{"samples", "count"}, type_of(source, source->measure)};
    size_t column = source->measure == MEASURE_TIME;
    types[column] = types[1];
    stack_writer self = {.request = request, .source = source};
    begin(&self, stream, source->measure, types, column + 1);
    put_stacks(&self, source->measure, &source->stacks, column);
    finish(&self);
    return 0;
}

/* In the order of Go's heap profiles, but without those that were not recorded. */
int export_pprof_memory(const export_request *request, FILE *stream, bp_error *error)
{
    static const measure_id order[] = {MEASURE_ALLOC_OBJECTS, MEASURE_ALLOC_BYTES,
                                       MEASURE_LIVE_OBJECTS, MEASURE_LIVE_BYTES};
    (void)error;
    const profile *source = request->profile;
    measure_id measures[BP_COUNT_OF(order)];
    pprof_value_type types[BP_COUNT_OF(order)];
    size_t count = 0;
    for (size_t index = 0; index < BP_COUNT_OF(order); index++) {
        measures[count] = order[index];
        types[count] = type_of(source, order[index]);
        count += source->measures[order[index]].recorded;
    }
    stack_writer self = {.request = request, .source = source};
    begin(&self, stream, MEASURE_ALLOC_BYTES, types, count);
    for (size_t column = 0; column < count; column++)
        put_stacks(&self, measures[column], &source->measures[measures[column]].stacks, column);
    finish(&self);
    return 0;
}
