/* Runs the C# program that puts probes into a copy of an assembly. */
#ifndef HOSTS_MONO_REWRITER_H
#define HOSTS_MONO_REWRITER_H

#include "base/buffer.h"
#include "base/error.h"

/* As the first argument, it makes this program a plain `mono`, which is what runs the rewriter. */
#define REWRITER_PLAIN_MONO_OPTION "--plain-mono"

/* Gives a hash that changes whenever the rewriter does. */
int rewriter_version(uint64_t *version, bp_error *error);

/* `input` is as rewriter/Program.cs takes it, for the assembly at `path`. */
int rewriter_run(const char *path, const bp_buffer *input, bp_buffer *output, bp_error *error);

#endif
