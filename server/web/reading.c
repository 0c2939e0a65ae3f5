#include "server/web/reading.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "server/heap/heap_file.h"

/* Enough for the header, which says when the recording began. */
#define HEAD_BYTES 96

/* A view has up to three selections: of everybody, of the chosen ones, and of their range. One
 * more keeps the measure that was looked at before. */
#define MOST_WATCHES 4

typedef struct {
    bp_buffer key;
    web_watch watch; /* zeroed if there is none */
    bool has_range;
    bool is_current;
} kept_watch;

struct web_reading {
    unsigned references;
    uv_mutex_t lock;
    int descriptor;
    char *title;
    uint8_t head[HEAD_BYTES];
    trace_file *trace;                /* NULL until it has been opened */
    bool is_current;                  /* the trace has all that the file had at `size` */
    kept_watch watches[MOST_WATCHES]; /* the latest first */
    web_timeline timeline;

    /* What was made of the file as it was at `size`. A key says what a thing answers. */
    off_t size;
    bp_buffer whole_key;
    char *whole;
    web_heap heap;
};

int web_reading_create(int descriptor, const char *title, web_reading **reading, bp_error *error)
{
    int own = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (own < 0)
        return bp_fail(error, -errno, "cannot read %s: %s", title, strerror(errno));
    web_reading *self = bp_allocate(NULL, sizeof *self);
    self->references = 1;
    self->descriptor = own;
    self->title = bp_copy_string(NULL, title);
    uv_mutex_init(&self->lock);
    *reading = self;
    return 0;
}

web_reading *web_reading_retain(web_reading *reading)
{
    reading->references++;
    return reading;
}

static void forget_answers(web_reading *reading)
{
    reading->is_current = false;
    for (size_t index = 0; index < MOST_WATCHES; index++)
        reading->watches[index].is_current = false;
    bp_buffer_fini(&reading->whole_key);
    free(reading->whole);
    heap_census_fini(&reading->heap.census);
    heap_graph_destroy(reading->heap.graph);
    reading->whole = NULL;
    reading->heap = (web_heap){0};
}

static void forget_watch(kept_watch *kept)
{
    profile_watch_destroy(kept->watch.query);
    web_function_sums_fini(&kept->watch.chosen);
    bp_buffer_fini(&kept->key);
    *kept = (kept_watch){0};
}

static void forget(web_reading *reading)
{
    forget_answers(reading);
    for (size_t index = 0; index < MOST_WATCHES; index++)
        forget_watch(&reading->watches[index]);
    trace_file_close(reading->trace);
    reading->trace = NULL;
    web_timeline_reset(&reading->timeline);
}

void web_reading_release(web_reading *reading)
{
    if (!reading || --reading->references > 0)
        return;
    forget(reading);
    uv_mutex_destroy(&reading->lock);
    close(reading->descriptor);
    bp_free(NULL, reading->title);
    bp_free(NULL, reading);
}

/* The file is looked at once for each turn, so that an answer's parts are mostly of one moment. */
void web_reading_lock(web_reading *reading)
{
    uint8_t head[HEAD_BYTES] = {0};
    struct stat facts = {0};
    uv_mutex_lock(&reading->lock);
    if (pread(reading->descriptor, head, sizeof head, 0) < 0 ||
        fstat(reading->descriptor, &facts) != 0 || facts.st_size < reading->size ||
        memcmp(head, reading->head, sizeof head) != 0)
        forget(reading);
    else if (facts.st_size != reading->size)
        forget_answers(reading);
    memcpy(reading->head, head, sizeof head);
    reading->size = facts.st_size;
}

void web_reading_unlock(web_reading *reading)
{
    uv_mutex_unlock(&reading->lock);
}

typedef struct {
    char text[32];
} file_path;

static file_path path_of(const web_reading *reading)
{
    file_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", reading->descriptor);
    return path;
}

/* Gives the status, and has a failure call the file by its title. */
static int retitle(const web_reading *reading, int status, bp_error *error)
{
    file_path path = path_of(reading);
    const char *named = status < 0 ? strstr(error->message, path.text) : NULL;
    if (named)
        bp_fail(error, status, "%.*s%s%s", (int)(named - error->message), error->message,
                reading->title, named + strlen(path.text));
    return status;
}

int web_reading_open(web_reading *reading, const profile_selection *selection, trace_file **trace,
                     bp_error *error)
{
    trace_file_options options = {*selection, .replay = true};
    return retitle(reading, trace_file_open(path_of(reading).text, &options, trace, error), error);
}

