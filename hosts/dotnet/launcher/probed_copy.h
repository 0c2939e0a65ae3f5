/* The rewriter's output for a launcher, in parts as map_take_part() reads them: the image with its
 * probes, its portable PDB, the map, each type's original token, and for Mono where each probe
 * starts in the image. */
#ifndef HOSTS_DOTNET_LAUNCHER_PROBED_COPY_H
#define HOSTS_DOTNET_LAUNCHER_PROBED_COPY_H

#include "base/buffer.h"
#include "hosts/dotnet/common/probe_map.h"

typedef struct {
    bp_cursor image;
    bp_cursor symbols;
    probe_map map;
    map_words type_tokens; /* by the copy's row, from 0 */
    map_words probe_positions;
} probed_copy;

/* Points into `bytes`. False if they are not as above. */
bool probed_copy_parse(const bp_buffer *bytes, probed_copy *copy);

#endif
