#include "server/cli/trace_output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "server/cli/messages.h"
#include "server/cli/trace_input.h"
#include "server/support/output_file.h"
#include "transport/endpoint.h"

#define TRACE_SUFFIX ".nettrace"
#define GZIPPED_TRACE_SUFFIX TRACE_SUFFIX ".gz"
#define PID_MARK "{pid}"

static bool has_suffix(const char *text, const char *suffix)
{
    size_t size = strlen(text);
    return size >= strlen(suffix) && strcasecmp(text + size - strlen(suffix), suffix) == 0;
}

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool is_stream(const char *path)
{
    struct stat file;
    return is_standard_output(path) || (stat(path, &file) == 0 && !S_ISREG(file.st_mode));
}

static int cannot_write(const char *path, int code, bp_error *error)
{
    const char *advice = code == ENOSPC || code == EDQUOT || code == EFBIG
                             ? "what was written still reads; make room, or use --max-size"
                             : "choose another output with -o";
    return bp_fail(error, -code, "cannot write %s: %s; %s",
                   is_standard_output(path) ? "to standard output" : path, strerror(code), advice);
}

static void warn_of_misleading_suffix(const char *path)
{
    static const char *const suffixes[] = {".svg", ".png", ".pdf", ".json", ".xml", ".csv", ".txt"};
    for (size_t index = 0; index < BP_COUNT_OF(suffixes); index++)
        if (has_suffix(path, suffixes[index]))
            cli_warn("%s stands for no format, so %s will be a binary trace; 'blockpipe export "
                     "--help' lists the formats",
                     suffixes[index], path);
}

int cli_output_choose_format(cli_output_plan *plan, const char *name, bp_error *error)
{
    if (name && strcasecmp(name, "nettrace") != 0)
        return (plan->format = export_format_named(name, error)) ? 0 : -EINVAL;
    if (!name && plan->pattern && !has_suffix(plan->pattern, GZIPPED_TRACE_SUFFIX))
        plan->format = export_format_for_path(plan->pattern, NULL);
    if (!name && plan->pattern && !plan->format)
        warn_of_misleading_suffix(plan->pattern);
    return 0;
}

void cli_output_plan_fini(cli_output_plan *plan)
{
    bp_map_fini(&plan->taken);
}

/* ---- Names ---- */

static void put_pattern(bp_buffer *path, const cli_output_plan *plan, uint64_t pid)
{
    if (!plan->pattern) {
        char stamp[32];
        time_t now = time(NULL);
        struct tm date;
        strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&now, &date));
        bp_buffer_printf(path, "trace-%s-%" PRIu64 "%s", stamp, pid,
                         plan->format ? plan->format->suffixes[0] : TRACE_SUFFIX);
        return;
    }
    const char *rest = plan->pattern;
    for (const char *mark; (mark = strstr(rest, PID_MARK)); rest = mark + strlen(PID_MARK))
        bp_buffer_printf(path, "%.*s%" PRIu64, (int)(mark - rest), rest, pid);
    bp_buffer_put_text(path, rest);
}

static size_t stem_size(const char *path, const export_format *format)
{
    if (has_suffix(path, GZIPPED_TRACE_SUFFIX))
        return strlen(path) - strlen(GZIPPED_TRACE_SUFFIX);
    for (size_t index = 0; format && format->suffixes[index]; index++)
        if (has_suffix(path, format->suffixes[index]))
            return strlen(path) - strlen(format->suffixes[index]);
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path);
}

static char *make_path(const cli_output_plan *plan, cli_output_label label)
{
    bp_buffer plain = {0};
    bp_buffer path = {0};
    put_pattern(&plain, plan, label.pid);
    const char *text = bp_buffer_text(&plain);
    size_t stem = stem_size(text, plan->format);
    bp_buffer_put(&path, text, stem);
    if (plan->per_process && plan->pattern && !strstr(plan->pattern, PID_MARK))
        bp_buffer_printf(&path, ".%" PRIu64, label.pid);
    if (label.repeat > 1)
        bp_buffer_printf(&path, "-%" PRIu64, label.repeat);
    if (label.part > 0)
        bp_buffer_printf(&path, ".%04" PRIu64, label.part);
    bp_buffer_put_text(&path, text + stem);
    bp_buffer_fini(&plain);
    return bp_buffer_take_text(&path);
}

cli_output_label cli_output_label_process(cli_output_plan *plan, uint64_t pid)
{
    return (cli_output_label){.pid = pid, .repeat = ++*bp_map_insert(&plan->taken, pid)};
}

