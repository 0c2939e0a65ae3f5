/* One HTML file that holds the flame graph's data, code and style. */
#include <assert.h>

#include "server/export/flame_tree.h"
#include "server/export/writers.h"
#include "server/support/units.h"

extern const char flamegraph_html[];

/* Copies the template up to a marker, and gives what follows the marker. */
static const char *copy_until(FILE *stream, const char *rest, const char *marker)
{
    const char *found = strstr(rest, marker);
    assert(found);
    fwrite(rest, 1, (size_t)(found - rest), stream);
    return found + strlen(marker);
}

static void describe(json_writer *json, const profile *source, const char *role)
{
    bp_buffer text = {0};
    bp_buffer_put_text(&text, role);
    if (source->runtime && source->runtime[0])
        bp_buffer_printf(&text, "%s · ", source->runtime);
    const profile_sum *sum = &source->measures[source->measure].sum;
    bp_buffer_printf(&text, "%s samples · ", units_count(sum->samples).text);
    if (source->measure == MEASURE_TIME)
        bp_buffer_printf(&text, "%s of %s time", units_duration(sum->ns).text,
                         source->cpu_clock ? "CPU" : "wall");
    else
        bp_buffer_printf(&text, "%s: %s", measure_table[source->measure].title,
                         measure_text(source->measure, sum->value).text);
    size_t threads = profile_listed_thread_count(source);
    if (threads > 1)
        bp_buffer_printf(&text, " on %zu threads", threads);
    if (source->idle.ns > 0)
        bp_buffer_printf(&text, " · %s of it idle, and folded away until you choose All time",
                         units_duration(source->idle.ns).text);
    json_begin_object(json, NULL);
    json_put_text(json, "text", bp_buffer_text(&text));
    char *caveats = export_caveats(source);
    json_put_text(json, "caveats", caveats);
    bp_free(NULL, caveats);
    json_end_object(json);
    bp_buffer_fini(&text);
}

static void write_data(FILE *stream, const profile *source, const pairing *changes)
{
    json_writer json = {.stream = stream};
    json_begin_object(&json, NULL);
    json_put_text(&json, "title", export_title(source));
    json_begin_array(&json, "facts");
    if (changes)
        describe(&json, changes->profiles[SIDE_BASE], "Base: ");
    describe(&json, source, changes ? "New: " : "");
    json_end_array(&json);
    flame_tree_write(&json, "tree", source,
                     &(flame_tree_options){changes, .most_nodes = FLAME_TREE_MOST_NODES});
    json_end_object(&json);
}

static void write_page(FILE *stream, const profile *source, const pairing *changes)
{
    const char *rest = copy_until(stream, flamegraph_html, "/* flamegraph.css */");
    fputs(flamegraph_css, stream);
    rest = copy_until(stream, rest, "/* data */");
    write_data(stream, source, changes);
    rest = copy_until(stream, rest, "/* flamegraph.js */");
    fputs(flamegraph_js, stream);
    fputs(rest, stream);
}

int export_flamegraph(const export_request *request, FILE *stream, bp_error *error)
{
    (void)error;
    write_page(stream, request->profile, NULL);
    return 0;
}

void export_differential_flamegraph(const pairing *changes, FILE *stream)
{
    write_page(stream, changes->profiles[SIDE_NEW], changes);
}
