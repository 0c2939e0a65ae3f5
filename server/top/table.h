/* The figures that `top` shows, gathered from one interval's profile after another. */
#ifndef SERVER_TOP_TABLE_H
#define SERVER_TOP_TABLE_H

#include "server/profile/function_key.h"

typedef enum { TOP_LATEST, TOP_SINCE_START, TOP_SPANS } top_span;

typedef struct {
    profile_sum self;
    profile_sum total;
    uint64_t calls;
} top_figures;

typedef struct {
    char *name;
    char *place; /* file and line */
    char *module_name;
    char *path;
    bool counted;
    top_figures figures[TOP_SPANS];
} top_row;

typedef struct {
    profile_sum whole;
    profile_sum idle; /* what is folded away */
    uint64_t duration_ns;
    uint64_t counted_ns; /* the time in which the calls were made */
} top_totals;

/* A zeroed table is empty. */
typedef struct {
    BP_ARRAY(top_row) rows;
    top_totals totals[TOP_SPANS];
    measure_id measure; /* that the intervals show */
    uint64_t lost_events;
    function_keys keys;     /* numbers the rows */
    uint64_t counted_until; /* as last given */
    uint64_t uncounted_ns;  /* since then */
} top_table;

void top_table_fini(top_table *table);

/* Counts come in snapshots with a rhythm of their own, so `counted_until_ns` says up to when they
 * go. The latest calls stay as they are while the next snapshot is only just due. */
void top_table_add(top_table *table, const profile *interval, uint64_t duration_ns,
                   uint64_t counted_until_ns);

#endif
