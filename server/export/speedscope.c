/* speedscope's own format: a "sampled" profile for each thread and named task, in time order. */
#include "server/export/labels.h"
#include "server/export/timelines.h"
#include "server/export/writers.h"
#include "server/support/format.h"
#include "server/support/json.h"

/* A label's number and a comma. Nearly all of a file is these, so they are printed once and then
 * copied whole, whatever their length. */
typedef struct {
    char text[15];
    uint8_t length;
} printed_number;

typedef struct {
    const profile *source;
    json_writer json;
    export_labels labels;
    timelines *timelines;
    printed_number *numbers;
    profile_sum *thread_sums;
    profile_indexes path;
    BP_ARRAY(char) line;
} speedscope_writer;

static void write_frames(speedscope_writer *writer)
{
    json_writer *json = &writer->json;
    json_begin_object(json, "shared");
    json_begin_array(json, "frames");
    for (uint32_t index = 0; index < writer->labels.list.count; index++) {
        const export_label *label = &writer->labels.list.items[index];
        json_begin_object(json, NULL);
        json_put_text(json, "name", label->text);
        if (label->path[0])
            json_put_text(json, "file", label->path);
        if (label->line > 0)
            json_put_count(json, "line", label->line);
        json_end_object(json);
        printed_number *number = &writer->numbers[index];
        number->length = (uint8_t)snprintf(number->text, sizeof number->text, "%u,", index);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_sample(void *user, uint32_t stack, uint64_t ns)
{
    (void)ns;
    speedscope_writer *writer = user;
    export_labels_of_stack(&writer->labels, &writer->source->stacks.items[stack], &writer->path);
    const uint32_t *labels = writer->path.items;
    size_t depth = writer->path.count;
    if (!bp_array_reserve(&writer->line, depth * sizeof(printed_number)))
        return;
    const printed_number *numbers = writer->numbers;
    char *end = writer->line.items;
    for (size_t level = 0; level < depth; level++) {
        const printed_number *number = &numbers[labels[level]];
        memcpy(end, number, sizeof *number);
        end += number->length;
    }
    json_begin_array(&writer->json, NULL);
    fwrite_unlocked(writer->line.items, 1, (size_t)(end - writer->line.items) - 1,
                    writer->json.stream);
    json_end_array(&writer->json);
}

static void write_weight(void *user, uint32_t stack, uint64_t ns)
{
    (void)stack;
    json_put_count(user, NULL, ns);
}

static void write_name(speedscope_writer *writer, uint32_t thread)
{
    const profile *source = writer->source;
    char *name = thread == PROFILE_NONE ? format_text("No samples")
                 : thread < source->threads.count
                     ? format_text("%s", source->threads.items[thread].name)
                     : format_text("Task %s", timelines_task_name(writer->timelines, thread));
    json_put_text(&writer->json, "name", name);
    bp_free(NULL, name);
}

/* `thread` numbers a timeline, or is PROFILE_NONE for the empty profile that a file without samples
 * still needs. */
static int write_profile(speedscope_writer *writer, uint32_t thread, bp_error *error)
{
    json_writer *json = &writer->json;
    bool empty = thread == PROFILE_NONE;

    json_begin_row(json);
    json_put_text(json, "type", "sampled");
    write_name(writer, thread);
    measure_id measure = writer->source->measure;
    json_put_text(json, "unit",
                  measure_table[measure].unit == MEASURE_IN_COUNTS ? "none"
                                                                   : measure_unit_name(measure));
    json_put_count(json, "startValue", 0);
    json_put_count(json, "endValue", empty ? 0 : timelines_total(writer->timelines, thread));
    json_begin_array(json, "samples");
    int result =
        empty ? 0 : timelines_visit(writer->timelines, thread, write_sample, writer, error);
    json_end_array(json);
    json_begin_array(json, "weights");
    if (!empty && result == 0)
        result = timelines_visit(writer->timelines, thread, write_weight, json, error);
    json_end_array(json);
    json_end_object(json);
    return result;
}

/* The viewer opens on the thread that ran the most. */
static int write_profiles(speedscope_writer *writer, bp_error *error)
{
    uint64_t written = 0;
    uint64_t busiest = 0;
    uint64_t most_running_ns = 0;
    int result = 0;
    json_begin_array(&writer->json, "profiles");
    for (uint32_t thread = 0; thread < writer->source->threads.count && result == 0; thread++) {
        profile_sum time = writer->thread_sums[thread];
        if (time.ns == 0)
            continue;
        if (time.ns - time.waiting_ns > most_running_ns) {
            most_running_ns = time.ns - time.waiting_ns;
            busiest = written;
        }
        result = write_profile(writer, thread, error);
        written++;
    }
    for (uint32_t task = (uint32_t)writer->source->threads.count;
         task < timelines_count(writer->timelines) && result == 0; task++)
        result = write_profile(writer, task, error);
    if (written == 0)
        result = write_profile(writer, PROFILE_NONE, error);
    json_end_array(&writer->json);
    json_put_count(&writer->json, "activeProfileIndex", busiest);
    return result;
}

static void write_heading(json_writer *json, const profile *source)
{
    json_put_text(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_put_text(json, "exporter", "blockpipe@" BLOCKPIPE_VERSION);
    char *caveats = export_caveats(source);
    char *name = format_text(caveats[0] ? "%s (%s)" : "%s%s", export_title(source), caveats);
    json_put_text(json, "name", name);
    bp_free(NULL, caveats);
    bp_free(NULL, name);
}

int export_speedscope(const export_request *request, FILE *stream, bp_error *error)
{
    speedscope_writer writer = {.source = request->profile};
    int result = timelines_create(request, &writer.timelines, error);
    if (result < 0)
        return result;
    export_labels_init(&writer.labels, writer.source);
    writer.numbers = bp_allocate(NULL, (writer.labels.list.count + 1) * sizeof *writer.numbers);
    writer.thread_sums = profile_thread_sums(writer.source, writer.source->measure);

    writer.json = json_begin_document(stream);
    write_heading(&writer.json, writer.source);
    write_frames(&writer);
    result = write_profiles(&writer, error);
    json_end_document(&writer.json);

    bp_array_fini(&writer.line);
    bp_array_fini(&writer.path);
    bp_free(NULL, writer.thread_sums);
    bp_free(NULL, writer.numbers);
    export_labels_fini(&writer.labels);
    timelines_destroy(writer.timelines);
    return result;
}
