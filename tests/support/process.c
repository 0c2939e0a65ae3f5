/* Running programs, with their output in files so that none ever blocks on a pipe. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/fixture.h"
#include "tests/support/test.h"

typedef struct {
    test_process process;
    bool reaped;
} child;

static void end_child(void *object)
{
    child *self = object;
    if (!self->reaped) {
        kill(-self->process.pid, SIGKILL);
        waitpid(self->process.pid, NULL, 0);
    }
    test_close_input(&self->process);
    free(self);
}

static int create_output(const char **path, const char *kind)
{
    char *name = test_format("%s/.%s.XXXXXX", test_directory(), kind);
    int descriptor = mkostemp(name, O_CLOEXEC);
    ck_assert_int_ge(descriptor, 0);
    *path = name;
    return descriptor;
}

static test_process *start(const char *command)
{
    child *self = bp_allocate(NULL, sizeof *self);
    int input[2];
    ck_assert_int_eq(pipe2(input, O_CLOEXEC), 0);
    int out = create_output(&self->process.out_path, "out");
    int err = create_output(&self->process.err_path, "err");
    pid_t pid = fork();
    ck_assert_int_ge(pid, 0);
    if (pid == 0) {
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* a test that times out runs no clean-up */
        dup2(input[0], STDIN_FILENO);
        dup2(out, STDOUT_FILENO);
        dup2(err, STDERR_FILENO);
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
    setpgid(pid, pid);
    close(input[0]);
    close(out);
    close(err);
    self->process.pid = pid;
    self->process.input = input[1];
    return test_defer(end_child, self);
}

test_process *test_start(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *command = test_vformat(format, arguments);
    va_end(arguments);
    return start(test_format("exec %s", command));
}

void test_send(test_process *process, const char *text)
{
    ck_assert_int_eq(write(process->input, text, strlen(text)), strlen(text));
}

void test_close_input(test_process *process)
{
    if (process->input >= 0)
        close(process->input);
    process->input = -1;
}

static bool has_ended(const test_process *process)
{
    siginfo_t status = {0};
    return waitid(P_PID, (id_t)process->pid, &status, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           status.si_pid != 0;
}

static char *wait_for_text(const test_process *process, const char *path, const char *text)
{
    for (uint64_t started_ms = test_now_ms();;) {
        bool ended = has_ended(process);
        char *content = test_read_file(path, NULL);
        if (strstr(content, text))
            return content;
        ck_assert_msg(!ended, "the program ended without printing \"%s\":\n%.4000s\n%.4000s", text,
                      test_read_file(process->out_path, NULL),
                      test_read_file(process->err_path, NULL));
        test_keep_waiting(started_ms, text, __FILE__, __LINE__);
    }
}

char *test_wait_for_out(test_process *process, const char *text)
{
    return wait_for_text(process, process->out_path, text);
}

char *test_wait_for_err(test_process *process, const char *text)
{
    return wait_for_text(process, process->err_path, text);
}

test_result test_finish(test_process *process)
{
    int status = 0;
    ck_assert_int_eq(waitpid(process->pid, &status, 0), process->pid);
    ((child *)process)->reaped = true;
    test_close_input(process);
    return (test_result){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                         test_read_file(process->out_path, NULL),
                         test_read_file(process->err_path, NULL)};
}

static test_result run(const char *command)
{
    test_process *process = start(command);
    test_close_input(process);
    return test_finish(process);
}

test_result test_run(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *command = test_vformat(format, arguments);
    va_end(arguments);
    return run(command);
}

char *test_run_ok(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *command = test_vformat(format, arguments);
    va_end(arguments);
    test_result result = run(command);
    ck_assert_msg(result.status == 0, "status %d from: %s\n%.4000s\n%.8000s", result.status,
                  command, result.out, result.err);
    return result.out;
}

void assert_one_line_error(test_result result, int status, const char *part)
{
    ck_assert_msg(result.status == status, "status %d, not %d:\n%s", result.status, status,
                  result.err);
    assert_contains(result.err, part);
    const char *end = strchr(result.err, '\n');
    ck_assert_msg(end && end[1] == 0, "expected one line, got:\n%s", result.err);
}
