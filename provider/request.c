#include "provider/request.h"

#include <errno.h>
#include <strings.h>

#include "base/glob.h"
#include "provider/platform.h"
#include "schema/dotnet_pgo.h"
#include "schema/event_sources.h"
#include "schema/memory_events.h"

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return value < least ? least : value > most ? most : value;
}

static uint64_t size_of_unit(const char *name, uint64_t bare_ns)
{
    static const char *const names[] = {"ns", "us", "ms", "s"};
    uint64_t size = 1;
    name += strspn(name, " ");
    if (strcmp(name, "\u00b5s") == 0 || strcmp(name, "\u03bcs") == 0) /* either mu */
        name = "us";
    for (size_t index = 0; index < BP_COUNT_OF(names); index++, size *= 1000)
        if (strcasecmp(name, names[index]) == 0)
            return size;
    return *name ? 0 : bare_ns;
}

/* strtod() would follow the program's locale. */
bool bp_parse_time(const char *text, uint64_t unit_ns, uint64_t *time_ns)
{
    size_t whole = strspn(text, "0123456789");
    bool has_point = text[whole] == '.' || text[whole] == ',';
    size_t fraction = has_point ? strspn(text + whole + 1, "0123456789") : 0;
    uint64_t unit = size_of_unit(text + whole + (fraction ? 1 + fraction : 0), unit_ns);
    uint64_t value = 0;
    for (size_t index = 0; index < whole; index++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, (uint64_t)(text[index] - '0') * unit, &value))
            return false;
    if (unit == 0 || whole + fraction == 0 || value > INT64_MAX)
        return false;
    for (size_t index = 1; index <= fraction; index++)
        value += (uint64_t)(text[whole + index] - '0') * (unit /= 10);
    *time_ns = value;
    return true;
}

static int set_counts(bp_request *request, const char *name)
{
    static const char *const names[] = {"none", "calls", "blocks"};
    request->covered = strcasecmp(name, "covered") == 0;
    name = request->covered ? "blocks" : name;
    for (size_t index = 0; index < BP_COUNT_OF(names); index++) {
        if (strcasecmp(name, names[index]) == 0) {
            request->counts = (bp_counts)index;
            return 0;
        }
    }
    return -EINVAL;
}

static void limit_to_host(bp_request *request, const bp_provider_options *host)
{
    request->covered &= host->can_cover;
    request->was_lowered = request->counts > host->most_counts && !request->covered;
    if (request->was_lowered)
        request->counts = host->most_counts;
    if (host->no_samples)
        request->interval_ns = 0;
    if (request->interval_ns)
        request->interval_ns = clamp(request->interval_ns, BP_MIN_INTERVAL_NS, BP_MAX_INTERVAL_NS);
}

/* A glob that starts with a slash and names no function can match only a path. */
static bool is_path_alone(const char *glob)
{
    return glob[0] == '/' && !strchr(glob, '!');
}

static int add_filter(bp_request *request, const char *glob, size_t size)
{
    if (size == 0)
        return 0;
    if (request->filters.count == BP_MAX_FILTERS || size > BP_MAX_PATH_BYTES)
        return -EINVAL;
    char **filter = bp_array_push(&request->filters);
    if (!filter)
        return -ENOMEM;
    *filter = bp_copy_label(request->filters.allocator, glob, size);
    const char *rest = *filter ? *filter + (glob[0] == '!') : "";
    request->filters_names |= !is_path_alone(rest);
    return *filter ? 0 : -ENOMEM;
}

/* Unknown keys are ignored, so that a later collector can talk to this provider. */
static int apply_record_argument(bp_request *request, const char *key, const char *value)
{
    uint64_t interval_ns = 0;
    if (strcmp(key, "counts") == 0)
        return set_counts(request, value);
    if (strcmp(key, "clock") == 0)
        request->cpu_clock = strcmp(value, "cpu") == 0;
    if (strcmp(key, "children") == 0)
        request->children = strcmp(value, "1") == 0;
    if (strcmp(key, "inherit") == 0)
        request->inherits = strcmp(value, "1") == 0;
    if (strcmp(key, "heap") == 0)
        request->takes_heap_at_end = strcmp(value, "end") == 0;
    if (strcmp(key, "filter") == 0)
        return add_filter(request, value, strlen(value));
    if (strcmp(key, "interval") != 0)
        return 0;
    if (!bp_parse_time(value, 1, &interval_ns))
        return -EINVAL;
    if (request->interval_ns && interval_ns)
        request->interval_ns = interval_ns;
    return 0;
}

