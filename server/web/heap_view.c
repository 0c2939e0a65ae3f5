/* A recording's heap snapshot: its types, and the paths from a root to the chosen one. */
#include "server/heap/views.h"
#include "server/web/routes.h"

#define MOST_PATHS 10

static int write_heap(const web_job *job, FILE *answer, bp_error *error)
{
    const web_heap *heap;
    heap_paths paths = {0};
    int status = web_reading_heap(job->reading, &heap, error);
    if (status < 0)
        return status;
    json_writer json = {.stream = answer};
    json_begin_object(&json, NULL);
    heap_census_put_json(&json, &heap->census);
    if (job->question.type &&
        heap_paths_find(&paths, heap->graph, job->question.type, MOST_PATHS, NULL) == 0)
        heap_paths_put_json(&json, &paths);
    json_end_object(&json);
    heap_paths_fini(&paths);
    return 0;
}

void web_get_heap(web_call *call, web_recording *recording)
{
    web_job_ask(web_job_create(call, recording, write_heap));
}
