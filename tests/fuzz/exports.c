/* Takes a trace through every exporter and comparison, and through a merge and back. */
#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/compare/diff_output.h"
#include "server/compare/merge.h"
#include "server/compare/validation_output.h"
#include "server/export/formats.h"
#include "server/export/writers.h"

/* No path that the input names is read. */
static const source_paths NO_SOURCES = {.root = "/dev/null", .confined = true};

static FILE *create_memory_file(void)
{
    return fdopen(memfd_create("trace", MFD_CLOEXEC), "w");
}

/* Closes the stream. NULL if it holds no trace. */
static trace_file *read_back(FILE *stream)
{
    fflush(stream);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(stream));
    trace_file *trace = NULL;
    trace_file_open(path, &(trace_file_options){.replay = true}, &trace, NULL);
    fclose(stream);
    return trace;
}

static void export_all(trace_file *trace, FILE *sink)
{
    const export_request request = {
        .profile = trace_file_profile(trace), .trace = trace, .sources = NO_SOURCES};
    for (const export_format *format = export_formats; format->name; format++)
        if (format->need != EXPORT_NEEDS_TOKENS)
            export_write(format, &request, sink, NULL);
}

static void compare(const profile *base, const profile *newer, FILE *sink)
{
    pairing pairs;
    pairing_init(&pairs, base, newer, &NO_SOURCES);
    export_differential_flamegraph(&pairs, sink);

    diff changes;
    gate_breaches breaches = {0};
    diff_init(&changes, &pairs, 90);
    gate_check(&changes, (double[GATE_KIND_COUNT]){0}, &breaches, NULL);
    diff_write_text(sink, &changes, &breaches, (const char *[]){"base", "new"}, 10);
    diff_write_json(sink, &changes, &breaches);
    bp_array_fini(&breaches);
    diff_fini(&changes);

    validation checked;
    validation_init(&checked, &pairs);
    validation_write_text(sink, &checked, 10);
    validation_write_json(sink, &checked);
    validation_write_csv(sink, &checked);
    validation_fini(&checked);
    pairing_fini(&pairs);
}

static void merge_and_compare(trace_file *trace, FILE *sink)
{
    const merge_input inputs[] = {{"one", trace, 1}, {"other", trace, 2}};
    FILE *stream = create_memory_file();
    int result = merge_traces(&(merge_request){.inputs = inputs, .input_count = 2}, stream, NULL);
    trace_file *merged = read_back(stream);
    if (result == 0) {
        assert(merged);
        const profile *run = trace_file_profile(trace);
        const profile *sum = trace_file_profile(merged);
        assert(!sum->complete || sum->time.samples == 3 * run->time.samples);
        compare(run, sum, sink);
    }
    trace_file_close(merged);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    FILE *input = create_memory_file();
    fwrite(bytes, 1, size, input);
    trace_file *trace = read_back(input);
    if (!trace)
        return 0;
    FILE *sink = fopen("/dev/null", "we");
    export_all(trace, sink);
    merge_and_compare(trace, sink);
    fclose(sink);
    trace_file_close(trace);
    return 0;
}
