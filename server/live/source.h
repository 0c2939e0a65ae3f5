/* Turns a choice of targets into processes: it finds them, listens for them, or launches one. */
#ifndef SERVER_LIVE_SOURCE_H
#define SERVER_LIVE_SOURCE_H

#include "server/live/family.h"
#include "server/live/hub.h"
#include "server/live/launch.h"
#include "server/live/request.h"
#include "transport/http_server.h"
#include "transport/listener.h"

typedef enum {
    LIVE_NOTE,
    LIVE_NOTICE /* from a provider */,
    LIVE_WARNING,
    LIVE_FAILURE
} live_severity;

typedef struct {
    /* One of these is set. A name may also choose among those that connect. */
    live_target *process;
    const uint64_t *pids;
    const char *name;
    const char *socket;
    const char *listen;
    char **command;

    size_t pid_count;
    bool children;               /* their descendants too, also later ones */
    bool inject;                 /* load a provider into an interpreter that has none */
    const bp_http_options *http; /* for listening on a ws:// address */
    int command_streams[3];      /* as in live_launch_options */
    bool shields_command;        /* from the terminal's Ctrl+C, which must then be passed on */
} live_choice;

/* Fill the first group of members and zero the rest. */
typedef struct {
    uv_loop_t *loop;
    const live_choice *choice;
    const live_options *session;
    /* False declines a process, which is then left to run. It may be called during the start.
     * `is_chosen` is false for one that only turned up. */
    bool (*on_process)(void *user, live_target *process, bool is_chosen);
    void (*on_command_exit)(void *user);
    void (*tell)(void *user, live_severity severity, const char *format, ...)
        __attribute__((format(printf, 3, 4)));
    void *user;

    bool command_is_running;
    bool command_is_sdk; /* .NET's, whose own processes are not to be recorded */
    int command_status;  /* as a shell gives it */
    bp_listener *listener;

    /* Private. */
    live_hub *hub;
    uv_process_t command;
    live_relay relay;
    uint64_t scanned_ms;
    uint64_t command_exit_ms;
    live_family family;
    uint64_t root; /* the first process that was found */
} live_source;

int live_source_start(live_source *source, bp_error *error);

/* Call this regularly while more processes are wanted. */
void live_source_look_around(live_source *source);

/* Whether more processes may turn up, apart from those that anyone may connect to a listener. Call
 * this regularly too. */
bool live_source_expects_more(const live_source *source);

/* Signals the command and its descendants, unless they have the signal from the terminal. */
void live_source_signal(const live_source *source, int signal_number);

/* Also after a failed start. The structure must last until the loop has run again. */
void live_source_close(live_source *source);

#endif
