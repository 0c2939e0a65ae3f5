/* A trace that the server holds. It is only ever a file: any prefix of a trace is a profile, so a
 * view reads what has arrived, and a recording that nobody looks at costs no more than a copy. */
#ifndef SERVER_WEB_RECORDING_H
#define SERVER_WEB_RECORDING_H

#include "server/live/recorder.h"
#include "server/web/state.h"

#define WEB_MAX_RECORDINGS 1024

typedef enum {
    WEB_ATTACHING,
    WEB_RECORDING,
    WEB_STOPPING,
    WEB_FINISHED,
    WEB_FAILED /* before it had any bytes */
} web_recording_state;

typedef struct web_recording {
    web_server *server;
    uint64_t id; /* 0 unless it is listed */
    web_recording_state state;
    char *title;
    char *runtime;      /* or NULL */
    char *message;      /* why it ended unasked, or NULL */
    uint64_t pid, peer; /* at most one is set: the local process, or the hub's peer */
    FILE *file;         /* unbuffered */
    uint64_t size;
    uint64_t stored_bytes; /* the size, or 0 for a file of the user's that is read where it is */
    live_recorder *recorder;
    live_sink sink;
    /* Optional. Called from the loop when it has finished or failed; it may destroy it. */
    void (*on_done)(void *user);
    void *user;
} web_recording;

/* Starts as a finished, empty one. Fails if the others have taken all the room. */
int web_recording_create(web_server *server, const char *title, web_recording **recording,
                         bp_error *error);
void web_recording_destroy(web_recording *recording);

/* Fails if the disk is full or, after keeping what fits, at --max-size or --max-total-size. */
int web_recording_append(web_recording *recording, const void *bytes, size_t size, bp_error *error);

/* A duration of 0 records until it is stopped. */
void web_recording_attach(web_recording *recording, live_target *target,
                          const live_options *options, uint64_t duration_ns);
void web_recording_stop(web_recording *recording);

/* The server takes it, also when it has too many. */
int web_list_recording(web_server *server, web_recording *recording, bp_error *error);
void web_discard_recording(web_server *server, web_recording *recording);

/* NULL if there is none. */
web_recording *web_find_recording(const web_server *server, uint64_t id);

#endif
