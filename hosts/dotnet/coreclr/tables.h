/* The counters of the probed assemblies. There is one set for the process. */
#ifndef HOSTS_DOTNET_CORECLR_TABLES_H
#define HOSTS_DOTNET_CORECLR_TABLES_H

#include "hosts/dotnet/common/counted_assembly.h"
#include "hosts/dotnet/coreclr/runtime.h"

/* Call it first, if at all. Each thread then has tables of its own, so no count is lost to a race.
 * False if there is no room for that. */
bool tables_separate_threads(void);

/* Takes the assembly. */
void tables_add(const probe_map *map, const counted_assembly *assembly);

/* After the last of those, and before the program starts. */
void tables_start(const dotnet_runtime *runtime);

/* Adds all threads' tables up into the provider's counters, on the VM thread. */
void tables_refresh(void);

#endif
