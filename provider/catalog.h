/* What one session's reader knows of the code, and telling it more. All under the lock. */
#ifndef PROVIDER_CATALOG_H
#define PROVIDER_CATALOG_H

#include "provider/state.h"

/* The low bits of a slot's marks say what its counter counts for the session, as a bp_counts. The
 * others apply to a function, in its first slot. */
enum {
    BP_MARK_COUNTS = 3,
    BP_MARK_EXAMINED = 4,
    BP_MARK_DESCRIBED = 8,
    BP_MARK_NAMED = 16,
    BP_MARK_APPROXIMATE = 32,
    BP_MARK_ARM = 64,        /* on the counter of a branch's arm, beside its bp_counts */
    BP_MARK_HAS_PLACE = 128, /* a snapshot will refer to it */
};

/* The lowest bit of a session's entry for a thread. */
enum { BP_THREAD_DESCRIBED = 1 };

/* Above this backlog, samples are dropped. */
#define BP_MAX_BACKLOG_BYTES (1U << 20)

/* A session's view of one page. */
typedef struct {
    uint64_t first_counter; /* the number of slot 0 on the wire */
    uint64_t revision;      /* of the page, when its functions were last examined */
    size_t next_function;   /* where a walk over them goes on */
    uint64_t *reported;     /* the values up to which it has counted; NULL if it counts nothing */
    uint64_t *baseline;     /* only if it reports totals */
    uint8_t *marks;
    bool has_unexamined; /* functions that are left to the parent's session until they count */
} bp_shadow;

/* Creates it if need be. NULL if memory ran out, which cuts the session. */
bp_shadow *bp_catalog_shadow(bp_session *session, const bp_page *page);

/* Sends the function's record, unless that was done or the session takes no records. */
void bp_catalog_describe(bp_session *session, bp_shadow *shadow, const bp_function *function);

/* Sends all that a reader needs before a stack with this function in it. */
void bp_catalog_introduce(bp_session *session, const bp_function *function);

/* Tells the reader of a thread, once, and gives the session's entry for it or NULL. */
uint64_t *bp_catalog_introduce_thread(bp_session *session, const bp_track *track);

/* Names the functions that the reader does not know, and gives the stack's id. */
uint32_t bp_catalog_write_stack(bp_session *session, const bp_stack_frame *frames, size_t count);

/* Names the function again, as the rundown does, if it was ever named. */
void bp_catalog_run_down(bp_session *session, const bp_shadow *shadow, const bp_function *function);

/* Records wait in the session, so that many share one event. */
void bp_catalog_add_record(bp_session *session, const Bp__Record *record);
void bp_catalog_flush_records(bp_session *session);

/* Flushes one event's worth, and gives whether that was the last. Records that are added meanwhile
 * join the same one, and apply with it. */
bool bp_catalog_write_records_piece(bp_session *session);

/* The first two also tell each reader that had its description that it is gone. */
void bp_catalog_forget_function(const bp_function *function);
void bp_catalog_forget_module(const bp_module *module);
void bp_catalog_forget_page(bp_provider *provider, const bp_page *page);
void bp_catalog_fini(bp_session *session);

/* The bytes that wait for the session's reader. */
static inline size_t bp_session_backlog(const bp_session *session)
{
    return session->writer.output.size +
           (session->outlet.stream ? bp_stream_queued_bytes(session->outlet.stream) : 0);
}

/* Makes the pump end the session, marked as cut. */
static inline void bp_session_lack_memory(bp_session *session)
{
    session->cut_reason = "the profiled process ran out of memory";
}

#endif
