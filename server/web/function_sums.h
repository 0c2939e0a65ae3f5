/* What the stacks of a watch say of the chosen function: the figures of its file's lines, and of
 * its callers and callees. They are kept between refreshes, which add only what is new. */
#ifndef SERVER_WEB_FUNCTION_SUMS_H
#define SERVER_WEB_FUNCTION_SUMS_H

#include "server/profile/watch.h"
#include "server/report/line_totals.h"
#include "server/web/question.h"

enum { WEB_CALLERS, WEB_CALLEES };

typedef struct {
    uint64_t value;
    uint64_t latest_stack; /* however deep the recursion, a stack counts once */
} web_neighbour;

/* Zeroed, they are of nothing. */
typedef struct {
    bp_buffer function; /* a text that says which they are of */
    uint64_t update;    /* of the watch */
    uint64_t stack_count;
    report_lines lines;                    /* of its file, with their counts */
    BP_ARRAY(web_neighbour) neighbours[2]; /* by the watch's frame */
} web_function_sums;

void web_function_sums_fini(web_function_sums *sums);

/* Always give it the same watch. */
void web_function_sums_update(web_function_sums *sums, const profile_watch *watch,
                              const web_question *question);

#endif
