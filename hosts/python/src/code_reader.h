/* Reads a code object as co_code and co_positions() do, but without the GIL and without making a
 * Python object. The caller keeps the code alive. */
#ifndef HOSTS_PYTHON_CODE_READER_H
#define HOSTS_PYTHON_CODE_READER_H

#include "hosts/python/src/frames.h"

/* The bytecode as it was compiled, of Py_SIZE(code) units, and then one RERAISE to end any scan;
 * bp_free() it. NULL if memory ran out, or if the JIT was changing the code just then. `hash` gets
 * what bp_hash() gives for those units. */
uint8_t *code_plain_bytes(const PyCodeObject *code, uint64_t *hash);

/* Whether this release is one that it can read. */
bool code_caches_fit(void);

/* How many units of inline cache follow each plain opcode. */
extern const uint8_t code_cache_counts[256];

/* Where the units from `first` up to `end` come from. What is not known is -1. */
typedef struct {
    uint32_t first;
    uint32_t end;
    int line;
    int end_line;
    int column;
    int end_column;
} code_location;

typedef struct {
    const uint8_t *next;
    const uint8_t *end;
    uint32_t unit;
    int line;
} location_reader;

location_reader code_locations(const PyCodeObject *code);

/* False after the last. */
bool code_next_location(location_reader *reader, code_location *location);

/* A stretch of units that have one line, or -1 for none. The next may have the same. */
typedef struct {
    uint32_t first;
    uint32_t end;
    int line;
} code_line_range;

/* The same by lines alone, which is much faster. */
bool code_next_line(location_reader *reader, code_line_range *range);

#endif
