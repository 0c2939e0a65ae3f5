/* Takes over the terminal for a full-screen view, and gives it back however the program is
 * suspended or ends. There is one terminal, so there is one of these at a time. */
#ifndef SERVER_TOP_TERMINAL_H
#define SERVER_TOP_TERMINAL_H

#include <stdbool.h>

#include "server/support/signal_set.h"

typedef struct {
    void (*on_keys)(void *user, const char *keys, size_t size);
    void (*on_repaint)(void *user); /* after a resize, or on coming back to the foreground */
    void *user;

    /* Private. */
    bool is_open;
    bool reads_keys;
    uv_tty_t input;
    signal_set signals;
    char keys[256];
} top_terminal;

/* Whether standard output is a terminal that can move its cursor. */
bool top_terminal_is_available(void);

void top_terminal_open(top_terminal *terminal, uv_loop_t *loop);

/* Accepts one that is not open. The structure must last until the loop has run again. */
void top_terminal_close(top_terminal *terminal);

/* False while there is no screen to paint on. */
bool top_terminal_size(size_t *columns, size_t *lines);

#endif
