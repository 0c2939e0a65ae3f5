/* The exporters, a file each. Call them through formats.h. */
#ifndef SERVER_EXPORT_WRITERS_H
#define SERVER_EXPORT_WRITERS_H

#include "server/export/exporter.h"
#include "server/profile/pairing.h"

export_function export_aotprofile, export_chrome, export_cobertura, export_flamegraph,
    export_folded, export_lcov, export_lcov2, export_mibc, export_pgo_text, export_pprof,
    export_pprof_executions, export_pprof_memory, export_speedscope;
export_heap_function export_gcdump, export_heapsnapshot;

/* The flame graph of the new profile, coloured by how it differs from the base. */
void export_differential_flamegraph(const pairing *changes, FILE *stream);

#endif
