/* Gets the attention of the thread that runs a state. Lua lets a hook be set from a signal handler
 * on that thread, but not from another thread. The signal is SIGURG, which is harmless if it comes
 * late; a handler that was there before still gets its own. */
#ifndef HOSTS_LUA_ALARM_ALARM_H
#define HOSTS_LUA_ALARM_ALARM_H

#include <stdbool.h>
#include <stdint.h>

#define BPLUA_MAX_ALARMS 1024

typedef struct bplua_alarm bplua_alarm;

/* `ring` will run on the calling thread, in a signal handler. NULL if there are too many. */
bplua_alarm *bplua_alarm_create(void (*ring)(void *user), void *user);

/* One that serves only to hold the thread. It leaves the program's signals alone until then. */
bplua_alarm *bplua_alarm_create_quiet(void);
void bplua_alarm_destroy(bplua_alarm *alarm);

/* Makes it ring on the calling thread from now on, or on none. */
void bplua_alarm_move_here(bplua_alarm *alarm);
void bplua_alarm_silence(bplua_alarm *alarm);

/* Any thread. The system's id of the one that it rings on, or 0. */
uint64_t bplua_alarm_thread(const bplua_alarm *alarm);

/* Whether the caller's thread is the one that it rings on, or did before it was silenced. */
bool bplua_alarm_is_here(const bplua_alarm *alarm);

/* Any thread. A thread that the last signal found waiting gets no other until it has answered, so
 * that a sleep which starts anew each time still ends. */
void bplua_alarm_raise(bplua_alarm *alarm);
void bplua_alarm_answer(bplua_alarm *alarm);

/* On another thread: rings, and holds the state's thread in the handler if it was waiting in a
 * system call, where it is not in malloc() or in the middle of changing the state. If this gives
 * true, the caller has the state to itself until it releases the thread. It must not use stdio
 * meanwhile: a thread that waits in fflush(NULL) has the lock that fopen() needs. */
bool bplua_alarm_hold(bplua_alarm *alarm);

/* The same, also if it is silenced. The state may have gone to another thread since. */
bool bplua_alarm_hold_last_thread(bplua_alarm *alarm);

/* As bplua_alarm_hold(), wherever the thread is. Until the release, the caller must take no lock
 * and must not allocate. Gives the CPU time that the thread has used. */
bool bplua_alarm_hold_anywhere(bplua_alarm *alarm, uint64_t *cpu_ns);

void bplua_alarm_release(bplua_alarm *alarm);

#endif
