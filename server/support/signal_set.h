/* Three signals that are caught on a loop, by one handler. */
#ifndef SERVER_SUPPORT_SIGNAL_SET_H
#define SERVER_SUPPORT_SIGNAL_SET_H

#include <uv.h>

#define SIGNAL_SET_SIZE 3

/* Fill the first three members and zero the rest. */
typedef struct {
    int numbers[SIGNAL_SET_SIZE]; /* 0 for none */
    void (*on_signal)(void *user, int signal_number);
    void *user;
    uv_signal_t handles[SIGNAL_SET_SIZE];
} signal_set;

void signal_set_start(signal_set *set, uv_loop_t *loop);

/* Lets one of them do to this process what it would if it were not caught. */
void signal_set_raise(signal_set *set, int signal_number);

/* Accepts one that was not started. It must last until the loop has run again. */
void signal_set_close(signal_set *set);

#endif
