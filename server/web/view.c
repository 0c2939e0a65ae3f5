/* All that the page shows of a recording, from one moment. page/api.js describes the JSON. */
#include <errno.h>
#include <stdlib.h>

#include "server/export/flame_tree.h"
#include "server/web/function_table.h"
#include "server/web/notices.h"
#include "server/web/routes.h"
#include "server/web/tracks.h"

#define MOST_FLAME_NODES 10000
#define LEAST_BOX_PIXELS 0.5 /* that flamegraph.js draws */

static void put_measures(json_writer *json, const profile *source)
{
    json_begin_array(json, "measures");
    for (measure_id measure = 0; measure < MEASURE_COUNT; measure++) {
        if (!source->measures[measure].recorded)
            continue;
        json_begin_object(json, NULL);
        json_put_text(json, "name", measure_table[measure].name);
        json_put_text(json, "title", measure_table[measure].title);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_formats(json_writer *json, const profile *source)
{
    json_begin_array(json, "formats");
    for (const export_format *format = export_formats; format->name; format++) {
        if (format->write_heap ? !source->has_heap : !export_format_suits(format, source))
            continue;
        json_begin_object(json, NULL);
        json_put_text(json, "name", format->name);
        json_put_text(json, "summary", format->summary);
        json_put_text(json, "suffix", format->suffixes[0]);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_facts(json_writer *json, const profile *whole)
{
    json_put_text(json, "runtime", whole->runtime);
    json_put_text(json, "cut_reason", whole->complete ? NULL : whole->cut_reason);
    json_put_count(json, "pid", whole->pid);
    json_put_bool(json, "cpu_clock", whole->cpu_clock);
    json_put_bool(json, "has_heap", whole->has_heap);
    json_put_count(json, "idle_ns", whole->idle.ns);
    json_put_count(json, "waiting_ns", whole->time.waiting_ns);
    put_measures(json, whole);
    put_formats(json, whole);
}

/* The menus list everybody, and the timeline shows the chosen ones' whole time. */
static int put_whole(json_writer *json, web_reading *reading, const web_question *question,
                     bp_error *error)
{
    profile_selection chosen = web_whole_selection(question);
    web_watch *watch;
    int status =
        web_reading_watch(reading, &(profile_selection){.folds_idle = true}, &watch, error);
    if (status != 0)
        return status;
    put_facts(json, profile_watch_profile(watch->query));
    web_put_workers(json, watch->query);
    if ((status = web_reading_watch(reading, &chosen, &watch, error)) != 0)
        return status;
    json_begin_object(json, "timeline");
    status = web_put_timeline(json, web_reading_timeline(reading), watch->query, question, error);
    web_put_tracks(json, profile_watch_profile(watch->query));
    json_end_object(json);
    return status;
}

/* `changes` may be NULL. */
static void put_figures(json_writer *json, const web_job *job, const profile *source,
                        const pairing *changes)
{
    json_put_text(json, "measure", measure_table[source->measure].name);
    json_put_text(json, "unit", measure_unit_name(source->measure));
    json_put_count(json, "duration_ns", source->duration_ns);
    json_put_measured(json, "samples", source->measures[source->measure].recorded,
                      source->whole.samples);
    json_put_count(json, "whole", source->whole.value);
    if (job->base)
        json_put_count(json, "base_whole", job->base->whole.value);
    web_put_function_table(json, source, changes);
    web_put_notices(json, source, job->base);
}

static void put_flame(json_writer *json, const web_question *question, const profile *source,
                      flame_tree_options options)
{
    options.most_nodes = MOST_FLAME_NODES;
    options.inverted = question->inverted != 0;
    options.least_width = question->pixels ? LEAST_BOX_PIXELS / (double)question->pixels : 0;
    flame_tree_write(json, "flame", source, &options);
}

typedef struct {
    json_writer json;
    const web_job *job;
    web_watch *watch;
} table_work;

static void put_tables(void *user)
{
    table_work *work = user;
    if (work->job->question.name)
        web_put_detail(&work->json, "detail", work->job, work->watch);
    put_figures(&work->json, work->job, profile_watch_profile(work->watch->query), NULL);
}

/* The flame graph and the chosen function each go through every stack, and neither changes what the
 * other reads. So the tables are written apart, by a thread of their own if one can be had. */
static int put_watched(json_writer *json, const web_job *job, web_watch *watch, bp_error *error)
{
    char *text = NULL;
    size_t size = 0;
    table_work tables = {{open_memstream(&text, &size), .needs_comma = true}, job, watch};
    if (!tables.json.stream)
        return bp_fail(error, -ENOMEM, "out of memory");
    uv_thread_t thread;
    bool has_thread = uv_thread_create(&thread, put_tables, &tables) == 0;
    put_flame(json, &job->question, profile_watch_profile(watch->query),
              (flame_tree_options){.watch = watch->query});
    if (has_thread)
        uv_thread_join(&thread);
    else
        put_tables(&tables);
    int status = fclose(tables.json.stream) == 0 ? 0 : bp_fail(error, -ENOMEM, "out of memory");
    if (status == 0)
        fwrite(text, 1, size, json->stream);
    free(text);
    return status;
}

static int put_compared(json_writer *json, const web_job *job, bp_error *error)
{
    profile *source = NULL;
    int status = web_reading_copy(job->reading, &job->question.selection, &source, error);
    if (status != 0)
        return status;
    pairing pairs;
    pairing_init(&pairs, job->base, source, &job->sources);
    put_figures(json, job, source, &pairs);
    put_flame(json, &job->question, source, (flame_tree_options){.changes = &pairs});
    pairing_fini(&pairs);
    profile_destroy(source);
    return 0;
}

static int write_view(const web_job *job, FILE *answer, bp_error *error)
{
    const web_question *question = &job->question;
    json_writer json = {.stream = answer};
    web_watch *watch = NULL;
    json_begin_object(&json, NULL);
    int status = web_reading_put_whole(job->reading, &json, question, put_whole, error);
    if (status == 0 && (!job->base || question->name))
        status = web_reading_watch(job->reading, &question->selection, &watch, error);
    if (status == 0 && job->base && question->name)
        web_put_detail(&json, "detail", job, watch);
    if (status == 0)
        status =
            job->base ? put_compared(&json, job, error) : put_watched(&json, job, watch, error);
    json_end_object(&json);
    return status;
}

void web_get_view(web_call *call, web_recording *recording)
{
    web_job_ask(web_job_create(call, recording, write_view));
}
