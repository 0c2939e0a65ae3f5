/* The diagnostics server: its listening socket and reverse connections.
 * The caller holds pump_lock alone. */
#ifndef PROVIDER_SERVER_H
#define PROVIDER_SERVER_H

#include "provider/state.h"

#define BP_MAX_PORTS 16

typedef enum {
    BP_OPENING_FIRST,   /* the program has yet to start; what fails goes to the host's `warn` */
    BP_OPENING_AWAITED, /* it is under way, and waits only for a tool that can be reached */
    BP_OPENING_QUIET    /* it is under way, and waits for nobody */
} bp_opening;

void bp_server_open(bp_provider *provider, bp_opening opening);

/* Reconnects ports and answers the stops that are done. Gives when it next has work. */
uint64_t bp_server_step(bp_provider *provider, uint64_t now_ns);

/* Whether some tool has yet to let the program start. */
bool bp_server_is_suspended(const bp_provider *provider);
void bp_server_resume(bp_provider *provider);

/* Accepts and makes no more connections; bp_server_close() drops the existing ones too. */
void bp_server_stop_listening(bp_provider *provider);
void bp_server_close(bp_provider *provider);

#endif
