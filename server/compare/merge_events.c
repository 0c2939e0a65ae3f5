/* Re-encodes what a run holds beside its stacks and counts. */
#include "server/compare/merge_state.h"

enum { MOST_LOST_AT_ONCE = 1 << 30, MOST_LOSS_REPORTS = 1 << 16 };

typedef struct {
    merge_state *state;
    const merge_run *run;
    bool pauses;
} event_writer;

static void write_span(void *user, const profile_span *span, const char *task_name)
{
    const event_writer *self = user;
    merge_state *state = self->state;
    const merge_run *run = self->run;
    Bp__Frame message = BP__FRAME__INIT;
    message.thread = merge_thread_id(run, span->thread);
    message.stops_process = span->stops_process;
    message.name = span->name;
    message.start = merge_ticks_at(run, span->start_ns);
    message.duration = merge_scale(span->duration_ns, run->input->weight);
    message.task = merge_task(state, run, span->thread, span->task, task_name);
    Bp__Frame *list[] = {&message};
    merge_write_record(state, run->start_ticks,
                       self->pauses ? (Bp__Record){.n_pauses = 1, .pauses = list}
                                    : (Bp__Record){.n_frames = 1, .frames = list});
}

static void write_reading(void *user, const profile_gauge *gauge, profile_reading reading)
{
    const event_writer *self = user;
    Bp__Reading message = BP__READING__INIT;
    message.name = gauge->name;
    message.unit = gauge->unit;
    message.increase = gauge->is_increase;
    message.pid = gauge->pid;
    merge_table *known = &self->state->described.gauge_series;
    const uint64_t key[] = {self->run->series, gauge->series};
    message.series = *merge_table_at(known, key, sizeof key, known->values.count);
    message.value = reading.value * (gauge->is_increase ? self->run->input->weight : 1);
    merge_write_record(self->state, merge_ticks_at(self->run, reading.time_ns),
                       (Bp__Record){.n_readings = 1, .readings = (Bp__Reading *[]){&message}});
}

/* A lost event is a gap in 32-bit sequence numbers, so many take several. */
static void write_losses(merge_state *state, const merge_run *run)
{
    Bp__Losses losses = losses_as_message(&run->source->losses.told);
    if (bp__losses__get_packed_size(&losses) > 0)
        merge_write_record(state, run->start_ticks, (Bp__Record){.losses = &losses});
    uint64_t lost = run->source->lost_events;
    for (int reports = 0; lost > 0 && reports < MOST_LOSS_REPORTS; reports++) {
        uint32_t part = lost > MOST_LOST_AT_ONCE ? MOST_LOST_AT_ONCE : (uint32_t)lost;
        bp_writer_lose(&state->writer, BP_WRITER_OWN_THREAD, part);
        bp_writer_sequence_point(&state->writer);
        lost -= part;
    }
}

int merge_write_events(merge_state *state, const merge_run *run, bp_error *error)
{
    int status = 0;
    for (int pauses = false; status == 0 && pauses <= true; pauses++)
        status = profile_store_replay_spans(trace_file_store(run->trace), pauses, write_span,
                                            &(event_writer){state, run, pauses}, error);
    if (status == 0)
        status = profile_store_replay_readings(trace_file_store(run->trace), write_reading,
                                               &(event_writer){state, .run = run}, error);
    write_losses(state, run);
    return status;
}
