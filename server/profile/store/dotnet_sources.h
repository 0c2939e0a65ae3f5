/* Makes .NET's methods read as their source does: gives them short names, and the lines that the
 * portable PDBs on this machine have for them. A zeroed one has opened none yet. */
#ifndef SERVER_PROFILE_STORE_DOTNET_SOURCES_H
#define SERVER_PROFILE_STORE_DOTNET_SOURCES_H

#include "base/map.h"
#include "server/profile/profile.h"

typedef struct {
    bp_map symbols; /* by the hash of a module's debug id; NULL where none were found */
} dotnet_sources;

void dotnet_sources_fini(dotnet_sources *sources);

/* A place in the IL that the runtime compiled, which may be that of a probed copy. */
typedef struct {
    const char *module_path;
    const uint8_t *debug_id;
    uint32_t token;
    uint32_t offset;
} il_place;

/* Its line in the function. Only the function is known if the symbols have none. */
profile_location dotnet_sources_locate(dotnet_sources *sources, profile *target, uint32_t function,
                                       il_place place);

/* Gives a method its lines, and for now the briefest of its names. */
void dotnet_sources_describe_one(dotnet_sources *sources, profile *target,
                                 profile_function *function);

/* Names all of the profile's methods, and gives lines to those that lack them. */
void dotnet_sources_describe(dotnet_sources *sources, profile *target);

#endif
