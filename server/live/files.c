#include "server/live/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "server/export/writers.h"
#include "server/support/output_file.h"
#include "server/support/path.h"
#include "transport/endpoint.h"

#define TRACE_SUFFIX ".nettrace"
#define GZIPPED_TRACE_SUFFIX TRACE_SUFFIX ".gz"
#define PID_MARK "{pid}"

/* The file that is being written. */
typedef struct {
    const live_files *files;
    char *path;
    char *trace_path; /* the recording to export, or NULL if it goes to `path` */
    gzFile file;
    bool broken; /* a write has failed, which the caller was told */
} open_file;

static bool is_stream(const char *path)
{
    struct stat file;
    return path_is_standard(path) || (stat(path, &file) == 0 && !S_ISREG(file.st_mode));
}

static int cannot_write(const char *path, int code, bp_error *error)
{
    const char *advice = code == ENOSPC || code == EDQUOT || code == EFBIG
                             ? "what was written still reads; make room, or use --max-size"
                             : "choose another output with -o";
    return bp_fail(error, -code, "cannot write %s: %s; %s",
                   path_is_standard(path) ? "to standard output" : path, strerror(code), advice);
}

static void warn_of_misleading_suffix(const live_files *files)
{
    static const char *const suffixes[] = {".svg", ".png", ".pdf", ".json", ".xml", ".csv", ".txt"};
    for (size_t index = 0; index < BP_COUNT_OF(suffixes); index++)
        if (path_has_suffix(files->pattern, suffixes[index]))
            message_send(files->on_warning,
                         "%s stands for no format, so %s will be a binary trace; 'blockpipe export "
                         "--help' lists the formats",
                         suffixes[index], files->pattern);
}

int live_files_choose_format(live_files *files, const char *name, bp_error *error)
{
    if (name && strcasecmp(name, "nettrace") != 0)
        return (files->format = export_format_named(name, error)) ? 0 : -EINVAL;
    if (!name && files->pattern && !path_has_suffix(files->pattern, GZIPPED_TRACE_SUFFIX))
        files->format = export_format_for_path(files->pattern, NULL);
    if (!name && files->pattern && !files->format)
        warn_of_misleading_suffix(files);
    return 0;
}

void live_files_fini(live_files *files)
{
    for (size_t index = 0; index < files->kept.count; index++)
        bp_free(NULL, files->kept.items[index].path);
    bp_array_fini(&files->kept);
}

/* ---- Names ---- */

static void put_pattern(bp_buffer *path, const live_files *files, uint64_t pid)
{
    if (!files->pattern) {
        char stamp[32];
        time_t now = time(NULL);
        struct tm date;
        strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&now, &date));
        bp_buffer_printf(path, "trace-%s-%" PRIu64 "%s", stamp, pid,
                         files->format ? files->format->suffixes[0] : TRACE_SUFFIX);
        return;
    }
    const char *rest = files->pattern;
    for (const char *mark; (mark = strstr(rest, PID_MARK)); rest = mark + strlen(PID_MARK))
        bp_buffer_printf(path, "%.*s%" PRIu64, (int)(mark - rest), rest, pid);
    bp_buffer_put_text(path, rest);
}

static size_t stem_size(const char *path, const export_format *format)
{
    if (path_has_suffix(path, GZIPPED_TRACE_SUFFIX))
        return strlen(path) - strlen(GZIPPED_TRACE_SUFFIX);
    for (size_t index = 0; format && format->suffixes[index]; index++)
        if (path_has_suffix(path, format->suffixes[index]))
            return strlen(path) - strlen(format->suffixes[index]);
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path);
}

static char *make_path(const live_files *files, uint64_t pid, const live_trace *trace)
{
    bp_buffer plain = {0};
    bp_buffer path = {0};
    put_pattern(&plain, files, pid);
    const char *text = bp_buffer_text(&plain);
    size_t stem = stem_size(text, files->format);
    bp_buffer_put(&path, text, stem);
    if (files->per_process && files->pattern && !strstr(files->pattern, PID_MARK))
        bp_buffer_printf(&path, ".%" PRIu64, pid);
    if (trace->repeat > 1)
        bp_buffer_printf(&path, "-%" PRIu64, trace->repeat);
    if (trace->part > 0)
        bp_buffer_printf(&path, ".%04" PRIu64, trace->part);
    bp_buffer_put_text(&path, text + stem);
    bp_buffer_fini(&plain);
    return bp_buffer_take_text(&path);
}

static int probe(const char *path)
{
    if (path_is_folder(path))
        return EISDIR;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return errno == EEXIST && (access(path, W_OK) == 0 || errno == ENOENT) ? 0 : errno;
    close(descriptor);
    unlink(path);
    return 0;
}

static bool is_named_in(const char *path, char *const *command)
{
    for (; command && *command; command++)
        if (path_is_regular_file(path) && path_is_same_file(path, *command))
            return true;
    return false;
}

int live_files_check(const live_files *files, char *const *command, bp_error *error)
{
    if (path_is_standard(files->pattern)) {
        if (isatty(STDOUT_FILENO) && (!files->format || files->format->binary))
            return bp_fail(error, -EINVAL, "the output is binary; redirect it, or give -o FILE");
        return 0;
    }
    char *path = make_path(files, 0, &(live_trace){0});
    int code = probe(path);
    bool is_input = is_named_in(path, command);
    bp_free(NULL, path);
    if (is_input)
        return bp_fail(
            error, -EINVAL,
            "the output would replace a file that the command names; choose another with -o");
    return code == 0 ? 0 : cannot_write(files->pattern ? files->pattern : "here", code, error);
}

