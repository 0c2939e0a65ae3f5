#include "hosts/dotnet/launcher/rewriter.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "hosts/dotnet/launcher/files.h"

#define STREAM_COUNT 3

static char *program_path(const rewriter *self)
{
    char *launcher = realpath(THIS_PROGRAM, NULL);
    char *folder = path_folder(launcher ? launcher : "");
    bp_buffer path = {0};
    bp_buffer_printf(&path, "%s/../lib/blockpipe/%s", folder, self->program);
    bp_free(NULL, folder);
    free(launcher);
    return bp_buffer_take_text(&path);
}

int rewriter_version(const rewriter *self, uint64_t *version, bp_error *error)
{
    char *path = program_path(self);
    bp_buffer content = {0};
    int result = file_read(path, &content);
    if (result < 0)
        bp_fail(error, result, "cannot read %s: %s; install Blockpipe again", path,
                strerror(-result));
    *version = bp_hash_bytes(content.bytes, content.size) + self->counts;
    bp_buffer_fini(&content);
    bp_free(NULL, path);
    return result;
}

/* Gives the child's wait status, or a negative errno. */
static int run_child(const char *const *arguments, const int *streams)
{
    /* None of the user's settings apply: a runtime's logs would go into the copies, and a tool that
     * waits for the program would take the rewriter for it. The mark keeps `collect` from warning
     * that it is not recorded. */
    char *environment[] = {"DOTNET_EnableDiagnostics=0", "BLOCKPIPE_REWRITER=1", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < STREAM_COUNT; i++)
        posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    pid_t child;
    int status =
        -posix_spawn(&child, arguments[0], &actions, NULL, (char *const *)arguments, environment);
    while (status == 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

static int run_command(const rewriter *self, const int *streams)
{
    char *program = program_path(self);
    const char *start[] = {self->engine[0], self->engine[1], program, self->runtime,
                           self->counts == BP_COUNTS_CALLS ? "calls" : "blocks"};
    BP_ARRAY(const char *) arguments = {0};
    for (size_t i = 0; i < BP_COUNT_OF(start); i++)
        *bp_array_push(&arguments) = start[i];
    for (size_t i = 0; i < self->folders->count; i++)
        *bp_array_push(&arguments) = self->folders->items[i];
    bp_array_push(&arguments);
    int status = run_child(arguments.items, streams);
    bp_array_fini(&arguments);
    bp_free(NULL, program);
    return status;
}

static int explain_failure(int status, int messages, bp_error *error)
{
    if (status < 0)
        return bp_fail(error, status, "could not be given probes: %s", strerror(-status));
    bp_buffer message = {0};
    file_read_descriptor(messages, &message);
    const char *text = bp_buffer_text(&message);
    text += strspn(text, "\n");
    bp_fail(error, -ENOEXEC, "could not be given probes, because the rewriter crashed%s%.*s",
            text[0] != '\0' ? ": " : "", (int)strcspn(text, "\n"), text);
    bp_buffer_fini(&message);
    return -ENOEXEC;
}

int rewriter_run(const rewriter *self, const bp_buffer *input, bp_buffer *output, bp_error *error)
{
    int streams[STREAM_COUNT];
    int status = 0;
    for (int i = 0; i < STREAM_COUNT; i++) {
        if ((streams[i] = memfd_create("blockpipe-rewriter", MFD_CLOEXEC)) < 0)
            status = -errno;
    }
    if (status == 0)
        status = file_write_descriptor(streams[STDIN_FILENO], input->bytes, input->size);
    if (status == 0)
        status = run_command(self, streams);
    if (status == 0)
        status = file_read_descriptor(streams[STDOUT_FILENO], output);
    int result = status == 0 ? 0 : explain_failure(status, streams[STDERR_FILENO], error);
    for (int i = 0; i < STREAM_COUNT; i++) {
        if (streams[i] >= 0)
            close(streams[i]);
    }
    return result;
}
