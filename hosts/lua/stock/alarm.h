/* Gets the attention of the thread that runs a state. Lua lets a hook be set from a signal handler
 * on that thread, but not from another thread. The signal is SIGURG, which is harmless if it comes
 * late; a handler that was there before still gets its own. */
#ifndef HOSTS_LUA_STOCK_ALARM_H
#define HOSTS_LUA_STOCK_ALARM_H

#define BPLUA_MAX_ALARMS 1024

typedef struct bplua_alarm bplua_alarm;

/* `ring` will run on the calling thread, in a signal handler. NULL if there are too many. */
bplua_alarm *bplua_alarm_create(void (*ring)(void *user), void *user);
void bplua_alarm_destroy(bplua_alarm *alarm);

/* Any thread. */
void bplua_alarm_raise(bplua_alarm *alarm);

#endif
