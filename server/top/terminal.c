#include "server/top/terminal.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/array.h"

/* The second screen, no cursor and no wrapping; and the reverse. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[m\033[?7h\033[?25h\033[?1049l"

static const int FATAL_SIGNALS[] = {SIGQUIT, SIGABRT, SIGSEGV, SIGBUS,  SIGFPE, SIGILL,
                                    SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGSYS, SIGTRAP};

/* Signal handlers use these. */
static volatile sig_atomic_t has_screen;
static volatile sig_atomic_t has_modes;
static struct termios earlier_modes;
static struct sigaction earlier_actions[NSIG];

static void send_text(const char *text)
{
    ssize_t written = write(STDOUT_FILENO, text, strlen(text));
    (void)written; /* a terminal that is gone needs nothing */
}

static void give_back(void)
{
    if (has_screen)
        send_text(LEAVE_SCREEN);
    if (has_modes)
        tcsetattr(STDIN_FILENO, TCSANOW, &earlier_modes);
    has_screen = has_modes = false;
}

static void take(void)
{
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return;
    if (has_modes || tcgetattr(STDIN_FILENO, &earlier_modes) == 0) {
        struct termios modes = earlier_modes;
        modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        modes.c_cc[VINTR] = _POSIX_VDISABLE; /* as a signal it would kill a launched command */
        modes.c_cc[VMIN] = 1;
        modes.c_cc[VTIME] = 0;
        has_modes = true;
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    if (!has_screen) {
        has_screen = true;
        send_text(ENTER_SCREEN);
    }
}

static void on_fatal_signal(int signal_number)
{
    give_back();
    sigaction(signal_number, &earlier_actions[signal_number], NULL);
    raise(signal_number);
}

static void give_buffer(uv_handle_t *input, size_t suggested_size, uv_buf_t *buffer)
{
    (void)suggested_size;
    top_terminal *terminal = input->data;
    *buffer = uv_buf_init(terminal->keys, sizeof terminal->keys);
}

static void on_input(uv_stream_t *input, ssize_t size, const uv_buf_t *buffer)
{
    top_terminal *terminal = input->data;
    if (size > 0)
        terminal->on_keys(terminal->user, buffer->base, (size_t)size);
    else if (size < 0)
        uv_read_stop(input);
}

/* A job in the background must not read what is typed to the shell. */
static void take_if_in_front(top_terminal *terminal)
{
    take();
    if (terminal->reads_keys && has_screen)
        uv_read_start((uv_stream_t *)&terminal->input, give_buffer, on_input);
    else if (terminal->reads_keys)
        uv_read_stop((uv_stream_t *)&terminal->input);
    terminal->on_repaint(terminal->user);
}

static void on_signal(void *user, int signal_number)
{
    top_terminal *terminal = user;
    if (signal_number == SIGTSTP) {
        give_back();
        signal_set_raise(&terminal->signals, SIGTSTP);
    }
    take_if_in_front(terminal);
}

bool top_terminal_is_available(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

void top_terminal_open(top_terminal *terminal, uv_loop_t *loop)
{
    atexit(give_back);
    for (size_t index = 0; index < BP_COUNT_OF(FATAL_SIGNALS); index++)
        sigaction(FATAL_SIGNALS[index], &(struct sigaction){.sa_handler = on_fatal_signal},
                  &earlier_actions[FATAL_SIGNALS[index]]);
    terminal->signals = (signal_set){{SIGWINCH, SIGTSTP, SIGCONT}, on_signal, .user = terminal};
    signal_set_start(&terminal->signals, loop);
    terminal->reads_keys =
        isatty(STDIN_FILENO) && uv_tty_init(loop, &terminal->input, STDIN_FILENO, 1) == 0;
    terminal->input.data = terminal;
    terminal->is_open = true;
    take_if_in_front(terminal);
}

void top_terminal_close(top_terminal *terminal)
{
    if (!terminal->is_open)
        return;
    terminal->is_open = false;
    give_back();
    for (size_t index = 0; index < BP_COUNT_OF(FATAL_SIGNALS); index++)
        sigaction(FATAL_SIGNALS[index], &earlier_actions[FATAL_SIGNALS[index]], NULL);
    signal_set_close(&terminal->signals);
    if (terminal->reads_keys)
        uv_close((uv_handle_t *)&terminal->input, NULL);
}

bool top_terminal_size(size_t *columns, size_t *lines)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *columns = size.ws_col > 0 ? size.ws_col : 80;
    *lines = size.ws_row > 0 ? size.ws_row : 24;
    return has_screen;
}
