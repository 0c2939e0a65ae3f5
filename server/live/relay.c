#include "server/live/relay.h"

#include <unistd.h>

#include "base/array.h"

static void on_signal(uv_signal_t *handle, int signal_number)
{
    const live_relay *relay = handle->data;
    /* The kernel discards SIGTSTP for a group that no shell could continue. */
    kill(-relay->group, signal_number == SIGTSTP ? SIGSTOP : signal_number);
    if (signal_number == SIGWINCH)
        return;
    uv_signal_stop(handle);
    raise(signal_number);
    uv_signal_start(handle, on_signal, signal_number);
    kill(-relay->group, SIGCONT);
}

void live_relay_start(live_relay *relay, uv_loop_t *loop, pid_t group)
{
    static const int numbers[BP_COUNT_OF(relay->signals)] = {SIGTSTP, SIGQUIT, SIGWINCH};
    relay->group = group;
    for (size_t index = 0; index < BP_COUNT_OF(numbers); index++) {
        uv_signal_init(loop, &relay->signals[index]);
        relay->signals[index].data = relay;
        uv_signal_start(&relay->signals[index], on_signal, numbers[index]);
    }
}

void live_relay_close(live_relay *relay)
{
    for (size_t index = 0; relay->group != 0 && index < BP_COUNT_OF(relay->signals); index++)
        uv_close((uv_handle_t *)&relay->signals[index], NULL);
}

bool live_is_in_foreground(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (tcgetpgrp(descriptor) == getpgrp())
            return true;
    return false;
}
