/* Re-encodes a run's threads and measures. A sample weighs the time until the next of
 * its thread, so each is put where the one before it ends, or after a sample that ends that one. */
#include <inttypes.h>

#include "server/compare/merge_state.h"
#include "server/profile/missing_frames.h"

enum { UNRESOLVED_ADDRESS = 1 };
enum { IN_THIS_RUN = 1 }; /* in place of the ticks of a thread's end */

typedef struct {
    uint64_t end_ticks;
    bool open; /* its latest sample still has to be ended */
} written_thread;

/* How much of a stack was read and written so far. Rounding these sums, and not each sample, keeps
 * a fractional weight from favouring any stack. */
typedef struct {
    uint64_t read_samples, read_value, written_samples, written_value;
} stack_progress;

typedef struct {
    merge_state *state;
    const merge_run *run;
    written_thread *threads;
    stack_progress *stacks[MEASURE_COUNT];
    BP_ARRAY(uint64_t) addresses;
    const profile_stack *latest_stack; /* the one that the writer was last given... */
    uint32_t latest_stack_id;          /* ...and its id there */
} run_writer;

static uint32_t add_placeholder(merge_state *state, const char *name)
{
    profile_module module = {.path = "[runtime]", .name = "[runtime]"};
    profile_function function = {.name = (char *)name, .kind = PROFILE_FUNCTION_NATIVE};
    return merge_add_function(state, &function, catalog_add_module(&state->catalog, &module));
}

static bool needs_cut_mark(const profile *source, const profile_stack *stack)
{
    return stack_lacks_cut_mark(source, stack) || stack->depth > BP_WRITER_MAX_FRAMES;
}

void merge_add_placeholders(merge_state *state, const profile *source)
{
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++) {
        const profile_stacks *stacks = &source->measures[measure].stacks;
        for (size_t index = 0; index < stacks->count; index++) {
            if (stacks->items[index].depth == 0 && state->no_stack == PROFILE_NONE)
                state->no_stack = add_placeholder(state, MISSING_STACK_NAME);
            if (needs_cut_mark(source, &stacks->items[index]) && state->truncated == PROFILE_NONE)
                state->truncated = add_placeholder(state, MISSING_FRAMES_NAME);
        }
    }
}

uint64_t merge_task(merge_state *state, const merge_run *run, uint32_t thread, uint64_t task,
                    const char *name)
{
    if (task == 0)
        return 0;
    uint64_t key[] = {run->source->threads.items[thread].pid, task};
    Bp__Task message = BP__TASK__INIT;
    message.id =
        *merge_table_at(&state->described.tasks, key, sizeof key, state->described.task_count + 1);
    if (message.id > state->described.task_count)
        state->described.task_count++;
    else if (bp_map_find_pointer(&state->described.task_names, message.id) == name)
        return message.id;
    else
        merge_write_record(state, run->start_ticks,
                           (Bp__Record){.n_gone_tasks = 1, .gone_tasks = &message.id});
    message.name = (char *)name;
    bp_map_put_pointer(&state->described.task_names, message.id, message.name);
    if (message.name)
        merge_write_record(state, run->start_ticks,
                           (Bp__Record){.n_tasks = 1, .tasks = (Bp__Task *[]){&message}});
    return message.id;
}

static uint64_t address_of(const run_writer *self, const profile_location *location)
{
    uint32_t function = self->run->functions.items[location->function];
    if (function == PROFILE_NONE)
        return UNRESOLVED_ADDRESS;
    bool inside = location->offset < self->state->merged->functions.items[function].code_size;
    return merge_name_function(self->state, function) + (inside ? location->offset : 0);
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
        *bp_array_push(&self->addresses) = merge_name_function(state, state->no_stack);
    else if (marked)
        *bp_array_push(&self->addresses) = merge_name_function(state, state->truncated);
    self->latest_stack = stack;
    self->latest_stack_id =
        bp_writer_stack(&state->writer, self->addresses.items, self->addresses.count);
    return self->latest_stack_id;
}

