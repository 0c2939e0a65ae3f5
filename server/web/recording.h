/* A trace that the server holds. It is a file, so one that nobody looks at costs no more than a
 * copy. A discarded one stays until its room is needed or the server stops. */
#ifndef SERVER_WEB_RECORDING_H
#define SERVER_WEB_RECORDING_H

#include "server/live/recorder.h"
#include "server/web/folder.h"
#include "server/web/reading.h"
#include "server/web/state.h"

#define WEB_MAX_RECORDINGS 1024
#define WEB_MAX_READINGS 4 /* only the recordings that were looked at last stay read */

typedef enum {
    WEB_ATTACHING,
    WEB_RECORDING,
    WEB_STOPPING,
    WEB_FINISHED,
    WEB_FAILED /* before it had any bytes */
} web_recording_state;

typedef struct web_recording {
    web_server *server;
    uint64_t id; /* 0 for one that is never listed */
    web_recording_state state;
    web_facts facts;
    uint64_t pid, peer; /* at most one is set: the local process, or the hub's peer */
    FILE *file;         /* unbuffered */
    bool is_in_folder;
    uint64_t size;
    uint64_t stored_bytes; /* the size, or 0 for a file of the user's that is read where it is */
    web_reading *reading;  /* or NULL */
    uint64_t read_at;      /* the server's count of reads */
    live_recorder *recorder;
    live_sink sink;
    /* Optional. Called from the loop when it has finished or failed; it may destroy it. */
    void (*on_done)(void *user);
    void *user;
} web_recording;

typedef enum {
    WEB_UNLISTED, /* as for a scrape */
    WEB_PASSING,  /* listed, but never put into the server's folder */
    WEB_LASTING
} web_lifetime;

/* Starts as a finished, empty one. Fails if the others have taken all the room. */
int web_recording_create(web_server *server, const char *title, web_lifetime lifetime,
                         web_recording **recording, bp_error *error);

/* Also deletes its files. Accepts NULL. */
void web_recording_destroy(web_recording *recording);

/* Fails if the disk is full or, after keeping what fits, at --max-size or --max-total-size. */
int web_recording_append(web_recording *recording, const void *bytes, size_t size, bp_error *error);

/* Gives a reference, which the caller releases. */
int web_recording_read(web_recording *recording, web_reading **reading, bp_error *error);

/* A duration of 0 records until it is stopped. */
void web_recording_attach(web_recording *recording, live_target *target,
                          const live_options *options, uint64_t duration_ns);
void web_recording_stop(web_recording *recording);

/* Discarding stops it. */
void web_recording_set_discarded(web_recording *recording, bool is_discarded);

/* The server takes it, also when it has too many. */
int web_list_recording(web_server *server, web_recording *recording, bp_error *error);

/* NULL if there is none. It may be a discarded one. */
web_recording *web_find_recording(const web_server *server, uint64_t id);

/* These list what the server's folder holds, and leave in it all that is not discarded. */
int web_load_recordings(web_server *server, bp_error *error);
void web_close_recordings(web_server *server);

#endif
