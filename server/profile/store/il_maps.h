/* Which IL the machine code of .NET's methods was compiled from. A zeroed table is empty. */
#ifndef SERVER_PROFILE_STORE_IL_MAPS_H
#define SERVER_PROFILE_STORE_IL_MAPS_H

#include "base/array.h"
#include "base/map.h"
#include "schema/runtime_decode.h"

#define IL_OFFSET_UNKNOWN UINT32_MAX

typedef struct {
    uint32_t native_offset;
    uint32_t il_offset;
} il_map_entry;

typedef struct {
    bp_map places; /* a compilation to its first entry and, in the upper half, how many it has */
    BP_ARRAY(il_map_entry) entries;
} il_maps;

/* One of a method's compilations. */
typedef struct {
    uint64_t process;
    uint64_t method_id;
    uint64_t version;
} il_compilation;

void il_maps_fini(il_maps *maps);
void il_maps_add(il_maps *maps, uint32_t process, bp_decoded_il_map map);

/* IL_OFFSET_UNKNOWN without a map, and where it has a hole, as optimised code's often do. */
uint32_t il_maps_find(const il_maps *maps, il_compilation compilation, uint64_t native_offset);

#endif