static int probe(const char *path)
{
    struct stat file;
    if (stat(path, &file) == 0 && S_ISDIR(file.st_mode))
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
    struct stat output;
    struct stat input;
    if (stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return false;
    for (; command && *command; command++)
        if (stat(*command, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return true;
    return false;
}

int cli_output_check(const cli_output_plan *plan, char *const *command, bp_error *error)
{
    if (plan->pattern && is_standard_output(plan->pattern)) {
        if (isatty(STDOUT_FILENO) && (!plan->format || plan->format->binary))
            return bp_fail(error, -EINVAL, "the output is binary; redirect it, or give -o FILE");
        return 0;
    }
    char *path = make_path(plan, (cli_output_label){0});
    int code = probe(path);
    bool is_input = is_named_in(path, command);
    bp_free(NULL, path);
    if (is_input)
        return bp_fail(
            error, -EINVAL,
            "the output would replace a file that the command names; choose another with -o");
    return code == 0 ? 0 : cannot_write(plan->pattern ? plan->pattern : "here", code, error);
}

/* ---- Writing ---- */

/* The recording lies beside its export, where it can be found if the export never comes. */
static int create_recording(cli_output *output)
{
    int descriptor = -1;
    errno = EEXIST;
    for (unsigned attempt = 1; descriptor < 0 && errno == EEXIST; attempt++) {
        bp_buffer path = {0};
        if (is_stream(output->path))
            bp_buffer_printf(&path, "%s/blockpipe-%d", bp_endpoint_directory(), (int)getpid());
        else
            bp_buffer_put(&path, output->path, stem_size(output->path, output->format));
        if (attempt > 1 || has_suffix(output->path, TRACE_SUFFIX))
            bp_buffer_printf(&path, "-%u", attempt);
        bp_buffer_put_text(&path, TRACE_SUFFIX);
        bp_free(NULL, output->trace_path);
        output->trace_path = bp_buffer_take_text(&path);
        descriptor = open(output->trace_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                          is_stream(output->path) ? 0600 : 0666);
    }
    return descriptor;
}

static const char *recording_path(const cli_output *output)
{
    return output->trace_path ? output->trace_path : output->path;
}

static void forget(cli_output *output)
{
    bp_free(NULL, output->path);
    bp_free(NULL, output->trace_path);
    *output = (cli_output){0};
}

int cli_output_open(cli_output *output, const cli_output_plan *plan, cli_output_label label,
                    bp_error *error)
{
    *output = (cli_output){.format = plan->format, .path = make_path(plan, label)};
    int descriptor = -1;
    if (output->format)
        descriptor = create_recording(output);
    else if (is_standard_output(output->path))
        descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else
        descriptor = open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool gzipped = has_suffix(recording_path(output), GZIPPED_TRACE_SUFFIX);
    if (descriptor >= 0 && (output->file = gzdopen(descriptor, gzipped ? "w" : "wT")))
        return 0;
    int status = cannot_write(recording_path(output), errno, error);
    forget(output);
    return status;
}

int cli_output_write(cli_output *output, const void *bytes, size_t size, bp_error *error)
{
    if (size == 0)
        return 0;
    output->size += size;
    if (gzfwrite(bytes, 1, size, output->file) == size &&
        gzflush(output->file, Z_SYNC_FLUSH) == Z_OK)
        return 0;
    output->broken = true;
    return cannot_write(recording_path(output), errno, error);
}

static int export_recording(const cli_output *output, bp_error *error)
{
    trace_file *trace = NULL;
    output_file *file = NULL;
    const char *input = output->trace_path;
    int status = trace_file_open(input, &(trace_file_options){.replay = output->format->replays},
                                 &trace, error);
    if (status != 0)
        return status;
    export_request request = {.profile = trace_file_profile(trace),
                              .trace = output->format->replays ? trace : NULL,
                              .on_warning = cli_show_warning};
    status = output_file_open(output->path, &input, 1, &file, error);
    if (status == 0)
        status = export_write(output->format, &request, output_file_stream(file), error);
    if (status == 0)
        status = output_file_commit(file, error);
    else
        output_file_discard(file);
    trace_file_close(trace);
    return status;
}

static int complete(cli_output *output, char **written, bp_error *error)
{
    if (output->format) {
        int status = export_recording(output, error);
        if (status != 0)
            return bp_fail(error, status, "%s (the recording is kept in %s)", error->message,
                           output->trace_path);
        unlink(output->trace_path);
    }
    if (!is_standard_output(output->path))
        cli_note("Wrote %s", output->path);
    *written = output->path;
    output->path = NULL;
    return 0;
}

int cli_output_close(cli_output *output, char **written, bp_error *error)
{
    *written = NULL;
    if (!output->file)
        return 0;
    int status = 0;
    if (gzclose(output->file) != Z_OK && !output->broken)
        status = cannot_write(recording_path(output), errno, error);
    else if (output->size == 0 && !is_stream(recording_path(output)))
        unlink(recording_path(output));
    else if (!output->broken)
        status = complete(output, written, error);
    forget(output);
    return status;
}