/* ---- Writing ---- */

/* The recording lies beside its export, where it can be found if the export never comes. */
static int create_recording(open_file *output)
{
    int descriptor = -1;
    errno = EEXIST;
    for (unsigned attempt = 1; descriptor < 0 && errno == EEXIST; attempt++) {
        bp_buffer path = {0};
        if (is_stream(output->path))
            bp_buffer_printf(&path, "%s/blockpipe-%d", bp_endpoint_directory(), (int)getpid());
        else
            bp_buffer_put(&path, output->path, stem_size(output->path, output->files->format));
        if (attempt > 1 || path_has_suffix(output->path, TRACE_SUFFIX))
            bp_buffer_printf(&path, "-%u", attempt);
        bp_buffer_put_text(&path, TRACE_SUFFIX);
        bp_free(NULL, output->trace_path);
        output->trace_path = bp_buffer_take_text(&path);
        descriptor = open(output->trace_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                          is_stream(output->path) ? 0600 : 0666);
    }
    return descriptor;
}

static const char *recording_path(const open_file *output)
{
    return output->trace_path ? output->trace_path : output->path;
}

static void forget(open_file *output)
{
    bp_free(NULL, output->path);
    bp_free(NULL, output->trace_path);
    bp_free(NULL, output);
}

/* Stops following a series' files up to that part. */
static void let_go(live_files *files, uint64_t series, uint64_t last_part, bool deletes)
{
    size_t count = 0;
    for (size_t index = 0; index < files->kept.count; index++) {
        live_kept_file file = files->kept.items[index];
        if (file.series != series || file.part > last_part) {
            files->kept.items[count++] = file;
            continue;
        }
        if (deletes)
            unlink(file.path);
        bp_free(NULL, file.path);
    }
    files->kept.count = count;
}

static int open_trace(void *user, live_trace *trace, bp_error *error)
{
    live_files *files = user;
    open_file *output = bp_allocate(NULL, sizeof *output);
    *output = (open_file){files, .path = make_path(files, trace->process->pid, trace)};
    int descriptor = -1;
    if (files->format)
        descriptor = create_recording(output);
    else if (path_is_standard(output->path))
        descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else
        descriptor = open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool gzipped = path_has_suffix(recording_path(output), GZIPPED_TRACE_SUFFIX);
    if (descriptor < 0 || !(output->file = gzdopen(descriptor, gzipped ? "w" : "wT"))) {
        int status = cannot_write(recording_path(output), errno, error);
        forget(output);
        return status;
    }
    trace->state = output;
    if (trace->part > files->keep)
        let_go(files, trace->series, trace->part - files->keep, true);
    return 0;
}

static int write_trace(void *user, live_trace *trace, const void *bytes, size_t size,
                       bp_error *error)
{
    (void)user;
    open_file *output = trace->state;
    if (gzfwrite(bytes, 1, size, output->file) == size &&
        gzflush(output->file, Z_SYNC_FLUSH) == Z_OK)
        return 0;
    output->broken = true;
    return cannot_write(recording_path(output), errno, error);
}

static int export_recording(const open_file *output, bp_error *error)
{
    trace_file *trace = NULL;
    output_file *file = NULL;
    const char *input = output->trace_path;
    trace_file_options options = {.selection.folds_idle =
                                      output->files->format->write == export_flamegraph,
                                  .replay = output->files->format->replays};
    int status = trace_file_open(input, &options, &trace, error);
    if (status != 0)
        return status;
    export_request request = {.profile = trace_file_profile(trace),
                              .trace = output->files->format->replays ? trace : NULL,
                              .on_warning = output->files->on_warning};
    status = output_file_open(output->path, &input, 1, &file, error);
    if (status == 0)
        status = export_write(output->files->format, &request, output_file_stream(file), error);
    if (status == 0)
        status = output_file_commit(file, error);
    else
        output_file_discard(file);
    trace_file_close(trace);
    return status;
}

static int complete(const open_file *output, bp_error *error)
{
    if (output->trace_path) {
        int status = export_recording(output, error);
        if (status != 0)
            return bp_fail(error, status, "%s (the recording is kept in %s)", error->message,
                           output->trace_path);
        unlink(output->trace_path);
    }
    if (!path_is_standard(output->path))
        message_send(output->files->on_note, "Wrote %s", output->path);
    return 0;
}

static int close_trace(void *user, live_trace *trace, bp_error *error)
{
    live_files *files = user;
    open_file *output = trace->state;
    int status = 0;
    if (gzclose(output->file) != Z_OK && !output->broken)
        status = cannot_write(recording_path(output), errno, error);
    else if (!output->broken)
        status = complete(output, error);
    if (trace->is_last || status != 0)
        let_go(files, trace->series, UINT64_MAX, false);
    else if (files->keep > 0)
        *bp_array_push(&files->kept) =
            (live_kept_file){trace->series, trace->part, bp_copy_string(NULL, output->path)};
    forget(output);
    return status;
}

live_sink live_files_sink(live_files *files, uint64_t period_ns)
{
    return (live_sink){open_trace, write_trace, close_trace,
                       files,      period_ns,   .awaits_names = true};
}
