/* Every thread is asked to run a script, since any may be blocked. Each that does appends a byte to
 * a file. The first loads the extension, and appends a line that is empty or says what went wrong.
 */
#include "server/live/remote_python.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "server/live/environment.h"
#include "server/live/paused_process.h"
#include "server/live/python_debugging.h"
#include "server/support/path.h"
#include "transport/endpoint.h"

#define START_IT "start it with `blockpipe run -- COMMAND`"
#define BEGAN "\x01"

enum { POLL_MS = 5, NUDGE_AFTER_MS = 150, TAKE_UP_PATIENCE_MS = 3000, LOAD_PATIENCE_MS = 30000 };

typedef struct {
    python_debugging python;
    char folder[PYTHON_SCRIPT_PATH_BYTES - 16];
    char script[PYTHON_SCRIPT_PATH_BYTES];
    char replies[PYTHON_SCRIPT_PATH_BYTES];
    size_t began;
    bool has_ended;
    bp_error failure;
} injection;

/* ---- What stands in the way ---- */

static int explain_rights(int pid, int status, bp_error *error)
{
    return bp_fail(error, status,
                   "cannot load into process %d: %s; that takes the right to trace it and no "
                   "debugger on it, so run as root or with CAP_SYS_PTRACE, or " START_IT,
                   pid, bp_error_reason(status).text);
}

static int check_python(python_debugging *python, int pid, bp_error *error)
{
    int status = python_debugging_find(python, pid);
    if (status == -ENOTSOCK)
        return bp_fail(error, status,
                       "process %d has no provider, and only Python 3.14 or later can be given one "
                       "while it runs; " START_IT,
                       pid);
    if (status == -ENOTSUP)
        return bp_fail(error, status,
                       "process %d is a Python older than 3.14, which cannot load code while it "
                       "runs; " START_IT,
                       pid);
    if (status != 0)
        return explain_rights(pid, status, error);
    if (python->is_free_threaded)
        return bp_fail(error, -ENOTSUP,
                       "process %d is a free-threaded Python, which is not supported; run it with "
                       "one that has the GIL",
                       pid);
    if (!python->is_enabled)
        return bp_fail(error, -EPERM,
                       "process %d refuses remote debugging; unset PYTHON_DISABLE_REMOTE_DEBUG for "
                       "it, or " START_IT,
                       pid);
    return 0;
}

static bool is_seen_by(int pid, const char *path)
{
    char there[PATH_MAX + 32];
    snprintf(there, sizeof there, "/proc/%d/root%s", pid, path);
    return path_is_same_file(path, there);
}

static int check_package(const python_debugging *python, const char *startup, bp_error *error)
{
    if (!startup)
        return bp_fail(error, -ENOENT,
                       "Blockpipe's Python host is not installed beside this program; install it");
    if (!is_seen_by(python->pid, startup))
        return bp_fail(error, -ENOENT,
                       "process %d has other mounts, and cannot see %s; install Blockpipe in its "
                       "container, and run this there",
                       (int)python->pid, startup);
    return 0;
}

/* ---- The script ---- */

static void put_path(bp_buffer *script, const char *path)
{
    bp_buffer_put_text(script, "os.fsdecode(b'");
    for (; *path; path++)
        bp_buffer_printf(script, "\\x%02x", (uint8_t)*path);
    bp_buffer_put_text(script, "')");
}

static bool write_file(const char *path, mode_t mode, const bp_buffer *content)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0)
        return false;
    bool is_whole = fchmod(file, mode) == 0 &&
                    write(file, content->bytes, content->size) == (ssize_t)content->size;
    return close(file) == 0 && is_whole;
}

/* An exception that left it would be printed on the program's standard error. */
static void put_script(bp_buffer *script, const injection *job, const char *startup)
{
    bp_buffer_put_text(script, "import os\nreplies = ");
    put_path(script, job->replies);
    bp_buffer_put_text(script, "\nstartup = ");
    put_path(script, startup);
    bp_buffer_put_text(
        script, "\ntry:\n"
                "    with open(replies, 'ab', buffering=0) as reply:\n"
                "        reply.write(b'" BEGAN "')\n"
                "        if reply.tell() == 1:\n"
                "            try:\n"
                "                names = {'__file__': startup + '/blockpipe_startup.py'}\n"
                "                with open(names['__file__'], 'rb') as source:\n"
                "                    exec(compile(source.read(), source.name, 'exec'), names)\n"
                "                failure = names['load'](False)\n"
                "            except Exception as error:\n"
                "                failure = str(error)\n"
                "            reply.write(failure.encode(errors='replace') + b'\\n')\n"
                "except OSError:\n"
                "    pass\n");
}

/* The process may be another user's, so the files are open to whoever knows their folder. That is
 * checked here, since Python would complain to the program of a script that it cannot open. */
