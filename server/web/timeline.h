/* Where the time went in each stretch of a trace, by the innermost function. */
#ifndef SERVER_WEB_TIMELINE_H
#define SERVER_WEB_TIMELINE_H

#include "server/profile/function_key.h"
#include "server/profile/watch.h"
#include "server/web/question.h"

#define WEB_TIMELINE_MOST_BUCKETS 300
#define WEB_TIMELINE_FUNCTIONS 6
/* More are followed than shown, so that those close behind can overtake. */
#define WEB_TIMELINE_FOLLOWED 24

typedef struct {
    uint64_t total_ns;
    uint64_t ns[WEB_TIMELINE_MOST_BUCKETS];
} web_series;

/* The sums so far, to which a growing trace only adds. A zeroed one is empty. */
typedef struct {
    bp_buffer selection; /* what they are of */
    replay_position position;
    uint64_t bucket_ns;
    function_keys keys; /* numbers the followed functions */
    web_series followed[WEB_TIMELINE_FOLLOWED];
    web_series all;
} web_timeline;

void web_timeline_reset(web_timeline *timeline);

/* Writes the timeline's members. `watch` is of the question's whole selection. */
int web_put_timeline(json_writer *json, web_timeline *timeline, const profile_watch *watch,
                     const web_question *question, bp_error *error);

#endif
