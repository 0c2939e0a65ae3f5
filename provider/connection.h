/* Connections that each serve one command. The caller holds pump_lock alone. */
#ifndef PROVIDER_CONNECTION_H
#define PROVIDER_CONNECTION_H

#include "provider/state.h"

#define BP_MAX_CONNECTIONS 256 /* that are no session; one more evicts the oldest */
#define BP_FIRST_RETRY_NS (10 * BP_MILLISECOND)

/* An address to which one idle connection is kept open. */
typedef struct {
    bp_link link;
    bool awaits_resume;
    bool is_connected;
    uint64_t retry_at_ns;
    uint64_t retry_delay_ns;
    char address[];
} bp_port;

typedef struct {
    bp_link link;
    bp_provider *provider;
    bp_stream *stream;
    bp_port *port; /* NULL if it was accepted */
    bool is_idle;  /* it is its port's open bp_connection */
    bool has_command;
    uint64_t stopping_id; /* the session whose end it waits for */
    bp_buffer bytes;      /* of the command */
} bp_connection;

/* Takes the stream. NULL if memory ran out. */
bp_connection *bp_connection_add(bp_provider *provider, bp_stream *stream);
void bp_connection_drop(bp_connection *peer);
bp_connection *bp_next_connection(const bp_provider *provider, const bp_connection *peer);

/* For one whose `stopping_id` is set. It may drop the connection. */
void bp_connection_answer_stop_if_done(bp_connection *peer);

void bp_port_back_off(bp_port *waiting);

#endif
