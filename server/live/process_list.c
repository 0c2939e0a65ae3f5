#include "server/live/process_list.h"

#include <inttypes.h>

#include "server/support/display.h"
#include "server/support/json.h"

#define PID_COLUMNS 7
#define MAX_RUNTIME_COLUMNS 24
#define LEAST_COMMAND_COLUMNS 20

void live_print_processes_json(const live_processes *processes)
{
    json_writer json = {.stream = stdout};
    json_begin_array(&json, NULL);
    for (size_t index = 0; index < processes->count; index++) {
        const live_process *process = &processes->items[index];
        json_begin_object(&json, NULL);
        json_put_count(&json, "pid", process->pid);
        json_put_text(&json, "runtime", process->runtime);
        json_put_text(&json, "command", process->command);
        json_put_text(&json, "socket", process->socket_path);
        json_end_object(&json);
    }
    json_end_array(&json);
    putchar('\n');
}

static void print_row(const live_process *process, size_t runtime_columns, size_t command_columns)
{
    bp_buffer line = {0};
    bp_buffer_printf(&line, "%*" PRIu64 "  ", PID_COLUMNS, process->pid);
    size_t used = display_put_clipped(&line, process->runtime, runtime_columns);
    bp_buffer_printf(&line, "%*s  ", (int)(runtime_columns - used), "");
    display_put_clipped(&line, process->command, command_columns);
    puts(bp_buffer_text(&line));
    bp_buffer_fini(&line);
}

void live_print_processes(const live_processes *processes)
{
    size_t runtime_columns = strlen("RUNTIME");
    for (size_t index = 0; index < processes->count; index++) {
        size_t width = display_width(processes->items[index].runtime);
        if (width > runtime_columns)
            runtime_columns = width < MAX_RUNTIME_COLUMNS ? width : MAX_RUNTIME_COLUMNS;
    }
    size_t taken = PID_COLUMNS + runtime_columns + 4;
    size_t columns = display_columns(stdout);
    size_t command_columns = columns >= taken + LEAST_COMMAND_COLUMNS ? columns - taken : SIZE_MAX;
    printf("%*s  %-*s  COMMAND\n", PID_COLUMNS, "PID", (int)runtime_columns, "RUNTIME");
    for (size_t index = 0; index < processes->count; index++)
        print_row(&processes->items[index], runtime_columns, command_columns);
}
