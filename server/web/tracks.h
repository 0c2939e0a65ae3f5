/* What the page shows of a recording's whole length, whichever range and measure are chosen: who
 * worked, the timeline, and what runs along it. */
#ifndef SERVER_WEB_TRACKS_H
#define SERVER_WEB_TRACKS_H

#include "server/profile/watch.h"
#include "server/support/json.h"

/* Writes "processes", "threads" and "tasks", each by falling work. */
void web_put_workers(json_writer *json, const profile_watch *watch);

/* Writes "frames", "pauses" and "gauges". */
void web_put_tracks(json_writer *json, const profile *whole);

#endif
