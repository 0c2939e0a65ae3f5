#include "tests/live/terminal.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "tests/support/fixture.h"

static int master;
static int slave;
static pid_t leader;
static struct termios first_modes;
static bp_buffer shown;

static void hang_up(void *unused)
{
    (void)unused;
    close(master);
    kill(leader, SIGKILL);
    waitpid(leader, NULL, 0);
    bp_buffer_fini(&shown);
}

void start_on_terminal(const char *script)
{
    ck_assert_int_eq(openpty(&master, &slave, NULL, NULL, &(struct winsize){20, 100, 0, 0}), 0);
    tcgetattr(slave, &first_modes);
    if ((leader = fork()) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(SIGTSTP, SIG_DFL);
        signal(SIGTTOU, SIG_DFL);
        close(master);
        setsid();
        ioctl(slave, TIOCSCTTY, 0);
        for (int descriptor = 0; descriptor < 3; descriptor++)
            dup2(slave, descriptor);
        setenv("TERM", "xterm", 1);
        execl("/bin/sh", "sh", "-c", test_format("trap : INT QUIT; set -m; %s", script), NULL);
        _exit(127);
    }
    fcntl(master, F_SETFL, O_NONBLOCK);
    test_defer(hang_up, &shown);
}

static const char *output(void)
{
    char bytes[4096];
    for (ssize_t size; (size = read(master, bytes, sizeof bytes)) > 0;)
        bp_buffer_put(&shown, bytes, (size_t)size);
    return bp_buffer_text(&shown);
}

const char *type_and_see(const char *keys, const char *text)
{
    if (*keys) {
        output();
        bp_buffer_clear(&shown);
        ck_assert_int_eq(write(master, keys, strlen(keys)), strlen(keys));
    }
    wait_until(strstr(output(), text));
    return output();
}

bool modes_are_restored(void)
{
    struct termios modes;
    tcgetattr(slave, &modes);
    return modes.c_lflag == first_modes.c_lflag && modes.c_cc[VINTR] == first_modes.c_cc[VINTR] &&
           !(fcntl(slave, F_GETFL) & O_NONBLOCK);
}

void resize_terminal(unsigned short lines, unsigned short columns)
{
    ioctl(master, TIOCSWINSZ, &(struct winsize){lines, columns, 0, 0});
}

pid_t foreground_job(void)
{
    return tcgetpgrp(master);
}
