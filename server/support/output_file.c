#include "server/support/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "server/support/gzip_stream.h"
#include "server/support/path.h"

enum { MOST_LINKS = 40, MOST_NAME_ATTEMPTS = 1000, STREAM_BUFFER_BYTES = 1 << 16 };

struct output_file {
    FILE *stream;
    FILE *gzip; /* in front of the stream, or NULL */
    char *shown_path;
    char target[PATH_MAX]; /* empty if the stream is written in place */
    char folder[PATH_MAX];
    char temporary[PATH_MAX + 64]; /* empty while the file has no name */
    output_file *next_named;
    char stream_buffer[STREAM_BUFFER_BYTES];
};

/* Files that had to be named from the start. The list changes only while signals are blocked. */
static output_file *named_files;

void output_file_remove_unfinished(void)
{
    for (const output_file *file = named_files; file; file = file->next_named)
        unlink(file->temporary);
}

static void remove_named_files(int signal_number)
{
    output_file_remove_unfinished();
    raise(signal_number);
}

/* A signal that the program handles or ignores does not end it here, so it is left alone. */
static void catch_fatal_signals(void)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU, SIGXFSZ};
    const struct sigaction removal = {.sa_handler = remove_named_files, .sa_flags = SA_RESETHAND};
    for (size_t index = 0; index < BP_COUNT_OF(fatal); index++) {
        struct sigaction present;
        if (sigaction(fatal[index], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            sigaction(fatal[index], &removal, NULL);
    }
}

static sigset_t block_signals(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

static bool is_same_file(const struct stat *left, const struct stat *right)
{
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino;
}

static bool is_an_input(const struct stat *output, const char *const *inputs, size_t count)
{
    for (size_t index = 0; index < count && S_ISREG(output->st_mode); index++) {
        struct stat input;
        int result = path_is_standard(inputs[index]) ? fstat(STDIN_FILENO, &input)
                                                     : stat(inputs[index], &input);
        if (result == 0 && is_same_file(&input, output))
            return true;
    }
    return false;
}

/* Sets `target` and `folder`. Unlike realpath(), it follows a link to a file that is yet to be. */
static int follow_links(output_file *file, const char *path)
{
    if (snprintf(file->target, PATH_MAX, "%s", path) >= PATH_MAX)
        return -ENAMETOOLONG;
    for (int links = 0; links < MOST_LINKS; links++) {
        char text[PATH_MAX];
        memcpy(text, file->target, PATH_MAX);
        snprintf(file->folder, PATH_MAX, "%s", dirname(text));
        ssize_t size = readlink(file->target, text, PATH_MAX - 1);
        if (size < 0)
            return errno == ENAMETOOLONG ? -ENAMETOOLONG : 0;
        text[size] = '\0';
        bool absolute = text[0] == '/';
        if (snprintf(file->target, PATH_MAX, "%s%s%s", absolute ? "" : file->folder,
                     absolute ? "" : "/", text) >= PATH_MAX)
            return -ENAMETOOLONG;
    }
    return -ELOOP;
}

/* Gives the unnamed file `descriptor` a temporary name, or with -1 creates a file under one. */
static int take_temporary_name(output_file *file, int descriptor)
{
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    int result = -1;
    for (int attempt = 0; attempt < MOST_NAME_ATTEMPTS; attempt++) {
        snprintf(file->temporary, sizeof file->temporary, "%s/.blockpipe-%d-%d", file->folder,
                 (int)getpid(), attempt);
        result = descriptor < 0
                     ? open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)
                     : linkat(AT_FDCWD, link, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW);
        if (result >= 0)
            return result;
        if (errno != EEXIST)
            break;
    }
    file->temporary[0] = '\0';
    return -errno;
}

/* Gives a descriptor. A file without a name vanishes even after SIGKILL, but not every file system
 * has those. */
static int create_temporary(output_file *file)
{
    if (access("/proc/self/fd", X_OK) == 0) {
        int unnamed = open(file->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
        if (unnamed >= 0)
            return unnamed;
    }
    sigset_t before = block_signals();
    int descriptor = take_temporary_name(file, -1);
    if (descriptor >= 0) {
        catch_fatal_signals();
        file->next_named = named_files;
        named_files = file;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return descriptor;
}

/* Gives a descriptor. `existing` is NULL if nothing has that name. */
static int open_descriptor(output_file *file, const char *path, const struct stat *existing)
{
    if (existing && !S_ISREG(existing->st_mode)) {
        int device = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        return device < 0 ? -errno : device;
    }
    if (path[0] == '\0' || path[strlen(path) - 1] == '/')
        return -ENOENT;
    if (existing && access(path, W_OK) != 0)
        return -errno;
    int result = follow_links(file, path);
    int descriptor = result < 0 ? result : create_temporary(file);
    if (descriptor >= 0 && existing)
        fchmod(descriptor, existing->st_mode & 0777);
    return descriptor;
}

/* The standard stream that the file is, as /dev/stdout is, or -1. Replacing it would lose what the
 * shell appends to. */
static int standard_descriptor(const struct stat *status)
{
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        struct stat standard;
        if (fstat(descriptor, &standard) == 0 && is_same_file(status, &standard))
            return descriptor;
    }
    return -1;
}

static int open_stream(output_file *file, const char *path, const struct stat *existing)
{
    int standard = existing ? standard_descriptor(existing) : -1;
    int descriptor =
        standard >= 0 ? fcntl(standard, F_DUPFD_CLOEXEC, 0) : open_descriptor(file, path, existing);
    if (descriptor < 0)
        return standard >= 0 ? -errno : descriptor;
    file->stream = fdopen(descriptor, "w");
    if (!file->stream) {
        close(descriptor);
        return -ENOMEM;
    }
    setvbuf(file->stream, file->stream_buffer, _IOFBF, sizeof file->stream_buffer);
    return 0;
}

static int fail_to_write(output_file *file, int code, bp_error *error)
{
    const char *advice = code == -ENOENT ? "create its folder or choose another output"
                         : code == -ENOSPC || code == -EDQUOT ? "make room or choose another output"
                                                              : "choose another output";
    bp_fail(error, code, "cannot write %s: %s; %s", file->shown_path, strerror(-code), advice);
    output_file_discard(file);
    return code;
}

int output_file_open(const char *path, const char *const *inputs, size_t input_count,
                     output_file **file, bp_error *error)
{
    bool standard = path_is_standard(path);
    const char *shown_path = standard ? "standard output" : path;
    struct stat status;
    bool exists = (standard ? fstat(STDOUT_FILENO, &status) : stat(path, &status)) == 0;
    if (exists && is_an_input(&status, inputs, input_count))
        return bp_fail(error, -EEXIST, "%s is also an input; choose another output", shown_path);

    output_file *opened = bp_allocate(NULL, sizeof *opened);
    opened->shown_path = bp_copy_string(NULL, shown_path);
    int result = standard && !exists ? -EBADF : open_stream(opened, path, exists ? &status : NULL);
    if (result < 0)
        return fail_to_write(opened, result, error);
    *file = opened;
    return 0;
}

FILE *output_file_stream(const output_file *file)
{
    return file->gzip ? file->gzip : file->stream;
}

void output_file_gzip_if_named(output_file *file)
{
    if (path_has_suffix(file->shown_path, ".gz"))
        file->gzip = gzip_stream_open(file->stream);
}

static int move_into_place(output_file *file)
{
    sigset_t before = block_signals();
    int result = file->temporary[0] ? 0 : take_temporary_name(file, fileno(file->stream));
    if (fclose(file->stream) != 0 && result == 0)
        result = -errno;
    file->stream = NULL;
    if (result == 0 && rename(file->temporary, file->target) != 0)
        result = -errno;
    if (result < 0 && file->temporary[0])
        unlink(file->temporary);
    file->temporary[0] = '\0';
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

int output_file_commit(output_file *file, bp_error *error)
{
    int result = 0;
    if (file->gzip)
        fclose(file->gzip);
    file->gzip = NULL;
    if (fflush(file->stream) != 0 || ferror(file->stream))
        result = errno ? -errno : -EIO;
    else if (file->target[0])
        result = move_into_place(file);
    if (result < 0)
        return fail_to_write(file, result, error);
    output_file_discard(file);
    return 0;
}

void output_file_discard(output_file *file)
{
    if (!file)
        return;
    if (file->gzip)
        fclose(file->gzip);
    if (file->stream)
        fclose(file->stream);
    sigset_t before = block_signals();
    if (file->temporary[0])
        unlink(file->temporary);
    output_file **link = &named_files;
    while (*link && *link != file)
        link = &(*link)->next_named;
    if (*link)
        *link = file->next_named;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    bp_free(NULL, file->shown_path);
    bp_free(NULL, file);
}
