/* Writes a gzipped pprof profile as it goes. Protobuf messages that follow each other read as one,
 * so each sample and location is packed by itself and only the strings are kept. */
#ifndef SERVER_EXPORT_PPROF_WRITER_H
#define SERVER_EXPORT_PPROF_WRITER_H

#include "server/export/exporter.h"
#include "server/export/labels.h"

enum { PPROF_MOST_VALUES = 4, PPROF_MOST_TAGS = 2 };

typedef struct pprof_writer pprof_writer;

typedef struct {
    const char *type;
    const char *unit;
} pprof_value_type;

/* The last of the types is the one that pprof shows. */
pprof_writer *pprof_writer_create(FILE *stream, const profile *source,
                                  const pprof_value_type *types, size_t type_count,
                                  pprof_value_type period_type, uint64_t period);

/* As a comment, if the counts are not simply those of the whole trace. */
void pprof_writer_put_counts_extent(pprof_writer *writer, const profile *source);

/* Ends the file and frees the writer. */
void pprof_writer_finish(pprof_writer *writer);

/* Gives the id of a place in a function. `offset` may be PROFILE_NONE. */
uint64_t pprof_writer_location(pprof_writer *writer, const export_label *function, uint32_t offset,
                               uint32_t line);

typedef struct {
    const char *key; /* NULL if unused */
    const char *text;
} pprof_tag;

typedef struct {
    uint64_t *locations; /* innermost first */
    size_t depth;
    uint64_t values[PPROF_MOST_VALUES];
    pprof_tag tags[PPROF_MOST_TAGS];
} pprof_sample;

void pprof_writer_put(pprof_writer *writer, const pprof_sample *sample);

#endif
