/* Stands in for the terminal towards a command that was launched in a session of its own: Ctrl+Z,
 * Ctrl+\ and a change of size reach it as if it were in our job. Ctrl+C is left to the caller. */
#ifndef SERVER_LIVE_RELAY_H
#define SERVER_LIVE_RELAY_H

#include <stdbool.h>
#include <uv.h>

typedef struct {
    uv_signal_t signals[3];
    pid_t group; /* 0 unless started */
} live_relay;

void live_relay_start(live_relay *relay, uv_loop_t *loop, pid_t group);

/* Accepts a zeroed relay. The structure must last until the loop has run again. */
void live_relay_close(live_relay *relay);

/* Whether a Ctrl+C would reach this process, and so its children too. */
bool live_is_in_foreground(void);

#endif
