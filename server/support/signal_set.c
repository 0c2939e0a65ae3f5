#include "server/support/signal_set.h"

static void on_caught(uv_signal_t *handle, int signal_number)
{
    const signal_set *set = handle->data;
    set->on_signal(set->user, signal_number);
}

void signal_set_start(signal_set *set, uv_loop_t *loop)
{
    for (size_t index = 0; index < SIGNAL_SET_SIZE && set->numbers[index]; index++) {
        uv_signal_init(loop, &set->handles[index]);
        set->handles[index].data = set;
        uv_signal_start(&set->handles[index], on_caught, set->numbers[index]);
    }
}

void signal_set_raise(signal_set *set, int signal_number)
{
    uv_signal_t *handle = set->handles;
    while (handle->signum != signal_number)
        handle++;
    uv_signal_stop(handle);
    raise(signal_number);
    uv_signal_start(handle, on_caught, signal_number);
}

void signal_set_close(signal_set *set)
{
    for (size_t index = 0; index < SIGNAL_SET_SIZE && set->handles[index].data; index++)
        uv_close((uv_handle_t *)&set->handles[index], NULL);
}
