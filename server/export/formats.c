#include "server/export/formats.h"

#include <errno.h>
#include <strings.h>

#include "server/export/writers.h"
#include "server/support/path.h"
#include "server/support/spelling.h"

const export_format export_formats[] = {
    {.name = "flamegraph",
     .summary = "Flame graph in one HTML file",
     .suffixes = {".html", ".htm"},
     .write = export_flamegraph},
    {.name = "pprof",
     .summary = "pprof profile of time",
     .suffixes = {".pb.gz", ".pprof"},
     .binary = true,
     .write = export_pprof},
    {.name = "speedscope",
     .summary = "Timeline for speedscope",
     .suffixes = {".speedscope.json", ".speedscope"},
     .replays = true,
     .write = export_speedscope},
    {.name = "chrome",
     .summary = "Timeline for Perfetto and Chrome",
     .suffixes = {".trace.json", ".json"},
     .replays = true,
     .write = export_chrome},
    {.name = "folded",
     .summary = "Folded stacks with sample counts",
     .suffixes = {".folded", ".collapsed"},
     .write = export_folded},
    {.name = "pprof-executions",
     .summary = "pprof profile of block counts",
     .suffixes = {".executions.pb.gz"},
     .need = EXPORT_NEEDS_COUNTS,
     .binary = true,
     .write = export_pprof_executions},
    {.name = "pprof-memory",
     .summary = "pprof profile of memory",
     .suffixes = {".memory.pb.gz"},
     .need = EXPORT_NEEDS_MEMORY,
     .binary = true,
     .write = export_pprof_memory},
    {.name = "heapsnapshot",
     .summary = "Heap for Chrome's DevTools",
     .suffixes = {".heapsnapshot"},
     .write_heap = export_heapsnapshot},
    {.name = "gcdump",
     .summary = "Heap for PerfView and Visual Studio",
     .suffixes = {".gcdump"},
     .binary = true,
     .write_heap = export_gcdump},
    {.name = "lcov",
     .summary = "Coverage of the files that loaded, for genhtml",
     .suffixes = {".info", ".lcov"},
     .need = EXPORT_NEEDS_LINES,
     .write = export_lcov},
    {.name = "lcov2",
     .summary = "The same, as lcov 2.2 needs it",
     .suffixes = {".lcov2"},
     .need = EXPORT_NEEDS_LINES,
     .write = export_lcov2},
    {.name = "cobertura",
     .summary = "The same, in XML",
     .suffixes = {".xml"},
     .need = EXPORT_NEEDS_LINES,
     .write = export_cobertura},
    {.name = "aotprofile",
     .summary = ".NET methods that ran, for WebAssembly AOT",
     .suffixes = {".aotprofile"},
     .need = EXPORT_NEEDS_TOKENS,
     .binary = true,
     .write = export_aotprofile},
    {.name = "mibc",
     .summary = ".NET counts, for crossgen2",
     .suffixes = {".mibc"},
     .need = EXPORT_NEEDS_TOKENS,
     .binary = true,
     .write = export_mibc},
    {.name = "pgo-text",
     .summary = ".NET counts, for the JIT",
     .suffixes = {".pgo.txt"},
     .need = EXPORT_NEEDS_TOKENS,
     .write = export_pgo_text},
    {0},
};

static const export_format *fail_with_choices(bp_error *error, const char *problem, bool suffixes)
{
    bp_buffer choices = {0};
    for (const export_format *format = export_formats; format->name; format++)
        bp_buffer_printf(&choices, "%s%s", choices.size > 0 ? ", " : "",
                         suffixes ? format->suffixes[0] : format->name);
    bp_fail(error, -EINVAL, "%s one of %s", problem, bp_buffer_text(&choices));
    bp_buffer_fini(&choices);
    return NULL;
}

const export_format *export_format_named(const char *name, bp_error *error)
{
    spelling search = {.typed = name};
    for (const export_format *format = export_formats; format->name; format++) {
        if (strcasecmp(format->name, name) == 0)
            return format;
        spelling_consider(&search, format->name);
    }
    bp_error problem;
    if (search.best)
        bp_fail(&problem, 0, "unknown format '%.100s'; did you mean '%s'? Use", name, search.best);
    else
        bp_fail(&problem, 0, "unknown format '%.100s'; use", name);
    return fail_with_choices(error, problem.message, false);
}

