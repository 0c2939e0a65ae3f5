#include "server/cli/stop_requests.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"

static void on_signal_caught(uv_signal_t *handle, int signal_number)
{
    cli_stop_signals *stop = handle->data;
    stop->on_signal(stop->user, signal_number);
}

void cli_catch_stop_signals(cli_stop_signals *stop, uv_loop_t *loop,
                            void (*on_signal)(void *user, int signal_number), void *user)
{
    static const int numbers[BP_COUNT_OF(stop->signals)] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    stop->on_signal = on_signal;
    stop->user = user;
    for (size_t index = 0; index < BP_COUNT_OF(numbers); index++) {
        uv_signal_init(loop, &stop->signals[index]);
        stop->signals[index].data = stop;
        if (numbers[index] != SIGHUP || hangup.sa_handler != SIG_IGN)
            uv_signal_start(&stop->signals[index], on_signal_caught, numbers[index]);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

void cli_release_stop_signals(cli_stop_signals *stop)
{
    for (size_t index = 0; index < BP_COUNT_OF(stop->signals); index++)
        uv_close((uv_handle_t *)&stop->signals[index], NULL);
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
