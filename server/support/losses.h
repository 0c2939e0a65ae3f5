/* What a trace lacks, kind by kind, and the words for it. */
#ifndef SERVER_SUPPORT_LOSSES_H
#define SERVER_SUPPORT_LOSSES_H

#include <stdbool.h>

#include "base/buffer.h"
#include "schema/records.pb-c.h"

/* What a provider has said. The first three are among the trace's lost events. */
typedef struct {
    uint64_t torn_samples;
    uint64_t frame_marks;
    uint64_t amounts;
    uint64_t stopped_ns;
    uint64_t missed_start_ns;
    uint64_t missed_children;
} trace_losses;

void losses_add_record(trace_losses *losses, const Bp__Record *record);

/* For writing them again. The missed start belongs in the session's record. */
Bp__Losses losses_as_message(const trace_losses *losses);

/* With what did arrive, since each loss is measured against its own kind. */
typedef struct {
    trace_losses told;
    uint64_t lost_events;
    bool is_dotnet;      /* its runtime does not say what it lost */
    uint64_t lost_names; /* those of its lost events that were the end of its list of names */
    uint64_t events;
    uint64_t samples;
    uint64_t frame_marks;
} loss_facts;

/* Of a provider: those that found no room, and the torn ones. */
uint64_t losses_of_samples(const loss_facts *facts);

typedef struct {
    const char *label;  /* "Lost" */
    char what[128];     /* "12 samples of 400 (3.0%)" */
    const char *advice; /* the cause, and what helps */
    bool is_of_events;  /* otherwise `what` is a whole clause */
} loss_note;

typedef struct {
    loss_note items[7];
    size_t count;
} loss_notes;

loss_notes losses_describe(const loss_facts *facts);

#endif