static void end_sample(run_writer *self, uint32_t thread)
{
    written_thread *clock = &self->threads[thread];
    if (clock->open)
        bp_write_sample(&self->state->writer,
                        &(bp_writer_sample){.thread = merge_thread_id(self->run, thread),
                                            .ticks = clock->end_ticks,
                                            .waiting = true});
    clock->open = false;
}

static const profile_stack *stack_of(const run_writer *self, const trace_sample *sample)
{
    return &self->run->source->measures[sample->measure].stacks.items[sample->stack];
}

/* False if the weight leaves no sample yet. Only one of time cannot stand for none. */
static bool weigh(run_writer *self, const trace_sample *sample, uint64_t *samples, uint64_t *value)
{
    stack_progress *progress = &self->stacks[sample->measure][sample->stack];
    double weight = self->run->input->weight;
    bool is_time = sample->measure == MEASURE_TIME;
    progress->read_samples += is_time ? 1 : sample->samples;
    progress->read_value += sample->weight_ns;
    *samples = merge_scale(progress->read_samples, weight) - progress->written_samples;
    *value = merge_scale(progress->read_value, weight) - progress->written_value;
    if ((*samples == 0 && (is_time || *value == 0)) || self->state->budget.left == 0)
        return false;
    progress->written_samples += *samples;
    progress->written_value += *value;
    return true;
}

static void write_amount(void *user, const trace_sample *sample)
{
    run_writer *self = user;
    const merge_run *run = self->run;
    const profile_stack *stack = stack_of(self, sample);
    bp_writer_amount amount = {(Bp__Measure)sample->measure,
                               .thread = merge_thread_id(run, stack->thread),
                               .type = stack->tag ? run->source->tags.items[stack->tag] : NULL,
                               .ticks = merge_ticks_at(run, sample->time_ns)};
    if (!weigh(self, sample, &amount.samples, &amount.value))
        return;
    amount.task = merge_task(self->state, run, stack->thread, sample->coroutine, sample->task_name);
    amount.stack = write_stack(self, stack);
    bp_write_amount(&self->state->writer, &amount);
    merge_drain(self->state);
}

/* A level is how much there is at the run's end. */
static void write_levels(run_writer *self)
{
    const profile *source = self->run->source;
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++) {
        const profile_stacks *stacks = &source->measures[measure].stacks;
        for (uint32_t index = 0; measure_table[measure].is_level && index < stacks->count; index++)
            write_amount(self,
                         &(trace_sample){index, 0, source->duration_ns, stacks->items[index].value,
                                         measure, stacks->items[index].samples, NULL});
    }
}

static void write_sample(void *user, const trace_sample *sample)
{
    run_writer *self = user;
    const profile_stack *stack = stack_of(self, sample);
    uint64_t copies = 0;
    uint64_t ns = 0;
    if (!weigh(self, sample, &copies, &ns))
        return;
    written_thread *clock = &self->threads[stack->thread];
    uint64_t start_ticks = merge_ticks_at(self->run, sample->time_ns);
    if (start_ticks > clock->end_ticks) {
        end_sample(self, stack->thread);
        clock->end_ticks = start_ticks;
    }
    bp_writer_sample event = {.thread = merge_thread_id(self->run, stack->thread),
                              .stack = write_stack(self, stack),
                              .waiting = stack->waiting,
                              .coroutine = merge_task(self->state, self->run, stack->thread,
                                                      sample->coroutine, sample->task_name)};
    for (uint64_t copy = 0; copy < copies; copy++) {
        event.ticks = units_sum(clock->end_ticks, ns / copies * copy);
        bp_write_sample(&self->state->writer, &event);
        merge_drain(self->state);
    }
    clock->end_ticks = units_sum(clock->end_ticks, ns);
    clock->open = true;
}