const export_format *export_format_for_path(const char *path, bp_error *error)
{
    const export_format *best = NULL;
    size_t best_length = 0;
    for (const export_format *format = export_formats; format->name; format++) {
        for (const char *const *suffix = format->suffixes; *suffix; suffix++) {
            size_t length = strlen(*suffix);
            if (length > best_length && path_has_suffix(path, *suffix)) {
                best = format;
                best_length = length;
            }
        }
    }
    if (best)
        return best;
    bp_error problem;
    bp_fail(&problem, 0, "cannot tell the format from '%.500s'; give --format, or end it with",
            path);
    return fail_with_choices(error, problem.message, true);
}

static bool function_suits(export_need need, const profile_function *function)
{
    if (need == EXPORT_NEEDS_TOKENS)
        return function->token != 0 &&
               (function->counts != PROFILE_COUNTS_NONE || function->edges.count > 0);
    return profile_function_has_line_counts(function);
}

bool export_format_suits(const export_format *format, const profile *source)
{
    if (format->write_heap)
        return false;
    if (format->need == EXPORT_NEEDS_SAMPLES)
        return source->sampled || source->measure != MEASURE_TIME;
    if (format->need == EXPORT_NEEDS_MEMORY)
        return source->measures[MEASURE_ALLOC_BYTES].recorded;
    if (format->need == EXPORT_NEEDS_COUNTS)
        return source->counts != PROFILE_COUNTS_NONE && !source->counts_missing;
    for (size_t index = 0; index < source->functions.count; index++)
        if (function_suits(format->need, &source->functions.items[index]))
            return true;
    return false;
}

int export_write(const export_format *format, const export_request *request, FILE *stream,
                 bp_error *error)
{
    static const char *const needs[] = {
        [EXPORT_NEEDS_SAMPLES] = "stack samples",
        [EXPORT_NEEDS_COUNTS] = "counts",
        [EXPORT_NEEDS_LINES] = "block counts with source lines",
        [EXPORT_NEEDS_TOKENS] = "counts of .NET methods",
    };
    if (export_format_suits(format, request->profile))
        return format->write(request, stream, error);
    if (format->write_heap)
        return bp_fail(error, -ENODATA, "%s needs a heap snapshot; take one with 'blockpipe heap'",
                       format->name);
    if (format->need == EXPORT_NEEDS_MEMORY)
        return bp_fail(error, -ENODATA, "%s needs allocations, and the trace has none; %s",
                       format->name, measure_table[MEASURE_ALLOC_BYTES].advice);
    bool counted = request->profile->counts != PROFILE_COUNTS_NONE;
    const char *advice = "record it with --counts blocks";
    bool may_have_more = format->need == EXPORT_NEEDS_LINES
                             ? request->profile->counts == PROFILE_COUNTS_BLOCKS
                             : format->need != EXPORT_NEEDS_SAMPLES && counted;
    if (may_have_more && request->profile->narrowed)
        return bp_fail(error, -ENODATA, "%s needs %s, and the selection has none; widen it",
                       format->name, needs[format->need]);
    if (format->need != EXPORT_NEEDS_SAMPLES && request->profile->counts_missing)
        advice = "it is cut before its first counts, so record it again";
    else if (format->need != EXPORT_NEEDS_SAMPLES && request->profile->filter_missed)
        advice = "record it with a --filter that matches";
    else if (format->need == EXPORT_NEEDS_SAMPLES && !counted)
        advice = "record it with sampling on";
    else if (format->need == EXPORT_NEEDS_SAMPLES ||
             request->profile->counts == PROFILE_COUNTS_BLOCKS ||
             (format->need == EXPORT_NEEDS_TOKENS && counted))
        advice = "export its counts as pprof-executions";
    return bp_fail(error, -ENODATA, "%s needs %s, and the trace has none; %s", format->name,
                   needs[format->need], advice);
}
