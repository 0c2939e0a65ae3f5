/* The payload of .NET's instrumentation event, which carries one method's counts: a header that
 * names the method, and a chunk of its records. The events that identify generic instantiations
 * are in dotnet_pgo_companions.h. All belong to the provider Microsoft-Windows-DotNETRuntime.
 *
 * Decoders borrow the payload, allocate nothing, and give 0 or -EBADMSG. */
#ifndef SCHEMA_DOTNET_PGO_H
#define SCHEMA_DOTNET_PGO_H

#include "base/buffer.h"
#include "base/cursor.h"

#define BP_PGO_EVENT_COUNTS 298
#define BP_PGO_KEYWORD_COUNTS UINT64_C(0x10000000000)
#define BP_PGO_CHUNK_BYTES 40000

/* ---- Chunks ---- */

/* Each instantiation of a generic method has a method id of its own, and the same token. */
typedef struct {
    uint64_t method_id;
    uint64_t module_id;
    uint32_t token;
    const char *type_name; /* "Ns.Outer+Inner" */
    const char *name;
    const char *signature; /* "instance int32  (int32)" */
} bp_pgo_method;

typedef struct {
    uint32_t index; /* from 0 */
    bool last;
    uint64_t method_id;
    uint64_t module_id;
    uint32_t token;
    bp_cursor type_name; /* these three are for bp_utf16_read() */
    bp_cursor name;
    bp_cursor signature;
    bp_cursor data; /* join the data of a method's chunks before reading records */
} bp_pgo_chunk;

int bp_pgo_chunk_decode(const void *payload, size_t size, bp_pgo_chunk *chunk);

/* Appends the payload of chunk `index` of the whole `data`. Returns whether another follows. */
bool bp_pgo_chunk_encode(bp_buffer *payload, const bp_pgo_method *method, const bp_buffer *data,
                         uint32_t index);

/* ---- Records ---- */

enum {
    BP_PGO_KIND_BLOCK_32 = 65,
    BP_PGO_KIND_BLOCK_64 = 66,
    BP_PGO_KIND_EDGE_32 = 385,
    BP_PGO_KIND_EDGE_64 = 386
};

typedef struct {
    bool is_edge;
    uint32_t offset; /* where the block starts, or the edge's source block */
    uint32_t target; /* the edge's target block */
    uint64_t count;
} bp_pgo_count;

/* Records are written as differences from the one before. Start it zeroed. */
typedef struct {
    uint64_t fields[4];
    uint64_t values[3];
} bp_pgo_history;

/* Gives 1 and the next block or edge count, 0 at the end of the list, or -EBADMSG. Other records,
 * such as type histograms, are stepped over. */
int bp_pgo_count_read(bp_cursor *data, bp_pgo_history *history, bp_pgo_count *count);

/* The kind of record that holds `count`. The JIT wants one width throughout a method. */
uint32_t bp_pgo_count_kind(const bp_pgo_count *count, bool wide);

/* No two counts of a list may be for the same block or edge. */
void bp_pgo_count_write(bp_buffer *data, bp_pgo_history *history, const bp_pgo_count *count,
                        bool wide);
void bp_pgo_counts_end(bp_buffer *data, bp_pgo_history *history);

#endif
