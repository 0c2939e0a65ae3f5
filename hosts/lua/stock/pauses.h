/* The collector's pauses. Stock Lua tells nobody of them, so each sample's signal looks whether the
 * collector is at work. A pause lasts from the first that finds it so until the program goes on,
 * and at least one interval, which is what short ones take on average for each that is found. */
#ifndef HOSTS_LUA_STOCK_PAUSES_H
#define HOSTS_LUA_STOCK_PAUSES_H

#include "stock/state.h"

/* In the signal handler. */
void bplua_pauses_look(bplua_state *state);

/* At a poll. */
void bplua_pauses_report(bplua_state *state);

#endif
