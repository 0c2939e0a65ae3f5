/* The counters of the probed assemblies. There is one set for the process. */
#ifndef HOSTS_DOTNET_CORECLR_TABLES_H
#define HOSTS_DOTNET_CORECLR_TABLES_H

#include "hosts/dotnet/common/counted_assembly.h"

/* The runtime's property that holds the address of tables_of_thread(). */
#define TABLES_PROPERTY "Blockpipe.TableOfThread"

typedef enum {
    /* No count is lost to a race. A thread that ends leaves its tables to the next, which counts on
     * from there, so memory follows the threads that are alive. */
    TABLE_FOR_EACH_THREAD,
    TABLE_SHARED,
    TABLE_OF_FLAGS /* a byte for each probe, which all threads share and the probe sets once */
} table_kind;

/* Before the program starts. Takes the assembly. */
void tables_add(const probe_map *map, const counted_assembly *assembly, table_kind kind);

/* What a probed copy calls to get the table for its thread. NULL for an assembly that this launch
 * does not know. */
void *tables_of_thread(uint64_t original_hash);

/* Adds all threads' tables up into the provider's counters, on the VM thread. A byte that is set
 * counts as one, and is cleared, so that its probe also fires for the next session or label. */
void tables_refresh(void);

#endif
