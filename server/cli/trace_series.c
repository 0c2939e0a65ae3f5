#include "server/cli/trace_series.h"

#include <errno.h>
#include <unistd.h>

static int open_next(cli_series *series, bp_error *error)
{
    series->label.part += series->rotates;
    return cli_output_open(&series->output, series->plan, series->label, error);
}

int cli_series_open(cli_series *series, bp_error *error)
{
    int status = open_next(series, error);
    if (status == 0 && series->rotates)
        series->rotation = live_rotation_create();
    return status;
}

static int write_rotated(cli_series *series, bp_error *error)
{
    bp_buffer *ready = live_rotation_output(series->rotation);
    int status = cli_output_write(&series->output, ready->bytes, ready->size, error);
    bp_buffer_clear(ready);
    return status;
}

int cli_series_write(cli_series *series, const void *bytes, size_t size, bp_error *error)
{
    if (!series->rotation)
        return cli_output_write(&series->output, bytes, size, error);
    int status = live_rotation_feed(series->rotation, bytes, size, error);
    int written = write_rotated(series, error);
    return written != 0 ? written : status;
}

static int close_current(cli_series *series, bp_error *error)
{
    char *path = NULL;
    int status = cli_output_close(&series->output, &path, error);
    if (path && series->keep > 0)
        *bp_array_push(&series->closed) = path;
    else
        bp_free(NULL, path);
    return status;
}

static void delete_oldest(cli_series *series)
{
    unlink(series->closed.items[0]);
    bp_free(NULL, series->closed.items[0]);
    memmove(series->closed.items, series->closed.items + 1,
            --series->closed.count * sizeof(char *));
}

int cli_series_rotate(cli_series *series, bp_error *error)
{
    if (!live_rotation_end_file(series->rotation))
        return -EAGAIN;
    int status = write_rotated(series, error);
    if (status == 0)
        status = close_current(series, error);
    if (status == 0)
        status = open_next(series, error);
    if (status != 0)
        return status;
    if (series->keep > 0 && series->closed.count >= series->keep)
        delete_oldest(series);
    live_rotation_begin_file(series->rotation);
    return write_rotated(series, error);
}

int cli_series_close(cli_series *series, bp_error *error)
{
    int status = close_current(series, error);
    for (size_t index = 0; index < series->closed.count; index++)
        bp_free(NULL, series->closed.items[index]);
    bp_array_fini(&series->closed);
    live_rotation_destroy(series->rotation);
    return status;
}
