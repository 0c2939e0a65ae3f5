/* What a session asks for, and how that is put to each kind of runtime. */
#ifndef SERVER_LIVE_REQUEST_H
#define SERVER_LIVE_REQUEST_H

#include "base/error.h"
#include "schema/ipc.h"

#define LIVE_RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"

typedef enum {
    LIVE_COUNTS_DEFAULT, /* what the host finds cheap enough */
    LIVE_COUNTS_NONE,
    LIVE_COUNTS_CALLS,
    LIVE_COUNTS_BLOCKS,
    LIVE_COUNTS_COVERED /* whether each block ran */
} live_counts;

/* The names from LIVE_COUNTS_NONE on, and NULL. */
extern const char *const live_counts_names[];

/* A session with a heap snapshot records nothing else. */
typedef enum { LIVE_NO_HEAP, LIVE_HEAP_NOW, LIVE_HEAP_AT_END } live_heap;

/* Zero is the default of every member. */
typedef struct {
    uint64_t interval_ns;
    live_counts counts;
    const char *const *filters;
    size_t filter_count;
    const char *const *providers; /* more events; each a list in dotnet-trace's syntax */
    size_t provider_count;
    uint32_t buffer_megabytes;
    live_heap heap;
    bool memory; /* allocations, and which of them stay alive */
    bool without_samples;
    bool cpu_clock;   /* leave out the time in which a thread is blocked */
    bool is_brief;    /* names may wait for its end */
    bool launched;    /* the process was started by us, given these options */
    bool holds_forks; /* a forked child waits to be resumed, as a new process does */
} live_options;

/* Adds NAME[:KEYWORDS[:LEVEL[:ARGUMENTS]]],... to the request. */
int live_parse_providers(const char *text, bp_ipc_collect *request, bp_error *error);

/* Whether .NET's JIT is asked to count. Its counts have no lines, so they cannot tell coverage. */
static inline bool live_counts_suit_jit(live_counts counts)
{
    return counts == LIVE_COUNTS_CALLS || counts == LIVE_COUNTS_BLOCKS;
}

typedef enum {
    LIVE_TO_PROVIDER,
    LIVE_TO_DOTNET,
    LIVE_TO_DOTNET_IN_PAGE,
    LIVE_TO_DOTNET_WITH_COMPANION, /* blockpipe-dotnet's runtime, which only samples... */
    LIVE_TO_COMPANION,             /* ...and its provider, which only counts */
    LIVE_RECIPIENT_COUNT
} live_recipient;

/* Appends the command that starts the session, or refuses what the runtime cannot give. */
int live_put_request(const live_options *options, live_recipient recipient, bp_buffer *message,
                     bp_error *error);

#endif
