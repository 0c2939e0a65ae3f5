#include "server/live/request.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "schema/event_sources.h"
#include "schema/memory_events.h"

#define DEFAULT_BUFFER_MEGABYTES 256
#define SAMPLE_KEYWORDS UINT64_C(0xF00000000000)
#define NAME_KEYWORDS UINT64_C(0x20018)        /* modules, compiled methods and their IL maps */
#define COUNT_KEYWORDS UINT64_C(0x140000A0018) /* also types, method details and counts */
#define STALL_KEYWORDS UINT64_C(0xC000)        /* exceptions and contention */
#define METER_KEYWORDS UINT64_C(2)
#define SURVIVOR_KEYWORDS UINT64_C(0x400000)

/* Cuts off the next field. A separator between double quotes does not count. */
static char *next_field(char **rest, char separator)
{
    char *field = *rest;
    char *end = field;
    for (bool quoted = false; *end && (quoted || *end != separator); end++)
        quoted ^= *end == '"';
    *rest = *end ? end + 1 : end;
    *end = 0;
    return field + strspn(field, " ");
}

static bool parse_keywords(const char *text, uint64_t *keywords)
{
    char *end = NULL;
    if (!*text)
        return true;
    if (strcmp(text, "*") == 0) {
        *keywords = UINT64_MAX;
        return true;
    }
    errno = 0;
    *keywords = strtoull(text, &end, 16);
    return isxdigit((unsigned char)*text) && !*end && errno == 0;
}

static bool parse_level(const char *text, uint32_t *level)
{
    static const char *const names[] = {"LogAlways", "Critical",      "Error",
                                        "Warning",   "Informational", "Verbose"};
    for (uint32_t index = 0; index < BP_COUNT_OF(names); index++) {
        if (strcasecmp(text, names[index]) == 0 || (text[0] == (char)('0' + index) && !text[1])) {
            *level = index;
            return true;
        }
    }
    return !*text;
}

/* A provider that is named twice gets what both ask for. */
static void add_provider(bp_ipc_collect *request, const char *name, uint64_t keywords,
                         uint32_t level, const char *arguments)
{
    bp_ipc_provider *known = (bp_ipc_provider *)bp_ipc_collect_find(request, name);
    if (!known) {
        bp_ipc_collect_add(request, name, keywords, level, arguments);
        return;
    }
    known->keywords |= keywords;
    if (level > known->level)
        known->level = level;
    bp_buffer joined = {0};
    bp_buffer_printf(&joined, "%s%s%s", known->arguments,
                     *known->arguments && *arguments ? ";" : "", arguments);
    bp_free(NULL, known->arguments);
    known->arguments = bp_buffer_take_text(&joined);
}

static int parse_provider(char *text, bp_ipc_collect *request, bp_error *error)
{
    const char *name = next_field(&text, ':');
    const char *keywords_text = next_field(&text, ':');
    const char *level_text = next_field(&text, ':');
    uint64_t keywords = 0;
    uint32_t level = BP_LEVEL_INFORMATION;
    if (!*name)
        return bp_fail(error, -EINVAL,
                       "a provider has no name; write NAME[:KEYWORDS[:LEVEL[:KEY=VALUE;...]]]");
    if (!parse_keywords(keywords_text, &keywords))
        return bp_fail(error, -EINVAL, "the keywords of %s must be hexadecimal or *, not '%s'",
                       name, keywords_text);
    if (!parse_level(level_text, &level))
        return bp_fail(error, -EINVAL,
                       "the level of %s must be 0 to 5 or a name such as Verbose, not '%s'", name,
                       level_text);
    add_provider(request, name, keywords, level, text);
    return 0;
}

int live_parse_providers(const char *text, bp_ipc_collect *request, bp_error *error)
{
    char *copy = bp_copy_string(NULL, text);
    int status = 0;
    for (char *rest = copy; *rest && status == 0;)
        status = parse_provider(next_field(&rest, ','), request, error);
    bp_free(NULL, copy);
    return status;
}

static void ask_for_records(const live_options *options, bp_ipc_collect *request)
{
    bp_buffer arguments = {0};
    if (options->interval_ns != 0)
        bp_buffer_printf(&arguments, "interval=%" PRIu64, options->interval_ns);
    if (options->has_counts)
        bp_ipc_put_argument(&arguments, "counts", profile_counts_names[options->counts]);
    for (size_t index = 0; index < options->filter_count; index++)
        bp_ipc_put_argument(&arguments, "filter", options->filters[index]);
    if (options->cpu_clock)
        bp_ipc_put_argument(&arguments, "clock", "cpu");
    if (options->holds_forks)
        bp_ipc_put_argument(&arguments, "children", "1");
    if (options->holds_forks && options->adds_up_forks)
        bp_ipc_put_argument(&arguments, "inherit", "1");
    add_provider(request, BP_SOURCE_BLOCKPIPE, UINT64_MAX, BP_LEVEL_VERBOSE,
                 bp_buffer_text(&arguments));
    bp_buffer_fini(&arguments);
}

