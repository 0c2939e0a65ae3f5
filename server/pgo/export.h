/* Exports a profile of .NET methods for .NET's compilers: `mibc` for crossgen2, `pgo-text` for the
 * JIT, `aotprofile` for Mono's ahead-of-time compiler. All read the profiled assemblies. */
#ifndef SERVER_PGO_EXPORT_H
#define SERVER_PGO_EXPORT_H

#include "base/buffer.h"
#include "base/error.h"
#include "server/profile/profile.h"
#include "server/support/message.h"
#include "server/support/source.h"

typedef struct {
    /* Files, or folders that hold them. With none, every assembly that has counts is taken from
     * where the trace says it was; otherwise only these are exported. */
    const char *const *assemblies;
    size_t assembly_count;
    source_paths paths; /* how the paths in the trace apply here */
    double hot_percent; /* the hottest methods that cover this share of executions; 0 is all */
    bool edges;         /* derive the JIT's edge records where that is certain */
    bool for_mono;      /* mark a .mibc for Mono's compiler, which skips any other */
    /* Both are optional and get one line: what was left out and why, and what was written. */
    message_handler *on_warning;
    message_handler *on_summary;
} pgo_options;

/* These put the whole file into `output`, which must be empty. */
int pgo_export_mibc(const profile *source, const pgo_options *options, bp_buffer *output,
                    bp_error *error);
int pgo_export_aotprofile(const profile *source, const pgo_options *options, bp_buffer *output,
                          bp_error *error);
int pgo_export_text(const profile *source, const pgo_options *options, bp_buffer *output,
                    bp_error *error);

#endif
