#include "provider/heap_snapshot.h"

#include "base/text.h"
#include "provider/catalog.h"
#include "provider/demand.h"
#include "schema/memory_events.h"

/* What dotnet-gcdump waits for. */
enum { COLLECTION_NUMBER = 1, OLDEST_GENERATION = 2, REASON_INDUCED = 1 };

enum { BYTES_PER_WORK = 4 };

static void write_event(bp_session *session, bp_memory_event event)
{
    bp_writer_put_payload(&session->writer, bp_memory_event_type(event), session->writer.own_thread,
                          bp_now_ns(session->provider));
}

static void write_note(bp_session *session, const char *reason)
{
    bp_utf16_put(bp_writer_begin_payload(&session->writer), reason);
    write_event(session, BP_EVENT_HEAP_NOTE);
}

static bp_buffer *begin_collection_event(bp_session *session)
{
    bp_buffer *payload = bp_writer_begin_payload(&session->writer);
    bp_buffer_put_u32(payload, COLLECTION_NUMBER);
    bp_buffer_put_u32(payload, OLDEST_GENERATION);
    return payload;
}

size_t bp_heap_count_walkers(const bp_provider *provider)
{
    size_t count = 0;
    for (const bp_vm *vm = NULL; (vm = bp_next_vm(provider, vm));)
        count += vm->memory.walk_heap != NULL;
    return count;
}

const bp_session *bp_heap_snapshot_owed_by(const bp_vm *vm)
{
    const bp_session *first = NULL;
    for (const bp_session *session = NULL; (session = bp_next_session(vm->provider, session));)
        if (session->observed.heap.question > vm->walked_question &&
            (!first || session->observed.heap.question < first->observed.heap.question))
            first = session;
    return vm->memory.walk_heap ? first : NULL;
}

void bp_heap_snapshot_open(bp_session *session)
{
    if (!session->request.heap_limit_bytes || session->observed.heap.is_taken)
        return;
    session->observed.heap =
        (bp_heap_progress){.question = bp_demand_ask(session->provider, BP_WANT_HEAP_WALK),
                           .last_span = UINT64_MAX,
                           .is_taken = true};
}

/* A VM may open the snapshot, but only the pump writes. */
static void announce(bp_session *session)
{
    if (!session->observed.heap.question || session->observed.heap.is_announced)
        return;
    session->observed.heap.is_announced = true;
    bp_buffer *payload = begin_collection_event(session);
    bp_buffer_put_u32(payload, REASON_INDUCED);
    bp_buffer_put_zeros(payload, 4 + 2 + 8); /* a blocking one, the instance, a client's number */
    write_event(session, BP_EVENT_GC_START);
}

void bp_heap_snapshot_write(bp_session *session, bp_cursor piece)
{
    bp_heap_progress *heap = &session->observed.heap;
    announce(session);
    heap->is_full |= bp_session_backlog(session) > session->request.heap_limit_bytes;
    session->provider->work_left -= (int64_t)piece.left / BYTES_PER_WORK;
    while (heap->question && !heap->is_full && piece.left > 0) {
        bp_memory_event event = bp_cursor_u32(&piece);
        bp_cursor body = bp_cursor_slice(&piece, bp_cursor_u32(&piece));
        bp_buffer *payload = bp_writer_begin_payload(&session->writer);
        bp_buffer_put(payload, body.next, body.left);
        if (event >= BP_EVENT_HEAP_NODES && event <= BP_EVENT_HEAP_DEPENDENTS)
            bp_buffer_patch_u32(payload, 0, heap->next_index[event - BP_EVENT_HEAP_NODES]++);
        write_event(session, event);
    }
}

static const char *what_is_missing(const bp_session *session)
{
    const bp_heap_progress *heap = &session->observed.heap;
    size_t walkers = bp_heap_count_walkers(session->provider);
    if (heap->is_full || heap->is_cut)
        return "the heap did not fit into the session's buffer, or into the process's memory";
    if (heap->walks == 0 && !session->provider->has_had_heap)
        return "this interpreter cannot list its heap; 'blockpipe collect --memory' shows whose "
               "allocations stay alive";
    if (heap->walks == 0 && walkers == 0)
        return "the program ended without listing its heap";
    if (heap->walks == 0)
        return "the interpreter did not get to list its heap: it is blocked, or runs no code";
    if (heap->walks < walkers)
        return "some interpreters of the process were blocked or idle, and are left out";
    return NULL;
}

void bp_heap_snapshot_close(bp_session *session)
{
    if (!session->observed.heap.question)
        return;
    announce(session);
    if (what_is_missing(session))
        write_note(session, what_is_missing(session));
    bp_buffer_put_u16(begin_collection_event(session), 0);
    write_event(session, BP_EVENT_GC_END);
    session->observed.heap.question = 0;
    session->flush_at_ns = 0;
}

/* The first VM may take any time. The others are waited for as when a session starts. */
uint64_t bp_heap_snapshot_step(bp_session *session, uint64_t now_ns)
{
    bp_provider *provider = session->provider;
    bp_heap_progress *heap = &session->observed.heap;
    announce(session);
    if (!heap->question || (heap->walks == 0 && bp_heap_count_walkers(provider) > 0))
        return BP_NEVER;
    uint64_t deadline_ns = bp_demand_deadline(provider, heap->question);
    if (deadline_ns > now_ns) {
        heap->last_span = UINT64_MAX;
        return deadline_ns;
    }
    heap->last_span = bp_earlier(heap->last_span, provider->queue.added_count);
    if (provider->queue.removed_count >= heap->last_span)
        bp_heap_snapshot_close(session);
    return now_ns;
}