static bool make_folder(injection *job, const char *parent)
{
    struct stat status, process;
    snprintf(job->folder, sizeof job->folder, "/proc/%d", (int)job->python.pid);
    if (parent[0] != '/' || stat(job->folder, &process) != 0 || stat(parent, &status) != 0 ||
        (status.st_uid != process.st_uid && !(status.st_mode & S_IXOTH)) ||
        !is_seen_by(job->python.pid, parent))
        return false;
    int size = snprintf(job->folder, sizeof job->folder, "%s/blockpipe-XXXXXX", parent);
    return size < (int)sizeof job->folder && mkdtemp(job->folder) &&
           chmod(job->folder, S_IRWXU | S_IXGRP | S_IXOTH) == 0;
}

static int write_script(injection *job, const char *startup, bp_error *error)
{
    if (!make_folder(job, bp_endpoint_directory()) && !make_folder(job, "/tmp") &&
        !make_folder(job, "/dev/shm"))
        return bp_fail(error, -ENOENT,
                       "found no temporary folder that process %d can read too; set TMPDIR to one",
                       (int)job->python.pid);
    snprintf(job->script, sizeof job->script, "%s/load.py", job->folder);
    snprintf(job->replies, sizeof job->replies, "%s/replies", job->folder);
    bp_buffer script = {0};
    bool is_written = write_file(job->replies, 0666, &script);
    put_script(&script, job, startup);
    is_written = is_written && write_file(job->script, S_IRUSR | S_IRGRP | S_IROTH, &script);
    int status = is_written ? 0 : -errno;
    bp_buffer_fini(&script);
    return is_written ? 0
                      : bp_fail(error, status, "cannot write in %s: %s", job->folder,
                                bp_error_reason(status).text);
}

static void remove_script(const injection *job)
{
    if (!job->script[0])
        return;
    unlink(job->script);
    unlink(job->replies);
    rmdir(job->folder);
}

/* ---- Having it run ---- */

static void read_replies(injection *job)
{
    FILE *file = fopen(job->replies, "re");
    size_t size = 0;
    job->began = 0;
    for (int byte; file && (byte = getc(file)) != EOF;) {
        job->began += byte == BEGAN[0];
        job->has_ended |= byte == '\n';
        if (byte >= ' ' && size + 1 < sizeof job->failure.message / 2)
            job->failure.message[size++] = (char)byte;
    }
    if (file)
        fclose(file);
}

static bool wait_for_replies(injection *job, size_t began, bool to_end, int patience_ms)
{
    for (int waited_ms = 0;; waited_ms += POLL_MS) {
        read_replies(job);
        if (job->began >= began && (job->has_ended || !to_end))
            return true;
        if (waited_ms >= patience_ms)
            return false;
        usleep(POLL_MS * 1000);
    }
}

/* Python looks for the request when a signal interrupts a wait, and then goes on waiting. */
static void nudge(const injection *job, bool all_threads)
{
    paused_process paused;
    if (paused_process_begin(&paused, job->python.pid) != 0)
        return;
    if (all_threads)
        python_debugging_visit(&job->python, paused_process_interrupt);
    else
        paused_process_interrupt(job->python.pid);
    paused_process_end(&paused);
}

static void wait_for_a_thread(injection *job)
{
    if (!wait_for_replies(job, 1, false, NUDGE_AFTER_MS))
        nudge(job, false);
    if (!wait_for_replies(job, 1, false, NUDGE_AFTER_MS))
        nudge(job, true);
    wait_for_replies(job, 1, false, TAKE_UP_PATIENCE_MS);
}

static int run_script(injection *job, bp_error *error)
{
    int pid = job->python.pid;
    paused_process paused;
    int status = paused_process_begin(&paused, pid);
    if (status != 0)
        return explain_rights(pid, status, error);
    python_debugging_ask(&job->python, job->script);
    paused_process_end(&paused);
    wait_for_a_thread(job);
    if (paused_process_begin(&paused, pid) != 0)
        return bp_fail(error, -ESRCH, "process %d has ended", pid);
    size_t taken = python_debugging_withdraw(&job->python, job->script);
    paused_process_end(&paused);
    if (taken == 0 && job->began == 0)
        return bp_fail(error, -ETIMEDOUT,
                       "no thread of process %d came back to Python code, since all wait for locks "
                       "or are in native code; try again while it has work, or " START_IT,
                       pid);
    wait_for_replies(job, taken, true, LOAD_PATIENCE_MS);
    if (job->has_ended && !job->failure.message[0])
        return 0;
    return bp_fail(error, -ECANCELED, "process %d could not load Blockpipe: %s", pid,
                   job->has_ended ? job->failure.message : "it did not finish in 30 s; try again");
}

int live_inject_process(uint64_t pid, bp_error *error)
{
    injection job = {0};
    char *startup = live_installed_path(LIVE_PYTHON_STARTUP);
    int status = check_python(&job.python, (int)pid, error);
    if (status == 0)
        status = check_package(&job.python, startup, error);
    if (status == 0)
        status = write_script(&job, startup, error);
    if (status == 0)
        status = run_script(&job, error);
    remove_script(&job);
    bp_free(NULL, startup);
    return status;
}
