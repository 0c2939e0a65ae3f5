/* .NET loads assemblies only from files, and tells a program where they are. So the probed copies
 * of a folder's assemblies go into a mirror of that folder, where links stand for all else that it
 * holds: a program that looks beside its Assembly.Location finds what it expects. */
#ifndef HOSTS_DOTNET_CORECLR_MIRROR_H
#define HOSTS_DOTNET_CORECLR_MIRROR_H

#include "base/error.h"
#include "hosts/dotnet/launcher/probed_copy.h"

typedef struct {
    char **path; /* of the original, which is replaced by that of the copy */
    uint64_t key;
    probed_copy copy;
} mirrored_assembly;

/* Makes or updates a mirror in `cache` for each folder that the assemblies are in. With no cache,
 * the mirrors are temporary, and go at exit. */
int mirror_assemblies(const char *cache, mirrored_assembly *assemblies, size_t count,
                      bp_error *error);

#endif
