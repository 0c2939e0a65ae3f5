/* Runs the C# program that puts probes into copies of assemblies. */
#ifndef HOSTS_DOTNET_LAUNCHER_REWRITER_H
#define HOSTS_DOTNET_LAUNCHER_REWRITER_H

#include "base/buffer.h"
#include "base/error.h"
#include "hosts/dotnet/common/counted_assembly.h"

typedef struct {
    const char *runtime;   /* such as "mono": the kind of probes, and the cache's folder */
    const char *program;   /* below lib/blockpipe */
    const char *engine[2]; /* the executable that runs it, and an option that it needs for that */
    bp_counts counts;      /* what the copies count */
    const word_list *folders; /* where their dependencies are */
} rewriter;

/* Gives a hash that changes whenever the copies would. */
int rewriter_version(const rewriter *self, uint64_t *version, bp_error *error);

/* `input` and `output` are as rewriter/Program.cs says. The error continues an assembly's name. */
int rewriter_run(const rewriter *self, const bp_buffer *input, bp_buffer *output, bp_error *error);

#endif
