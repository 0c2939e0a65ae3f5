/* Figures that a report works out for its text and its JSON alike. */
#ifndef SERVER_REPORT_BREAKDOWN_H
#define SERVER_REPORT_BREAKDOWN_H

#include "server/profile/profile.h"

typedef struct {
    const char *name; /* borrowed from the profile */
    uint64_t value;
} tag_total;

typedef BP_ARRAY(tag_total) tag_totals;

/* How much of a measure each tag has, largest first. The caller finishes the list. */
tag_totals breakdown_by_tag(const profile *source, measure_id measure);

typedef struct {
    uint64_t pid;
    const char *command; /* its latest, borrowed from the profile; or NULL */
    profile_sum time;
} process_total;

typedef BP_ARRAY(process_total) process_totals;

/* The time of each pid, the one that ran most first. The caller finishes the list. */
process_totals breakdown_by_process(const profile *source);

/* How much of a span its thread was paused for by the garbage collector. */
uint64_t breakdown_paused_ns(const profile *source, const profile_span *span);

/* What that costs. */
size_t breakdown_pauses_to_search(const profile *source, const profile_span *span);

#endif