static void ask_provider(const live_options *options, bp_ipc_collect *request)
{
    ask_for_records(options, request);
    /* Coverage may stay on for days, and nothing else in it grows with time. */
    if (options->counts == PROFILE_COUNTS_COVERED && options->without_samples && !options->memory)
        return;
    if (options->memory)
        add_provider(request, BP_SOURCE_METRICS, METER_KEYWORDS, BP_LEVEL_INFORMATION,
                     "SessionId=Blockpipe;Metrics=Blockpipe");
    add_provider(request, BP_SOURCE_RUNTIME,
                 BP_KEYWORD_GC | (options->memory ? BP_KEYWORD_ALLOCATIONS : 0), BP_LEVEL_VERBOSE,
                 "");
}

static int ask_dotnet(const live_options *options, live_recipient recipient,
                      bp_ipc_collect *request, bp_error *error)
{
    bool lacks_counts =
        options->counts > PROFILE_COUNTS_NONE && recipient != LIVE_TO_DOTNET_WITH_COMPANION;
    if (lacks_counts && recipient == LIVE_TO_DOTNET_IN_PAGE)
        return bp_fail(error, -ENOTSUP,
                       ".NET's own diagnostics in a page cannot count; build the app with the "
                       "package Blockpipe.Browser, or record without counts");
    if (lacks_counts && !options->launched)
        return bp_fail(
            error, -ENOTSUP,
            ".NET counts only if told to at its start; start it with 'blockpipe-dotnet APP.dll' or "
            "under 'blockpipe collect', or record without counts");
    /* The companion names its own functions, but a session must have a provider. */
    if (recipient == LIVE_TO_DOTNET_WITH_COMPANION && options->without_samples &&
        !options->memory) {
        ask_for_records(options, request);
        return 0;
    }
    request->rundown_keywords = BP_IPC_DEFAULT_RUNDOWN;
    /* Enabling the runtime's provider runs managed code, which kills a page whose assets are still
     * loading. Rundowns bring the names instead. */
    if (recipient == LIVE_TO_DOTNET_IN_PAGE && !options->memory)
        return 0;
    bool counts = lacks_counts && live_counts_suit_jit(options->counts);
    add_provider(request, BP_SOURCE_RUNTIME, counts ? COUNT_KEYWORDS : NAME_KEYWORDS,
                 BP_LEVEL_VERBOSE, "");
    /* Its counters start a thread and compile code, which the JIT's counts should not include. */
    if (options->memory && !counts && recipient != LIVE_TO_DOTNET_IN_PAGE)
        add_provider(request, "System.Runtime", 0, BP_LEVEL_INFORMATION,
                     "EventCounterIntervalSec=1");
    /* Pauses wait for --memory, since .NET reports one for each sample too. */
    uint64_t memory = BP_KEYWORD_GC | BP_KEYWORD_ALLOCATIONS | SURVIVOR_KEYWORDS;
    add_provider(request, BP_SOURCE_RUNTIME, STALL_KEYWORDS | (options->memory ? memory : 0),
                 BP_LEVEL_VERBOSE, "");
    return 0;
}

static int ask_for_heap(live_heap heap, bool is_dotnet, bp_ipc_collect *request, bp_error *error)
{
    if (heap == LIVE_HEAP_AT_END && is_dotnet)
        return bp_fail(
            error, -ENOTSUP,
            ".NET lists its heap only when a session starts; run 'blockpipe heap -p PID' "
            "at the moment that you want, without --duration");
    add_provider(request, BP_SOURCE_RUNTIME, BP_KEYWORDS_HEAP_SNAPSHOT, BP_LEVEL_VERBOSE, "");
    if (heap == LIVE_HEAP_AT_END)
        add_provider(request, BP_SOURCE_BLOCKPIPE, UINT64_MAX, BP_LEVEL_VERBOSE,
                     "counts=none;heap=end");
    return 0;
}

int live_put_request(const live_options *options, live_recipient recipient, bp_buffer *message,
                     bp_error *error)
{
    bool is_dotnet = recipient != LIVE_TO_PROVIDER && recipient != LIVE_TO_COMPANION;
    bp_ipc_collect request = {.buffer_megabytes = options->buffer_megabytes, .stacks = true};
    if (request.buffer_megabytes == 0)
        request.buffer_megabytes = DEFAULT_BUFFER_MEGABYTES;
    if (options->heap == LIVE_NO_HEAP && !options->without_samples)
        add_provider(&request, BP_SOURCE_SAMPLES, SAMPLE_KEYWORDS, BP_LEVEL_INFORMATION, "");
    int status = 0;
    if (options->heap != LIVE_NO_HEAP)
        status = ask_for_heap(options->heap, is_dotnet, &request, error);
    else if (is_dotnet)
        status = ask_dotnet(options, recipient, &request, error);
    else if (recipient == LIVE_TO_COMPANION)
        ask_for_records(options, &request);
    else
        ask_provider(options, &request);
    for (size_t index = 0; index < options->provider_count && status == 0; index++)
        status = live_parse_providers(options->providers[index], &request, error);
    bp_ipc_put_collect(message, &request, 0);
    bp_ipc_collect_fini(&request);
    if (status == 0 && message->failed)
        return bp_fail(error, -E2BIG,
                       "the filters and providers pass the protocol's 64 KiB; give fewer");
    return status;
}
