/* The counters of the probed assemblies. Each thread increments tables of its own, so no count is
 * lost to a race. A thread that ends leaves its tables to the next, which counts on from there, so
 * memory follows the threads that are alive. There is one set for the process. */
#ifndef HOSTS_DOTNET_CORECLR_TABLES_H
#define HOSTS_DOTNET_CORECLR_TABLES_H

#include "hosts/dotnet/common/counted_assembly.h"

/* The runtime's property that holds the address of tables_of_thread(), in hexadecimal. */
#define TABLES_PROPERTY "Blockpipe.TableOfThread"

/* Before the program starts. Takes the assembly. */
void tables_add(const probe_map *map, const counted_assembly *assembly);

/* What a probed copy calls on each thread before its first probe there. NULL for an
 * assembly that this launch does not know. */
uint64_t *tables_of_thread(uint64_t original_hash);

/* Adds all threads' tables up into the provider's counters, on the VM thread. */
void tables_refresh(void);

#endif
