/* Reads the input as a trace file, and hands the profile to all that reports on one. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/export/flame_tree.h"
#include "server/report/annotation.h"
#include "server/report/report_json.h"
#include "server/report/report_text.h"
#include "server/report/slowest.h"

/* Confined to a root that does not exist, so that no file that the input names is read. */
static const source_paths no_sources = {.root = "/dev/null/none", .confined = true};

static void write_everything(trace_file *file, FILE *sink)
{
    const profile *source = trace_file_profile(file);
    bp_error error;
    report_put_json(&(json_writer){.stream = sink}, source);
    report_print_summary(sink, source);
    report_print_tables(sink, source, RANK_BY_SELF, 20);
    annotation_print(sink, source, &(annotation_options){.sources = &no_sources}, &error);
    slow_frames frames = {0};
    slow_frames_find(file, 3, &frames, &error);
    slow_frames_print(sink, source, &frames, 5);
    slow_frames_fini(&frames);
}

static void count_frames(void *count, const profile_stack *stack)
{
    *(size_t *)count += stack->depth;
}

static void count_sample(void *count, uint32_t function, uint64_t time_ns, uint64_t value)
{
    (void)function, (void)time_ns, (void)value;
    ++*(size_t *)count;
}

/* As the web view does. */
static void look(profile_watch *watch, size_t choice, replay_position *position, FILE *sink)
{
    const profile_selection selection = {
        .measure = choice % 2 ? MEASURE_TIME : choice / 2 % MEASURE_COUNT, .folds_idle = true};
    size_t count = 0;
    flame_tree_write(&(json_writer){.stream = sink}, NULL, profile_watch_update(watch, &selection),
                     &(flame_tree_options){NULL, 20, choice % 3 == 0, watch, choice % 2 ? 0.1 : 0});
    profile_watch_visit(watch, 0, count_frames, &count);
    profile_watch_replay(watch, position, count_sample, &count, NULL);
}

/* A file is read in large pieces, so this covers blocks that arrive in parts, and queries on the
 * way. */
static void feed_in_pieces(const uint8_t *bytes, size_t size, FILE *sink)
{
    const profile_selection selection = {.function = "*a*", .from_ns = 1};
    profile_store *store = profile_store_create(true);
    profile_watch *watch = profile_watch_create(store);
    replay_position position = {0};
    size_t piece = 1 + size % 61;
    for (size_t done = 0; done < size; done += piece) {
        profile_store_feed(store, bytes + done, piece < size - done ? piece : size - done, NULL);
        if (done <= size / 2 && size / 2 < done + piece)
            profile_destroy(profile_store_query(store, &selection));
        if (done * 6 / size != (done + piece) * 6 / size)
            look(watch, size, &position, sink);
    }
    profile_watch_destroy(watch);
    profile_destroy(profile_store_query(store, NULL));
    profile_store *next = profile_store_create(false);
    profile_store_inherit(next, store);
    profile_store_destroy(next);
    profile_store_destroy(store);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int descriptor = memfd_create("trace", MFD_CLOEXEC);
    FILE *sink = fopen("/dev/null", "we");
    if (descriptor < 0 || !sink || write(descriptor, bytes, size) != (ssize_t)size)
        abort();
    feed_in_pieces(bytes, size, sink);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    trace_file *file = NULL;
    if (trace_file_open(path, &(trace_file_options){.replay = true}, &file, NULL) == 0)
        write_everything(file, sink);
    trace_file_close(file);
    fclose(sink);
    close(descriptor);
    return 0;
}
