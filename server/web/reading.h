/* What has been read of a recording, kept between requests so that each reads only what is new.
 * It has a descriptor of its own, so the recording may go while a worker uses it. */
#ifndef SERVER_WEB_READING_H
#define SERVER_WEB_READING_H

#include "server/heap/census.h"
#include "server/profile/trace_file.h"
#include "server/web/function_sums.h"
#include "server/web/timeline.h"

typedef struct web_reading web_reading;

/* These three are for the loop's thread. `title` names the trace in messages. */
int web_reading_create(int descriptor, const char *title, web_reading **reading, bp_error *error);
web_reading *web_reading_retain(web_reading *reading);
void web_reading_release(web_reading *reading); /* accepts NULL */

/* The rest is for one thread at a time, between these two. */
void web_reading_lock(web_reading *reading);
void web_reading_unlock(web_reading *reading);

typedef struct {
    profile_watch *query;
    web_function_sums chosen;
} web_watch;

/* Gives a watch that is up to date, with its profile as web_narrow_profile() leaves it. It is
 * borrowed until the next call. A file that was written anew is read from its start. */
int web_reading_watch(web_reading *reading, const profile_selection *selection, web_watch **watch,
                      bp_error *error);

/* Gives such a profile with its stacks and every function, which the caller owns. */
int web_reading_copy(web_reading *reading, const profile_selection *selection, profile **copy,
                     bp_error *error);

/* Reads the file again, for replay and with all that a view has forgotten. The caller closes it. */
int web_reading_open(web_reading *reading, const profile_selection *selection, trace_file **trace,
                     bp_error *error);

typedef int web_whole_writer(json_writer *json, web_reading *reading, const web_question *question,
                             bp_error *error);

/* Writes the first members of an object, which depend on neither the range nor the measure: by
 * `write`, or as that last wrote them if nothing else has changed. */
int web_reading_put_whole(web_reading *reading, json_writer *json, const web_question *question,
                          web_whole_writer *write, bp_error *error);

typedef struct {
    heap_graph *graph;
    heap_census census;
} web_heap;

/* The file may be a .gcdump too. The heap is borrowed until the next call. */
int web_reading_heap(web_reading *reading, const web_heap **heap, bp_error *error);

web_timeline *web_reading_timeline(web_reading *reading);

#endif
