/* The formats of coverage tools, with every line that has code. */
#include <errno.h>

#include "server/coverage/writers.h"
#include "server/export/writers.h"

static int export_with(coverage_writer *write, const export_request *request, FILE *stream,
                       bp_error *error)
{
    coverage result = {.sources = request->sources, .on_warning = request->on_warning};
    coverage_add(&result, request->profile, true);
    if (request->profile->has_range) {
        result.from_ns = request->profile->counts_from_ns;
        result.until_ns = request->profile->counts_until_ns;
    }
    coverage_settle(&result);
    bool has_files = result.files.count > 0;
    if (has_files)
        write(&result, stream);
    coverage_fini(&result);
    if (has_files)
        return 0;
    return bp_fail(error, -ENOENT,
                   "no counted code comes from a source file that is here; "
                   "find the files with --source-root or --path-map");
}

int export_lcov(const export_request *request, FILE *stream, bp_error *error)
{
    return export_with(coverage_write_lcov, request, stream, error);
}

int export_lcov2(const export_request *request, FILE *stream, bp_error *error)
{
    return export_with(coverage_write_lcov2, request, stream, error);
}

int export_cobertura(const export_request *request, FILE *stream, bp_error *error)
{
    return export_with(coverage_write_cobertura, request, stream, error);
}
