/* What a session asks for, and how that is put to each kind of runtime. */
#ifndef SERVER_LIVE_REQUEST_H
#define SERVER_LIVE_REQUEST_H

#include "base/error.h"
#include "schema/ipc.h"
#include "server/profile/count_mode.h"

/* A session with a heap snapshot records nothing else. */
typedef enum { LIVE_NO_HEAP, LIVE_HEAP_NOW, LIVE_HEAP_AT_END } live_heap;

/* Zero is the default of every member. */
typedef struct {
    uint64_t interval_ns;
    profile_counts counts;
    bool has_counts; /* otherwise a host counts what it finds cheap enough */
    const char *const *filters;
    size_t filter_count;
    const char *const *providers; /* more events; each a list in dotnet-trace's syntax */
    size_t provider_count;
    uint32_t buffer_megabytes;
    live_heap heap;
    bool memory; /* allocations, and which of them stay alive */
    bool without_samples;
    bool cpu_clock;     /* leave out the time in which a thread is blocked */
    bool is_brief;      /* names may wait for its end */
    bool launched;      /* the process was started by us, given these options */
    bool holds_forks;   /* a forked child waits to be resumed, as a new process does */
    bool adds_up_forks; /* so such a child need not repeat what its parent has sent */
} live_options;

static inline void live_choose_counts(live_options *options, profile_counts counts)
{
    options->counts = counts;
    options->has_counts = true;
}

static inline bool live_refuses_counts(const live_options *options)
{
    return options->has_counts && options->counts == PROFILE_COUNTS_NONE;
}

/* Adds NAME[:KEYWORDS[:LEVEL[:ARGUMENTS]]],... to the request. */
int live_parse_providers(const char *text, bp_ipc_collect *request, bp_error *error);

/* Whether .NET's JIT is asked to count. Its counts have no lines, so they cannot tell coverage. */
static inline bool live_counts_suit_jit(profile_counts counts)
{
    return counts == PROFILE_COUNTS_CALLS || counts == PROFILE_COUNTS_BLOCKS;
}

typedef enum {
    LIVE_TO_PROVIDER,
    LIVE_TO_DOTNET,
    LIVE_TO_DOTNET_IN_PAGE,
    LIVE_TO_DOTNET_WITH_COMPANION, /* blockpipe-dotnet's runtime, which only samples... */
    LIVE_TO_COMPANION,             /* ...and its provider, which only counts */
} live_recipient;

/* Appends the command that starts the session, or refuses what the runtime cannot give. */
int live_put_request(const live_options *options, live_recipient recipient, bp_buffer *message,
                     bp_error *error);

#endif
