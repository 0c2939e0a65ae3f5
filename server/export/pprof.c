/* pprof's profile of time: a sample for each distinct stack, tagged with its thread and state. */
#include "server/export/pprof_writer.h"
#include "server/export/writers.h"
#include "server/profile/missing_frames.h"

typedef struct {
    const profile *source;
    pprof_writer *writer;
    export_labels labels;
    uint64_t *location_ids; /* 0 until a location is first used */
    BP_ARRAY(uint64_t) path;
} time_profile;

static uint64_t location_id(time_profile *self, uint32_t index)
{
    if (self->location_ids[index] == 0) {
        const profile_location *location = &self->source->locations.items[index];
        uint32_t label = self->labels.of_function[location->function];
        self->location_ids[index] = pprof_writer_location(
            self->writer, &self->labels.list.items[label], PROFILE_NONE, location->line);
    }
    return self->location_ids[index];
}

static void put_stack(time_profile *self, const profile_stack *stack)
{
    self->path.count = 0;
    for (uint32_t level = 0; level < stack->depth; level++)
        *bp_array_push(&self->path) = location_id(self, stack->locations[level]);
    if (stack->depth == 0 || stack_lacks_cut_mark(self->source, stack)) {
        uint32_t label = stack->depth == 0 ? self->labels.no_stack : self->labels.truncated;
        *bp_array_push(&self->path) =
            pprof_writer_location(self->writer, &self->labels.list.items[label], PROFILE_NONE, 0);
    }

    pprof_sample sample = {.locations = self->path.items,
                           .depth = self->path.count,
                           .values = {stack->samples, stack->ns},
                           .tags = {{"thread", self->source->threads.items[stack->thread].name},
                                    {"state", stack->waiting ? "waiting" : "running"}}};
    pprof_writer_put(self->writer, &sample);
}

int export_pprof(const export_request *request, FILE *stream, bp_error *error)
{
    (void)error;
    const profile *source = request->profile;
    const pprof_value_type types[] = {{"samples", "count"},
                                      {source->cpu_clock ? "cpu" : "wall", "nanoseconds"}};
    time_profile self = {.source = source};
    self.writer =
        pprof_writer_create(stream, source, types, BP_COUNT_OF(types), source->interval_ns);
    self.location_ids = bp_allocate(NULL, (source->locations.count + 1) * sizeof(uint64_t));
    export_labels_init(&self.labels, source);
    for (size_t index = 0; index < source->stacks.count; index++)
        if (source->stacks.items[index].samples > 0 || source->stacks.items[index].ns > 0)
            put_stack(&self, &source->stacks.items[index]);
    pprof_writer_finish(self.writer);

    export_labels_fini(&self.labels);
    bp_array_fini(&self.path);
    bp_free(NULL, self.location_ids);
    return 0;
}
