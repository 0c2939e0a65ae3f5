/* Reads the input as a heap snapshot of either kind, and hands it to every view and export. */
#include <stdlib.h>

#include "server/export/writers.h"
#include "server/heap/heap_file.h"
#include "server/heap/views.h"

static void write_everything(const heap_graph *graph, FILE *sink)
{
    heap_census census;
    heap_paths paths;
    heap_census_init(&census, graph);
    heap_census_put_json(&(json_writer){.stream = sink}, &census);
    heap_print_types(sink, &census, 5);
    if (heap_paths_find(&paths, graph, "", 3, NULL) == 0)
        heap_print_paths(sink, &paths);
    heap_paths_fini(&paths);
    heap_census_fini(&census);
    export_heapsnapshot(graph, sink, NULL);
    export_gcdump(graph, sink, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    FILE *input = size > 0 ? fmemopen((void *)bytes, size, "r") : fopen("/dev/null", "re");
    FILE *sink = fopen("/dev/null", "we");
    if (!input || !sink)
        abort();
    heap_graph *graph = NULL;
    bp_error error;
    if (heap_read_stream(input, &graph, &error) == 0)
        write_everything(graph, sink);
    heap_graph_destroy(graph);
    fclose(input);
    fclose(sink);
    return 0;
}
