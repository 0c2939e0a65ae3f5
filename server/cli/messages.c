#include "server/cli/messages.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "server/support/display.h"
#include "server/support/format.h"
#include "server/support/output_file.h"

#define ERASE_LINE "\r\033[K"

static bool status_shown;

/* One write, so that a launched command's output cannot land inside the line. */
__attribute__((format(printf, 3, 0))) static void
write_line(const char *prefix, size_t status_columns, const char *format, va_list arguments)
{
    char *text = format_arguments(format, arguments);
    bp_buffer line = {0};
    bp_buffer_printf(&line, "%s%s", status_shown ? ERASE_LINE : "", prefix);
    status_shown = status_columns > 0;
    display_put_clipped(&line, text, status_shown ? status_columns - 1 : SIZE_MAX);
    if (!status_shown)
        bp_buffer_put_u8(&line, '\n');
    fputs(bp_buffer_text(&line), stderr);
    bp_free(NULL, text);
    bp_buffer_fini(&line);
}

int cli_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line("blockpipe: ", 0, format, arguments);
    va_end(arguments);
    return CLI_FAILURE;
}

void cli_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line("blockpipe: warning: ", 0, format, arguments);
    va_end(arguments);
}

void cli_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line("", 0, format, arguments);
    va_end(arguments);
}

void cli_show_note(const char *message)
{
    cli_note("%s", message);
}

void cli_show_warning(const char *message)
{
    fflush(stdout);
    cli_warn("%s", message);
}

void cli_status(const char *format, ...)
{
    size_t columns = display_columns(stderr);
    if (columns == 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line("", columns, format, arguments);
    va_end(arguments);
}

void cli_clear_status(void)
{
    if (status_shown)
        fputs(ERASE_LINE, stderr);
    status_shown = false;
}

int cli_flush_output(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_fail("cannot write to standard output: %s", strerror(errno));
    return status;
}

void cli_give_up(int status)
{
    output_file_remove_unfinished();
    _exit(cli_flush_output(status));
}

void cli_check(int status, const bp_error *error)
{
    if (status < 0)
        cli_give_up(cli_fail("%s", error->message));
}
