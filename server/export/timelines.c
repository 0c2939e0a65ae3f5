#include "server/export/timelines.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/intern.h"
#include "server/support/spool.h"

enum { PIECE_BYTES = 8192, MOST_TASKS = 1000 };

typedef struct {
    uint64_t offset;
    size_t size;
} spooled_piece;

/* Runs are pairs of varints: the stack, then the time. */
typedef struct {
    BP_ARRAY(spooled_piece) pieces;
    bp_buffer latest;
    uint32_t open_stack;
    uint64_t open_ns;
    uint64_t total_ns;
} timeline;

struct timelines {
    const profile *source;
    timeline *threads; /* and then the tasks */
    bp_intern task_names;
    work_budget budget;
    spool pieces;
};

static void spool_piece(timelines *self, timeline *thread)
{
    *bp_array_push(&thread->pieces) =
        (spooled_piece){spool_size(&self->pieces), thread->latest.size};
    spool_put(&self->pieces, thread->latest.bytes, thread->latest.size);
    bp_buffer_clear(&thread->latest);
}

static void close_run(timelines *self, timeline *thread)
{
    if (thread->open_ns == 0)
        return;
    uint64_t depth = self->source->stacks.items[thread->open_stack].depth;
    if (!budget_spend(&self->budget, depth * BUDGET_PER_FRAME))
        return;
    if (thread->latest.size > PIECE_BYTES - 2 * BP_VARINT_MAX_BYTES)
        spool_piece(self, thread);
    bp_buffer_put_varint(&thread->latest, thread->open_stack);
    bp_buffer_put_varint(&thread->latest, thread->open_ns);
    thread->open_ns = 0;
}

static void extend(timelines *self, timeline *line, const trace_sample *sample)
{
    if (sample->stack != line->open_stack)
        close_run(self, line);
    line->open_stack = sample->stack;
    line->open_ns += sample->weight_ns;
    line->total_ns += sample->weight_ns;
}

/* asyncio numbers the tasks that nobody has named, of which a server makes one for each request. */
static timeline *timeline_of_task(timelines *self, const char *name)
{
    if (!name || strncmp(name, "Task-", strlen("Task-")) == 0)
        return NULL;
    uint32_t task = self->task_names.count < MOST_TASKS
                        ? bp_intern_add(&self->task_names, name, strlen(name), NULL)
                        : bp_intern_find(&self->task_names, name, strlen(name));
    return task == BP_INTERN_NONE ? NULL : &self->threads[self->source->threads.count + task];
}

static void add_sample(void *user, const trace_sample *sample)
{
    timelines *self = user;
    if (sample->weight_ns == 0)
        return;
    extend(self, &self->threads[self->source->stacks.items[sample->stack].thread], sample);
    timeline *task = timeline_of_task(self, sample->task_name);
    if (task)
        extend(self, task, sample);
}

uint32_t timelines_count(const timelines *self)
{
    return (uint32_t)(self->source->threads.count + self->task_names.count);
}

const char *timelines_task_name(const timelines *self, uint32_t number)
{
    return bp_intern_key(&self->task_names, number - (uint32_t)self->source->threads.count, NULL);
}

uint64_t timelines_total(const timelines *self, uint32_t number)
{
    return self->threads[number].total_ns;
}

static int add_samples(timelines *self, trace_file *trace, bp_error *error)
{
    if (trace && self->source->measure == MEASURE_TIME)
        return trace_file_replay(trace, add_sample, self, error);
    for (uint32_t stack = 0; stack < self->source->stacks.count; stack++)
        add_sample(self, &(trace_sample){.stack = stack,
                                         .weight_ns = self->source->stacks.items[stack].ns});
    return 0;
}

int timelines_create(const export_request *request, timelines **created, bp_error *error)
{
    size_t thread_count = request->profile->threads.count;
    timelines *self = bp_allocate(NULL, sizeof *self);
    self->source = request->profile;
    self->budget = budget_for_input(self->source->input_bytes);
    self->threads = bp_allocate(NULL, (thread_count + MOST_TASKS) * sizeof *self->threads);
    int result = add_samples(self, request->trace, error);
    for (size_t thread = 0; thread < timelines_count(self); thread++)
        close_run(self, &self->threads[thread]);
    if (result == 0)
        result = export_check_budget(&self->budget, error);
    if (result < 0) {
        timelines_destroy(self);
        return result;
    }
    *created = self;
    return 0;
}

void timelines_destroy(timelines *self)
{
    if (!self)
        return;
    for (size_t thread = 0; thread < timelines_count(self); thread++) {
        bp_array_fini(&self->threads[thread].pieces);
        bp_buffer_fini(&self->threads[thread].latest);
    }
    spool_fini(&self->pieces);
    bp_intern_fini(&self->task_names);
    bp_free(NULL, self->threads);
    bp_free(NULL, self);
}

static void visit_runs(bp_cursor runs, void (*on_run)(void *user, uint32_t stack, uint64_t ns),
                       void *user)
{
    while (runs.left > 0) {
        uint32_t stack = (uint32_t)bp_cursor_varint(&runs);
        on_run(user, stack, bp_cursor_varint(&runs));
    }
}

int timelines_visit(timelines *self, uint32_t number,
                    void (*on_run)(void *user, uint32_t stack, uint64_t ns), void *user,
                    bp_error *error)
{
    const timeline *visited = &self->threads[number];
    uint8_t bytes[PIECE_BYTES];
    for (size_t index = 0; index < visited->pieces.count; index++) {
        spooled_piece piece = visited->pieces.items[index];
        if (!spool_copy(&self->pieces, piece.offset, bytes, piece.size))
            return bp_fail(error, -EIO, SPOOL_UNREADABLE);
        visit_runs(bp_cursor_over(bytes, piece.size), on_run, user);
    }
    visit_runs(bp_cursor_over(visited->latest.bytes, visited->latest.size), on_run, user);
    return 0;
}
