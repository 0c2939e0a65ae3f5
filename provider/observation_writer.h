/* Turns queued observations into each session's events. All under the lock. */
#ifndef PROVIDER_OBSERVATION_WRITER_H
#define PROVIDER_OBSERVATION_WRITER_H

#include "provider/state.h"
#include "schema/memory_events.h"

/* The data of a span: this, the frames, and then the payload. */
typedef struct {
    uint64_t subject;
    uint64_t thread_id;
    uint32_t event;
    uint32_t frame_count;
} bp_observation_head;

/* Whether the session takes this value, allocation or pause. */
bool bp_observation_is_for(const bp_session *session, bp_memory_event event, const bp_span *span);

void bp_observation_lose(bp_session *session);
void bp_observation_write(bp_session *session, const bp_span *span, const void *data);

#endif