/* dotnet-counters shows System.Runtime unless it is told otherwise. */
static const char *meter_among(const char *names)
{
    if (strstr(names, "Blockpipe"))
        return "Blockpipe";
    return strstr(names, "System.Runtime") || strchr(names, '*') ? "System.Runtime" : NULL;
}

static int apply_gauge_argument(bp_request *request, const char *key, const char *value)
{
    uint64_t period_ns = 0;
    if (strcmp(key, "Metrics") == 0)
        request->gauge_meter = meter_among(value);
    if (strcmp(key, "RefreshInterval") == 0 && bp_parse_time(value, BP_SECOND, &period_ns))
        request->gauge_period_ns = clamp(period_ns, BP_SECOND / 10, 86400 * BP_SECOND);
    if (strcmp(key, "SessionId") != 0 || request->gauge_session)
        return 0;
    request->gauge_session = bp_copy_label(request->filters.allocator, value, BP_MAX_NAME_BYTES);
    return request->gauge_session ? 0 : -ENOMEM;
}

static int apply_arguments(bp_request *request, const bp_ipc_provider *provider,
                           int (*apply)(bp_request *, const char *key, const char *value))
{
    bp_buffer key = {.allocator = request->filters.allocator};
    bp_buffer value = key;
    const char *arguments = provider ? provider->arguments : "";
    int status = 0;
    while (status == 0 && bp_ipc_next_argument(&arguments, &key, &value))
        status = apply(request, bp_buffer_text(&key), bp_buffer_text(&value));
    if (key.failed || value.failed)
        status = -ENOMEM;
    bp_buffer_fini(&key);
    bp_buffer_fini(&value);
    return status;
}

static void apply_memory_keywords(bp_request *request, uint64_t keywords, uint64_t megabytes)
{
    if ((keywords & BP_KEYWORD_HEAP_DUMP) && (keywords & BP_KEYWORD_HEAP_COLLECT))
        request->heap_limit_bytes = (megabytes ? megabytes : 1) << 20;
    request->allocations = (keywords & BP_KEYWORD_ALLOCATIONS) != 0;
    request->pauses = (keywords & BP_KEYWORD_GC) && !request->heap_limit_bytes;
}

int bp_request_from_command(bp_request *request, const bp_allocator *allocator,
                            const bp_provider_options *host, const bp_ipc_collect *collect)
{
    const bp_ipc_provider *samples = bp_ipc_collect_find(collect, BP_SOURCE_SAMPLES);
    const bp_ipc_provider *runtime = bp_ipc_collect_find(collect, BP_SOURCE_RUNTIME);
    const bp_ipc_provider *gauges = bp_ipc_collect_find(collect, BP_SOURCE_METRICS);
    const bp_ipc_provider *records = bp_ipc_collect_find(collect, BP_SOURCE_BLOCKPIPE);
    *request = (bp_request){
        .records = records != NULL,
        .totals = runtime && (runtime->keywords & BP_PGO_KEYWORD_COUNTS),
        .rundown = collect->rundown_keywords != 0,
        .interval_ns = samples && bp_ipc_provider_wants(samples, 0) ? BP_DEFAULT_INTERVAL_NS : 0,
        .filters.allocator = allocator,
        .gauge_period_ns = BP_SECOND,
    };
    apply_memory_keywords(request, runtime ? runtime->keywords : 0, collect->buffer_megabytes);
    int status = apply_arguments(request, gauges, apply_gauge_argument);
    if (!request->gauge_meter) {
        bp_free(allocator, request->gauge_session);
        request->gauge_session = NULL;
    }
    if (records || request->gauge_session)
        request->counts = host->default_counts;
    if (status == 0)
        status = apply_arguments(request, records, apply_record_argument);
    limit_to_host(request, host);
    return status;
}

