#include "server/cli/stop_requests.h"

#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void cli_catch_stop_signals(signal_set *stop, uv_loop_t *loop,
                            void (*on_signal)(void *user, int signal_number), void *user)
{
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    *stop = (signal_set){
        {SIGINT, SIGTERM, hangup.sa_handler == SIG_IGN ? 0 : SIGHUP}, on_signal, .user = user};
    signal_set_start(stop, loop);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* A background job that read its terminal would be stopped, and a file's lines are no key press. */
static bool input_is_a_person(void)
{
    struct stat input;
    if (isatty(STDIN_FILENO))
        return tcgetpgrp(STDIN_FILENO) == getpgrp() || tcgetpgrp(STDIN_FILENO) < 0;
    return fstat(STDIN_FILENO, &input) == 0 && (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode));
}

/* libuv would make the descriptor non-blocking for the shell that shares it too. */
bool cli_enter_was_pressed(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char bytes[256];
    if (poll(&input, 1, 0) <= 0 || !input_is_a_person())
        return false;
    ssize_t size = read(STDIN_FILENO, bytes, sizeof bytes);
    return size > 0 && (memchr(bytes, '\n', (size_t)size) || memchr(bytes, '\r', (size_t)size));
}
