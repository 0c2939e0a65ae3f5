/* Re-encodes a run's threads, samples and marked frames. A sample weighs the time until the next of
 * its thread, so each is put where the one before it ends, or after a sample that ends that one. */
#include <inttypes.h>

#include "server/compare/merge_state.h"
#include "server/profile/missing_frames.h"

enum { UNRESOLVED_ADDRESS = 1 };

typedef struct {
    uint64_t end_ticks;
    bool open; /* its latest sample still has to be ended */
} thread_clock;

/* How much of a stack was read and written so far. Rounding these sums, and not each sample, keeps
 * a fractional weight from favouring any stack. */
typedef struct {
    uint64_t read_samples, read_ns, written_samples, written_ns;
} stack_progress;

typedef struct {
    merge_state *state;
    const merge_run *run;
    uint64_t first_thread_id;
    thread_clock *threads;
    stack_progress *stacks;
    BP_ARRAY(uint64_t) addresses;
    const profile_stack *latest_stack; /* the one that the writer was last given... */
    uint32_t latest_stack_id;          /* ...and its id there */
} run_writer;

static uint32_t add_placeholder(merge_state *state, const char *name)
{
    profile_module module = {.path = "[runtime]", .name = "[runtime]"};
    uint32_t index = catalog_add_module(&state->catalog, &module);
    *bp_array_push(&state->merged->functions) =
        (profile_function){.module = index,
                           .name = bp_copy_string(NULL, name),
                           .kind = PROFILE_FUNCTION_NATIVE,
                           .total.samples = 1};
    return (uint32_t)state->merged->functions.count - 1;
}

static bool needs_cut_mark(const profile *source, const profile_stack *stack)
{
    return stack_lacks_cut_mark(source, stack) || stack->depth > BP_WRITER_MAX_FRAMES;
}

void merge_add_placeholders(merge_state *state)
{
    state->no_stack = state->truncated = PROFILE_NONE;
    for (size_t run = 0; run < state->runs.count; run++) {
        const profile *source = state->runs.items[run].source;
        for (size_t index = 0; index < source->stacks.count; index++) {
            const profile_stack *stack = &source->stacks.items[index];
            if (stack->depth == 0 && state->no_stack == PROFILE_NONE)
                state->no_stack = add_placeholder(state, MISSING_STACK_NAME);
            if (needs_cut_mark(source, stack) && state->truncated == PROFILE_NONE)
                state->truncated = add_placeholder(state, MISSING_FRAMES_NAME);
        }
    }
}

static uint64_t address_of(const run_writer *self, const profile_location *location)
{
    uint32_t function = self->run->functions.items[location->function];
    if (function == PROFILE_NONE)
        return UNRESOLVED_ADDRESS;
    bool inside = location->offset < self->state->merged->functions.items[function].code_size;
    return self->state->addresses.items[function] + (inside ? location->offset : 0);
}

static uint32_t write_stack(run_writer *self, const profile_stack *stack)
{
    merge_state *state = self->state;
    const profile *source = self->run->source;
    if (stack == self->latest_stack)
        return self->latest_stack_id;
    bool marked = needs_cut_mark(source, stack);
    budget_spend(&state->budget, (uint64_t)stack->depth * BUDGET_PER_FRAME);
    self->addresses.count = 0;
    for (uint32_t level = 0; level < stack->depth && level + marked < BP_WRITER_MAX_FRAMES; level++)
        *bp_array_push(&self->addresses) =
            address_of(self, &source->locations.items[stack->locations[level]]);
    if (stack->depth == 0)
        *bp_array_push(&self->addresses) = state->addresses.items[state->no_stack];
    else if (marked)
        *bp_array_push(&self->addresses) = state->addresses.items[state->truncated];
    self->latest_stack = stack;
    self->latest_stack_id =
        bp_writer_stack(&state->writer, self->addresses.items, self->addresses.count);
    return self->latest_stack_id;
}

static uint64_t ticks_at(const run_writer *self, uint64_t ns)
{
    return merge_sum(self->state->now_ticks, merge_scale(ns, self->run->input.weight));
}

static void end_sample(run_writer *self, uint32_t thread)
{
    thread_clock *clock = &self->threads[thread];
    if (clock->open)
        bp_write_sample(&self->state->writer,
                        &(bp_writer_sample){.thread = self->first_thread_id + thread,
                                            .ticks = clock->end_ticks,
                                            .waiting = true});
    clock->open = false;
}

