/* The formats for .NET's compilers, which server/pgo encodes. */
#include "server/export/writers.h"
#include "server/pgo/export.h"

typedef int pgo_encoder(const profile *source, const pgo_options *options, bp_buffer *output,
                        bp_error *error);

static int write_encoded(pgo_encoder *encode, const export_request *request, FILE *stream,
                         bp_error *error)
{
    const pgo_options options = {.assemblies = request->assemblies,
                                 .assembly_count = request->assembly_count,
                                 .paths = request->sources,
                                 .hot_percent = request->hot_percent,
                                 .edges = request->edges,
                                 .for_mono = request->for_mono,
                                 .on_warning = request->on_warning,
                                 .on_summary = request->on_summary};
    bp_buffer output = {0};
    int result = encode(request->profile, &options, &output, error);
    if (result == 0 && output.size > 0)
        fwrite(output.bytes, 1, output.size, stream);
    bp_buffer_fini(&output);
    return result;
}

int export_aotprofile(const export_request *request, FILE *stream, bp_error *error)
{
    return write_encoded(pgo_export_aotprofile, request, stream, error);
}

int export_mibc(const export_request *request, FILE *stream, bp_error *error)
{
    return write_encoded(pgo_export_mibc, request, stream, error);
}

int export_pgo_text(const export_request *request, FILE *stream, bp_error *error)
{
    return write_encoded(pgo_export_text, request, stream, error);
}
