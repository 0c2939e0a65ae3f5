#include "provider/observation_writer.h"

#include "base/hash.h"
#include "provider/catalog.h"
#include "provider/gaps.h"
#include "provider/heap_snapshot.h"

enum { WORK_PER_EVENT = 200, MAX_REMEMBERED_TASKS = 16384 };

bool bp_observation_is_for(const bp_session *session, bp_memory_event event, const bp_span *span)
{
    const bp_request *request = &session->request;
    if (event == BP_EVENT_NOT_MEMORY) /* a value may have begun earlier */
        return request->records && !bp_request_only_covers(request) &&
               bp_session_has_begun(session) && span->end_ns >= session->start_ns &&
               span->start_ns <= session->stop_ns;
    bool is_asked_for = event == BP_EVENT_ALLOCATION    ? request->allocations
                        : event == BP_EVENT_PAUSE_BEGIN ? request->pauses
                                                        : false;
    return is_asked_for && bp_session_has_begun(session) && span->start_ns >= session->start_ns &&
           span->end_ns <= session->stop_ns;
}

void bp_observation_lose(bp_session *session)
{
    session->samples.losses.amounts++;
    session->samples.unreported_losses++;
}

/* A reader that falls behind gets no more allocations, so these need never be dropped. */
static void write_freeing(bp_session *session, uint64_t address, uint64_t time_ns)
{
    if (!bp_map_find(&session->observed.live_blocks, address))
        return;
    bp_map_remove(&session->observed.live_blocks, address);
    bp_buffer_put_u64(bp_writer_begin_payload(&session->writer), address);
    bp_writer_put_payload(&session->writer, bp_memory_event_type(BP_EVENT_FREED),
                          session->writer.own_thread, time_ns);
}

/* Readers that run for long can then forget them too. */
static void forget_tasks(bp_session *session)
{
    Bp__Record record = BP__RECORD__INIT;
    bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(&session->observed.task_names, &position));) {
        record.n_gone_tasks = 1;
        record.gone_tasks = &entry->key;
        bp_catalog_add_record(session, &record);
    }
    bp_catalog_flush_records(session);
    bp_map_clear(&session->observed.task_names);
}

/* A task is named again if its name has changed, or was forgotten. */
static void name_task(bp_session *session, uint64_t id, const char *name)
{
    uint64_t hash = bp_hash_bytes(name, strlen(name)) | 1;
    if (session->observed.task_names.count >= MAX_REMEMBERED_TASKS)
        forget_tasks(session);
    uint64_t *sent = bp_map_insert(&session->observed.task_names, id);
    if (sent && *sent == hash)
        return;
    if (sent)
        *sent = hash;
    Bp__Task task = BP__TASK__INIT;
    task.id = id;
    task.name = (char *)name;
    Bp__Record record = BP__RECORD__INIT;
    record.n_tasks = 1;
    record.tasks = (Bp__Task *[]){&task};
    bp_catalog_add_record(session, &record);
    bp_catalog_flush_records(session);
}

static uint32_t write_stack(bp_session *session, const bp_observation_head *head)
{
    return bp_catalog_write_stack(session, (const bp_stack_frame *)(head + 1), head->frame_count);
}

/* Of a wait that has its start, the part in which the session was open and the process not stopped.
 */
static uint64_t watched_part(const bp_session *session, const bp_span *span, uint64_t wait_ns)
{
    if (wait_ns > span->end_ns - span->start_ns)
        return wait_ns;
    bp_stretch rest = {bp_later(span->start_ns, session->start_ns),
                       bp_earlier(span->start_ns + wait_ns, session->stop_ns)};
    uint64_t watched_ns = 0;
    for (bp_stretch piece; bp_gaps_next_piece(session->provider, &rest, &piece);)
        watched_ns += piece.end_ns - piece.start_ns;
    return watched_ns;
}

static void write_value(bp_session *session, const bp_span *span, const bp_observation_head *head,
                        bp_cursor payload)
{
    bp_writer_amount amount = {.measure = (Bp__Measure)head->subject,
                               .value = bp_cursor_u64(&payload),
                               .samples = 1,
                               .thread = span->track ? span->track->options.thread_id : 0,
                               .task = span->coroutine,
                               .ticks = bp_later(span->start_ns, session->start_ns)};
    amount.type = (const char *)payload.next;
    const char *task_name = amount.type + strlen(amount.type) + 1;
    if (amount.task && *task_name)
        name_task(session, amount.task, task_name);
    if (amount.measure == BP__MEASURE__MEASURE_AWAIT)
        amount.value = watched_part(session, span, amount.value);
    if (amount.value == 0)
        return;
    amount.stack = write_stack(session, head);
    if (!session->cut_reason)
        bp_write_amount(&session->writer, &amount);
}

static void write_allocation(bp_session *session, const bp_span *span,
                             const bp_observation_head *head, uint64_t thread, bp_cursor payload)
{
    if (session->request.records && !bp_map_insert(&session->observed.live_blocks, head->subject))
        bp_session_lack_memory(session);
    uint32_t stack = write_stack(session, head);
    if (!session->cut_reason)
        bp_writer_put(&session->writer,
                      &(bp_writer_event){bp_memory_event_type(BP_EVENT_ALLOCATION), thread,
                                         span->end_ns, stack, payload.next, payload.left});
}

static void write_on_thread(bp_session *session, const bp_span *span,
                            const bp_observation_head *head, bp_cursor payload)
{
    if (span->track && !bp_catalog_introduce_thread(session, span->track))
        return;
    uint64_t thread = span->track ? span->track->options.thread_id : session->writer.own_thread;
    thread = span->track || !head->thread_id ? thread : head->thread_id;
    if (head->event == BP_EVENT_PAUSE_BEGIN)
        bp_write_pause(&session->writer, thread, span->start_ns, span->end_ns);
    else if (head->event == BP_EVENT_ALLOCATION)
        write_allocation(session, span, head, thread, payload);
    else
        write_value(session, span, head, payload);
    if (thread == head->thread_id && !bp_map_find(&session->samples.threads, thread))
        bp_writer_forget_thread(&session->writer, thread); /* nobody would say when it ends */
}

void bp_observation_write(bp_session *session, const bp_span *span, const void *data)
{
    const bp_observation_head *head = data;
    bp_cursor payload = bp_cursor_over(head, span->data_size);
    bp_cursor_take(&payload, sizeof *head + head->frame_count * sizeof(bp_stack_frame));
    session->provider->work_left -= WORK_PER_EVENT;
    if (head->event == BP_EVENT_FREED)
        write_freeing(session, head->subject, span->end_ns);
    else if (head->event == BP_EVENT_HEAP_NODES && head->subject == session->id)
        bp_heap_snapshot_write(session, payload);
    else if (!bp_observation_is_for(session, head->event, span))
        return;
    else if (bp_session_backlog(session) > BP_MAX_BACKLOG_BYTES + session->scan.burst_bytes)
        bp_observation_lose(session);
    else
        write_on_thread(session, span, head, payload);
}