/* Once for each size of the file, so that the store does not change under a current watch. */
static int read_what_is_new(web_reading *reading, bp_error *error)
{
    if (reading->is_current)
        return 0;
    int status = reading->trace ? trace_file_read_more(reading->trace, error)
                                : trace_file_follow(path_of(reading).text, &reading->trace, error);
    reading->is_current = status == 0;
    return retitle(reading, status, error);
}

/* True if the key was the selection's already. It is from now on. */
static bool rekey(bp_buffer *key, const profile_selection *selection)
{
    bp_buffer old = *key;
    *key = (bp_buffer){0};
    web_put_selection_key(key, selection);
    bool same = strcmp(bp_buffer_text(&old), bp_buffer_text(key)) == 0;
    bp_buffer_fini(&old);
    return same;
}

/* Ranges come and go, so a new one takes the place of the last. Otherwise the oldest watch goes. */
static size_t make_room(kept_watch *watches, bool has_range)
{
    size_t place = 0;
    while (place < MOST_WATCHES - 1 && !(has_range && watches[place].has_range))
        place++;
    forget_watch(&watches[place]);
    return place;
}

/* Puts the selection's first. */
static kept_watch *find_watch(web_reading *reading, const profile_selection *selection)
{
    kept_watch *watches = reading->watches;
    kept_watch found = {.has_range = selection->from_ns > 0 || selection->until_ns > 0};
    web_put_selection_key(&found.key, selection);
    size_t place = 0;
    while (place < MOST_WATCHES &&
           strcmp(bp_buffer_text(&watches[place].key), bp_buffer_text(&found.key)) != 0)
        place++;
    if (place < MOST_WATCHES) {
        bp_buffer_fini(&found.key);
        found = watches[place];
    } else {
        place = make_room(watches, found.has_range);
        found.watch.query = profile_watch_create(trace_file_store(reading->trace));
    }
    memmove(watches + 1, watches, place * sizeof *watches);
    *watches = found;
    return watches;
}

int web_reading_watch(web_reading *reading, const profile_selection *selection, web_watch **watch,
                      bp_error *error)
{
    int status = read_what_is_new(reading, error);
    if (status < 0)
        return status;
    kept_watch *kept = find_watch(reading, selection);
    if (!kept->is_current)
        web_narrow_profile(profile_watch_update(kept->watch.query, selection));
    kept->is_current = true;
    *watch = &kept->watch;
    return 0;
}

int web_reading_copy(web_reading *reading, const profile_selection *selection, profile **copy,
                     bp_error *error)
{
    int status = read_what_is_new(reading, error);
    if (status < 0)
        return status;
    profile *found = profile_store_query(trace_file_store(reading->trace), selection);
    if (found->forgotten_count > 0) { /* two sides would not have forgotten the same */
        trace_file *whole = NULL;
        profile_destroy(found);
        if ((status = web_reading_open(reading, &(profile_selection){.omits_frames = true}, &whole,
                                       error)) < 0)
            return status;
        found = profile_store_query(trace_file_store(whole), selection);
        trace_file_close(whole);
    }
    web_narrow_profile(*copy = found);
    return 0;
}

int web_reading_put_whole(web_reading *reading, json_writer *json, const web_question *question,
                          web_whole_writer *write, bp_error *error)
{
    profile_selection whose = web_whole_selection(question);
    int status = 0;
    if (!rekey(&reading->whole_key, &whose)) {
        free(reading->whole);
        reading->whole = NULL;
        size_t size;
        json_writer members = {.stream = open_memstream(&reading->whole, &size)};
        status = members.stream ? write(&members, reading, question, error)
                                : bp_fail(error, -ENOMEM, "out of memory");
        if (members.stream)
            fclose(members.stream);
    }
    if (status != 0) {
        bp_buffer_clear(&reading->whole_key);
        return status;
    }
    fputs(reading->whole, json->stream);
    json->needs_comma = true;
    return 0;
}

int web_reading_heap(web_reading *reading, const web_heap **heap, bp_error *error)
{
    *heap = &reading->heap;
    if (reading->heap.graph)
        return 0;
    int status = heap_read_file(path_of(reading).text, &reading->heap.graph, error);
    if (status == 0)
        heap_census_init(&reading->heap.census, reading->heap.graph);
    return retitle(reading, status, error);
}

web_timeline *web_reading_timeline(web_reading *reading)
{
    return &reading->timeline;
}
