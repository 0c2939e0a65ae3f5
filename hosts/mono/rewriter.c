#include "hosts/mono/rewriter.h"

#include <blockpipe/provider.h>
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "hosts/mono/files.h"

#define THIS_PROGRAM "/proc/self/exe"
#define STREAM_COUNT 3

static void put_rewriter_path(bp_buffer *path)
{
    char *program = realpath(THIS_PROGRAM, NULL);
    char *folder = path_folder(program ? program : "");
    bp_buffer_printf(path, "%s/../lib/blockpipe/mono/rewriter.exe", folder);
    bp_free(NULL, folder);
    free(program);
}

int rewriter_version(uint64_t *version, bp_error *error)
{
    bp_buffer path = {0};
    bp_buffer content = {0};
    put_rewriter_path(&path);
    int result = file_read(bp_buffer_text(&path), &content);
    if (result < 0)
        bp_fail(error, result, "cannot read %s: %s; install Blockpipe again", bp_buffer_text(&path),
                strerror(-result));
    *version = bp_hash(0, content.bytes, content.size);
    bp_buffer_fini(&content);
    bp_buffer_fini(&path);
    return result;
}

/* Gives the child's wait status, or a negative errno. */
static int run_child(const char *folder, const int *streams)
{
    bp_buffer rewriter = {0};
    put_rewriter_path(&rewriter);
    char *const arguments[] = {"blockpipe-mono", REWRITER_PLAIN_MONO_OPTION,
                               (char *)bp_buffer_text(&rewriter), (char *)folder, NULL};
    /* Of the user's settings only the search path applies: Mono's logs would go into the copy. */
    char *environment[2] = {NULL};
    for (char **variable = environ; *variable; variable++) {
        if (strncmp(*variable, "MONO_PATH=", strlen("MONO_PATH=")) == 0)
            environment[0] = *variable;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < STREAM_COUNT; i++)
        posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    pid_t child;
    char *program = realpath(THIS_PROGRAM, NULL);
    int status = -posix_spawn(&child, program ? program : THIS_PROGRAM, &actions, NULL, arguments,
                              environment);
    while (status == 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    free(program);
    posix_spawn_file_actions_destroy(&actions);
    bp_buffer_fini(&rewriter);
    return status;
}

static int explain_failure(const char *path, int status, int messages, bp_error *error)
{
    if (status < 0)
        return bp_fail(error, status, "cannot add probes to %s: %s", path, strerror(-status));
    bp_buffer message = {0};
    file_read_descriptor(messages, &message);
    const char *text = bp_buffer_text(&message);
    if (!WIFEXITED(status) || text[0] == '\0' || strchr(text, '\n'))
        text = "could not be given probes, because the rewriter crashed";
    bp_fail(error, -ENOEXEC, "%s %s", path, text);
    bp_buffer_fini(&message);
    return -ENOEXEC;
}

int rewriter_run(const char *path, const bp_buffer *input, bp_buffer *output, bp_error *error)
{
    int streams[STREAM_COUNT];
    int status = 0;
    for (int i = 0; i < STREAM_COUNT; i++) {
        if ((streams[i] = memfd_create("blockpipe-mono", MFD_CLOEXEC)) < 0)
            status = -errno;
    }
    if (status == 0)
        status = file_write_descriptor(streams[STDIN_FILENO], input);
    char *folder = path_folder(path);
    if (status == 0)
        status = run_child(folder, streams);
    if (status == 0)
        status = file_read_descriptor(streams[STDOUT_FILENO], output);
    int result = status == 0 ? 0 : explain_failure(path, status, streams[STDERR_FILENO], error);
    bp_free(NULL, folder);
    for (int i = 0; i < STREAM_COUNT; i++) {
        if (streams[i] >= 0)
            close(streams[i]);
    }
    return result;
}
