/* Records one or many processes into sinks: it takes them from a source, runs a session with each,
 * and ends when they have. It keeps no profile, and prints nothing. */
#ifndef SERVER_LIVE_RECORDER_H
#define SERVER_LIVE_RECORDER_H

#include "server/live/feed.h"
#include "server/live/sink.h"
#include "server/live/source.h"

#define LIVE_MAX_SINKS 2

typedef enum {
    LIVE_FIRST_PROCESS,
    LIVE_EACH_PROCESS, /* to traces of its own */
    LIVE_ALL_JOINTLY
} live_grouping;

/* One process's part. */
typedef struct {
    const live_identity *process;
    const live_summary *summary;
    char *program;     /* as from procfs_own_program(), when its trace began to flow */
    uint64_t start_ns; /* by uv_hrtime() */
    bool was_stopped;  /* it was asked to end its trace */
} live_recording;

/* Zero is the default of every member. What they point to must outlive the recorder. */
typedef struct {
    live_choice choice;
    live_options session;
    live_grouping grouping;
    uint64_t duration_ns; /* from the first recording's start; then as live_recorder_stop() */
    uint64_t most_bytes;  /* stop when this many have arrived */
    const live_sink *sinks[LIVE_MAX_SINKS];

    /* They may stop the recorder, but only on_done may destroy it. */
    void (*on_begin)(void *user, const live_recording *recording); /* its trace is flowing */
    void (*on_end)(void *user, const live_recording *recording);
    void (*on_message)(void *user, live_severity severity, const char *text);
    void (*on_done)(void *user); /* the last call: all sinks are closed */
    void *user;
} live_recorder_options;

typedef struct live_recorder live_recorder;

/* Copies the options. Nothing happens before the loop runs. */
live_recorder *live_recorder_start(uv_loop_t *loop, const live_recorder_options *options);

/* Has the traces finished, and then sends a launched command the signal, unless that is 0. */
void live_recorder_interrupt(live_recorder *recorder, int signal_number);

/* The same with SIGTERM, after which the command's status does not count. */
void live_recorder_stop(live_recorder *recorder);

/* Keeps what has arrived, signals a launched command, and waits for nothing. Not from a handler. */
void live_recorder_abandon(live_recorder *recorder, int signal_number);

/* If it is not done, the sinks are closed and nothing else is called. Accepts NULL. */
void live_recorder_destroy(live_recorder *recorder);

typedef struct {
    uint64_t start_ns; /* of the first recording, or 0 */
    size_t running;    /* how many processes are being recorded */
    size_t offered;    /* how many were tried */
    uint64_t bytes, samples, lost_events;
    uint64_t counted_ns; /* from the start to the latest snapshot; 0 if none */
    bool stopping, failed, command_is_running;
    int command_status;
} live_progress;

live_progress live_recorder_progress(const live_recorder *recorder);

#endif