static void write_sample(void *user, const trace_sample *sample)
{
    run_writer *self = user;
    const profile_stack *stack = &self->run->source->stacks.items[sample->stack];
    stack_progress *progress = &self->stacks[sample->stack];
    double weight = self->run->input.weight;
    progress->read_ns += sample->weight_ns;
    uint64_t copies = merge_scale(++progress->read_samples, weight) - progress->written_samples;
    if (copies == 0 || self->state->budget.left == 0)
        return;
    uint64_t ns = merge_scale(progress->read_ns, weight) - progress->written_ns;
    progress->written_samples += copies;
    progress->written_ns += ns;

    thread_clock *clock = &self->threads[stack->thread];
    uint64_t start_ticks = ticks_at(self, sample->time_ns);
    if (start_ticks > clock->end_ticks) {
        end_sample(self, stack->thread);
        clock->end_ticks = start_ticks;
    }
    bp_writer_sample event = {.thread = self->first_thread_id + stack->thread,
                              .stack = write_stack(self, stack),
                              .waiting = stack->waiting,
                              .coroutine = sample->coroutine};
    for (uint64_t copy = 0; copy < copies; copy++) {
        event.ticks = merge_sum(clock->end_ticks, ns / copies * copy);
        bp_write_sample(&self->state->writer, &event);
        merge_drain(self->state);
    }
    clock->end_ticks = merge_sum(clock->end_ticks, ns);
    clock->open = true;
}

/* The merged trace has one pid, so each thread's own goes into its name. */
static void describe_thread(run_writer *self, uint32_t index)
{
    const profile_thread *thread = &self->run->source->threads.items[index];
    bp_buffer name = {0};
    bp_buffer_put_text(&name, thread->name);
    if (thread->pid != 0 && !strstr(thread->name, " of process "))
        bp_buffer_printf(&name, " of process %" PRIu64, thread->pid);
    Bp__Thread message = BP__THREAD__INIT;
    message.id = self->first_thread_id + index;
    message.name = (char *)bp_buffer_text(&name);
    Bp__Record record = BP__RECORD__INIT;
    record.n_threads = 1;
    record.threads = (Bp__Thread *[]){&message};
    bp_write_record(&self->state->writer, self->state->now_ticks, &record);
    bp_buffer_fini(&name);
    merge_drain(self->state);
}

static void write_frame(run_writer *self, const profile_span *frame)
{
    Bp__Frame message = BP__FRAME__INIT;
    message.thread = self->first_thread_id + frame->thread;
    message.name = frame->name;
    message.start = ticks_at(self, frame->start_ns);
    message.duration = merge_scale(frame->duration_ns, self->run->input.weight);
    Bp__Record record = BP__RECORD__INIT;
    record.n_frames = 1;
    record.frames = (Bp__Frame *[]){&message};
    bp_write_record(&self->state->writer, self->state->now_ticks, &record);
    merge_drain(self->state);
}

int merge_write_run(merge_state *state, const merge_run *run, bp_error *error)
{
    const profile *source = run->source;
    run_writer self = {.state = state, .run = run, .first_thread_id = state->thread_count + 1};
    self.threads = bp_allocate(NULL, (source->threads.count + 1) * sizeof *self.threads);
    self.stacks = bp_allocate(NULL, (source->stacks.count + 1) * sizeof *self.stacks);
    state->thread_count += source->threads.count;
    for (uint32_t thread = 0; thread < source->threads.count; thread++)
        describe_thread(&self, thread);
    for (size_t frame = 0; frame < source->frames.count; frame++)
        write_frame(&self, &source->frames.items[frame]);
    int result = trace_file_replay(run->input.trace, write_sample, &self, error);

    uint64_t end_ticks = ticks_at(&self, source->duration_ns);
    for (uint32_t thread = 0; thread < source->threads.count; thread++) {
        end_sample(&self, thread);
        bp_writer_forget_thread(&state->writer, self.first_thread_id + thread);
        if (self.threads[thread].end_ticks > end_ticks)
            end_ticks = self.threads[thread].end_ticks;
    }
    state->now_ticks = end_ticks;
    bp_array_fini(&self.addresses);
    bp_free(NULL, self.stacks);
    bp_free(NULL, self.threads);
    return result < 0 ? result
                      : budget_check(&state->budget, "this merge",
                                     "unpack the traces, or merge shorter ones", error);
}