/* The merged trace has one pid, so each thread's own goes into its name. */
static void describe_thread(merge_state *state, const merge_run *run, uint32_t index)
{
    const profile_thread *thread = &run->source->threads.items[index];
    bp_buffer name = {0};
    bp_buffer_put_text(&name, thread->name);
    if (thread->pid != 0 && !strstr(thread->name, " of process "))
        bp_buffer_printf(&name, " of process %" PRIu64, thread->pid);
    Bp__Thread message = BP__THREAD__INIT;
    message.id = merge_thread_id(run, index);
    if (!thread->is_unlisted) /* a name would list it */
        message.name = (char *)bp_buffer_text(&name);
    message.pid = thread->pid;
    merge_write_record(state, run->start_ticks,
                       (Bp__Record){.n_threads = 1, .threads = (Bp__Thread *[]){&message}});
    bp_buffer_fini(&name);
}

/* A thread goes on from one file of a rotation to the next. */
static void begin_threads(run_writer *self, merge_run *run)
{
    merge_table *known = &self->state->described.threads;
    bp_buffer key = {0};
    for (uint32_t index = 0; index < run->source->threads.count; index++) {
        const profile_thread *thread = &run->source->threads.items[index];
        size_t count = known->values.count;
        bp_buffer_clear(&key);
        bp_buffer_put(&key, (uint64_t[]){run->series, thread->pid, thread->id},
                      3 * sizeof(uint64_t));
        bp_buffer_put_text(&key, thread->name);
        uint64_t *end_ticks = merge_table_at(known, key.bytes, key.size, 0);
        while (*end_ticks == IN_THIS_RUN) { /* a pid was used again */
            bp_buffer_put_u32(&key, index);
            end_ticks = merge_table_at(known, key.bytes, key.size, 0);
        }
        self->threads[index].end_ticks = *end_ticks;
        *end_ticks = IN_THIS_RUN;
        *bp_array_push(&run->threads) = (uint32_t)(end_ticks - known->values.items);
        if (known->values.count > count || !thread->is_unlisted)
            describe_thread(self->state, run, index);
    }
    bp_buffer_fini(&key);
}

/* Gives the ticks of the run's end. */
static uint64_t end_threads(run_writer *self)
{
    const merge_run *run = self->run;
    uint64_t end_ticks = merge_ticks_at(run, run->source->duration_ns);
    for (uint32_t thread = 0; thread < run->source->threads.count; thread++) {
        end_sample(self, thread);
        bp_writer_forget_thread(&self->state->writer, merge_thread_id(run, thread));
        self->state->described.threads.values.items[run->threads.items[thread]] =
            self->threads[thread].end_ticks;
        if (self->threads[thread].end_ticks > end_ticks)
            end_ticks = self->threads[thread].end_ticks;
    }
    return end_ticks;
}

int merge_write_samples(merge_state *state, merge_run *run, uint64_t *end_ticks, bp_error *error)
{
    const profile *source = run->source;
    run_writer self = {.state = state, .run = run};
    self.threads = bp_allocate(NULL, (source->threads.count + 1) * sizeof *self.threads);
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++)
        self.stacks[measure] = bp_allocate(NULL, (source->measures[measure].stacks.count + 1) *
                                                     sizeof(stack_progress));
    begin_threads(&self, run);
    int status = trace_file_replay(run->trace, write_sample, &self, error);
    if (status == 0)
        status =
            profile_store_replay(trace_file_store(run->trace), true, write_amount, &self, error);
    if (!run->goes_on)
        write_levels(&self);
    *end_ticks = end_threads(&self);
    bp_array_fini(&self.addresses);
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++)
        bp_free(NULL, self.stacks[measure]);
    bp_free(NULL, self.threads);
    return status < 0 ? status
                      : budget_check(&state->budget, "this merge",
                                     "unpack the traces, or merge shorter ones", error);
}
