/* Where the time went in each stretch of a trace, by the innermost function. */
#ifndef SERVER_WEB_TIMELINE_H
#define SERVER_WEB_TIMELINE_H

#include "server/profile/trace_file.h"
#include "server/support/json.h"

#define WEB_TIMELINE_MOST_BUCKETS 300
#define WEB_TIMELINE_FUNCTIONS 6

/* Writes the member "timeline". The trace must be open for replay. */
int web_put_timeline(json_writer *json, trace_file *trace, bp_error *error);

#endif
