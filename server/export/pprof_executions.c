/* pprof's profile of executions: a sample of one frame for each block that ran, whose address is
 * the block's offset. Where only calls were counted, there is one for each function. */
#include "server/export/pprof_writer.h"
#include "server/export/writers.h"
#include "server/profile/versions.h"

static void put_count(pprof_writer *writer, const export_label *label, uint32_t offset,
                      uint32_t line, uint64_t count)
{
    if (count == 0)
        return;
    uint64_t location = pprof_writer_location(writer, label, offset, line);
    pprof_writer_put(writer,
                     &(pprof_sample){.locations = &location, .depth = 1, .values = {count}});
}

static void put_function(pprof_writer *writer, const profile_function *function, export_label label,
                         version_place place)
{
    label.line = versions_line(place, label.line);
    if (function->counts != PROFILE_COUNTS_BLOCKS || function->blocks.count == 0) {
        put_count(writer, &label, PROFILE_NONE, label.line, profile_function_executions(function));
        return;
    }
    for (size_t index = 0; index < function->blocks.count; index++) {
        const profile_block *block = &function->blocks.items[index];
        put_count(writer, &label, block->offset, versions_line(place, block->line), block->count);
    }
}

int export_pprof_executions(const export_request *request, FILE *stream, bp_error *error)
{
    (void)error;
    const profile *source = request->profile;
    const pprof_value_type type = {"executions", "count"};
    profile counted = *source; /* for the heading's time */
    if (source->has_range) {
        counted.start_unix_ns += source->counts_from_ns - source->skipped_ns;
        counted.duration_ns = source->counts_until_ns - source->counts_from_ns;
    }
    pprof_writer *writer = pprof_writer_create(stream, &counted, &type, 1, type, 1);
    pprof_writer_put_counts_extent(writer, source);
    module_version *versions = versions_find(source, &request->sources);
    export_labels labels;
    export_labels_init(&labels, source);
    size_t replaced = 0;
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        if (profile_function_executions(function) == 0)
            continue;
        version_place place = versions_place(versions, function);
        if (place.module == PROFILE_NONE)
            replaced++;
        else
            put_function(writer, function, labels.list.items[labels.of_function[index]], place);
    }
    if (replaced > 0)
        message_send(request->on_warning,
                     "functions left out because the present code differs: %zu", replaced);
    export_labels_fini(&labels);
    versions_free(versions, source);
    pprof_writer_finish(writer);
    return 0;
}
