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

/* Where the IL at `il_offset` stands in the source. Only the function is known if it has no lines.
 */
profile_location dotnet_sources_locate(dotnet_sources *sources, profile *target, uint32_t function,
                                       uint32_t il_offset);

/* Gives a method its lines, and for now the briefest of its names. */
void dotnet_sources_describe_one(dotnet_sources *sources, profile *target,
                                 profile_function *function);

/* Names all of the profile's methods, and gives lines to those that lack them. */
void dotnet_sources_describe(dotnet_sources *sources, profile *target);

#endif
