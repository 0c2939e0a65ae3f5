/* The rewriter's output: an assembly with a probe in every block, and the map back to the original.
 * Numbers are u32 unless they say otherwise, and every part is a multiple of 4 bytes.
 *
 *     image size, symbols' size, type count, the original's debug id (16 bytes)
 *     the image, its portable PDB, each type's original token
 *     to the end, for each method with IL:
 *         token, original token, code hash (u64), original code size + 1, the probe for calls
 *         n, n blocks (offset, kind), n probes
 *         m, m lines (offset, line)
 *         k, the source file's path in 4k bytes that end in NUL
 *
 * The extra offset has no line. Samples go there, since they do not know their instruction.
 *
 * A probe is given by its position in the image. One copy serves every mode and filter, because
 * each launch points the probes that it wants at their counters, and blanks the others. */
#ifndef HOSTS_MONO_PROBED_COPY_H
#define HOSTS_MONO_PROBED_COPY_H

#include <blockpipe/provider.h>

#include "base/buffer.h"
#include "base/cursor.h"

typedef struct {
    uint8_t *image;
    uint32_t image_size;
    const uint8_t *symbols;
    uint32_t symbols_size;
    const uint8_t *debug_id;
    const uint32_t *type_tokens; /* by the copy's row, from 0 */
    uint32_t type_count;
    bp_cursor methods;
} probed_copy;

typedef struct {
    uint32_t token;        /* in the copy */
    bp_function_info info; /* of the original, without a name */
    uint32_t call_probe;   /* block 0's own, unless that is a loop head */
    const uint32_t *block_probes;
} probed_method;

/* Points into `bytes`. False if they are not as above. */
bool probed_copy_parse(bp_buffer *bytes, probed_copy *copy);

/* Steps through a copy of `methods`; false at the end. */
bool probed_method_next(bp_cursor *methods, probed_method *method);

/* The original's IL offset for one of the copy's. */
uint32_t probed_method_original_offset(const probed_method *method, uint32_t offset);

/* Makes the probe increment `counter`, or do nothing if that is NULL. */
void probed_copy_aim(probed_copy *copy, uint32_t probe, uint64_t *counter, bool atomic);

#endif
