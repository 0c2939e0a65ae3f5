/* A bounded queue of uploads, and the thread that sends them in order and tries again. One that
 * keeps failing lets the others pass. */
#ifndef SERVER_PUSH_QUEUE_H
#define SERVER_PUSH_QUEUE_H

#include "server/push/http_client.h"

#define PUSH_QUEUE_MAX_UPLOADS 128
#define PUSH_QUEUE_MAX_BYTES (16U << 20)

typedef struct {
    uint64_t delivered;
    uint64_t refused; /* by an answer that trying again would not change */
    uint64_t dropped; /* from a full queue, or left in it at the end */
    bp_error problem; /* the latest, or empty */
} push_totals;

typedef struct push_queue push_queue;

/* Takes the client, also when it fails. */
int push_queue_create(http_client *client, push_queue **queue, bp_error *error);

/* Takes `url` and `body`. A full queue drops its oldest. Never waits for the network. */
void push_queue_add(push_queue *queue, char *url, void *body, size_t size);

/* Gives a problem once, and the same problem again only after a success. */
bool push_queue_take_problem(push_queue *queue, bp_error *problem);

/* Waits at most `patience_ns` for what is queued, and frees the queue. */
push_totals push_queue_finish(push_queue *queue, uint64_t patience_ns);

#endif