int bp_request_for_file(bp_request *request, const bp_allocator *allocator,
                        const bp_provider_options *host, const char *counts, uint64_t interval_ns,
                        const char *filters)
{
    const char *memory = bp_platform_variable("BLOCKPIPE_MEMORY");
    const char *clock = bp_platform_variable("BLOCKPIPE_CLOCK");
    *request = (bp_request){.records = true,
                            .cpu_clock = clock && strcmp(clock, "cpu") == 0,
                            .allocations = memory && strcmp(memory, "0") != 0,
                            .pauses = true,
                            .rundown = true,
                            .counts = host->default_counts,
                            .interval_ns = interval_ns ? interval_ns : BP_DEFAULT_INTERVAL_NS,
                            .filters.allocator = allocator};
    int status = counts ? set_counts(request, counts) : 0;
    while (status == 0 && filters && *filters) {
        size_t size = strcspn(filters, ";\n");
        status = add_filter(request, filters, size);
        filters += size + (filters[size] != 0);
    }
    limit_to_host(request, host);
    return status;
}

void bp_request_fini(bp_request *request)
{
    for (size_t index = 0; index < request->filters.count; index++)
        bp_free(request->filters.allocator, request->filters.items[index]);
    bp_free(request->filters.allocator, request->gauge_session);
    request->gauge_session = NULL;
    bp_array_fini(&request->filters);
}

static bool selects_function(const char *glob, const bp_module *module, const char *name,
                             const char *source_path)
{
    return bp_glob_selects_function(glob, &(bp_glob_function){.name = name,
                                                              .module_name = module->name,
                                                              .module_path = module->path,
                                                              .source_path = source_path});
}

bool bp_filter_matches(const char *glob, const bp_module *module, const char *function_name)
{
    return selects_function(glob, module, function_name, NULL);
}

static bool filters_select(const char *const *globs, size_t count, const bp_module *module,
                           const char *name, const char *source_path)
{
    bool selects = false, matches = false;
    for (size_t index = 0; index < count; index++) {
        const char *glob = globs[index];
        if (glob[0] == '!' && selects_function(glob + 1, module, name, source_path))
            return false;
        selects |= glob[0] != '!';
        matches = matches || (glob[0] != '!' && selects_function(glob, module, name, source_path));
    }
    return matches || !selects;
}

bool bp_filters_select(const char *const *globs, size_t count, const bp_module *module,
                       const bp_function_info *info)
{
    return filters_select(globs, count, module, info->name, info->source_path);
}

static bool goes_by_module(const bp_request *request, const bp_function *function)
{
    return !request->filters_names && !function->source_path && function->name[0] != '/' &&
           function->module->name[0] != '/';
}

/* Functions come module by module, so the last verdict is kept. */
static bool request_selects(const bp_request *request, const bp_function *function)
{
    uint32_t *kept = (uint32_t *)&request->last_verdict;
    uint64_t key = function->module->id << 1;
    uint32_t verdict = __atomic_load_n(kept, __ATOMIC_RELAXED);
    bool can_keep = key <= UINT32_MAX && goes_by_module(request, function);
    if (can_keep && (verdict & ~1U) == key)
        return verdict & 1;
    bool selects =
        filters_select((const char *const *)request->filters.items, request->filters.count,
                       function->module, function->name, function->source_path);
    if (can_keep)
        __atomic_store_n(kept, (uint32_t)key | selects, __ATOMIC_RELAXED);
    return selects;
}

bp_counts bp_request_counts(const bp_request *request, const bp_function *function)
{
    if (request->counts == BP_COUNTS_NONE || (function->flags & BP_FUNCTION_UNCOUNTED))
        return BP_COUNTS_NONE;
    return request->filters.count == 0 || request_selects(request, function) ? request->counts
                                                                             : BP_COUNTS_NONE;
}

static bool may_select_in(const char *glob, const char *path)
{
    return !is_path_alone(glob) || bp_glob_selects_path(glob, path);
}

bool bp_request_may_count(const bp_request *request, const char *path)
{
    char *const *globs = request->filters.items;
    bool selects = false, may_match = false;
    for (size_t index = 0; index < request->filters.count; index++) {
        selects |= globs[index][0] != '!';
        may_match |= globs[index][0] != '!' && may_select_in(globs[index], path);
    }
    for (size_t index = 0; (may_match || !selects) && index < request->filters.count; index++)
        if (globs[index][0] == '!' && bp_glob_selects_path(globs[index] + 1, path))
            return false;
    return request->counts != BP_COUNTS_NONE && (may_match || !selects);
}
