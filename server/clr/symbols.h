/* Reads the source lines of a .NET assembly's methods from its portable PDB. */
#ifndef SERVER_CLR_SYMBOLS_H
#define SERVER_CLR_SYMBOLS_H

#include "base/array.h"
#include "base/buffer.h"
#include "base/cursor.h"

typedef struct clr_symbols clr_symbols;

/* Takes a PDB, or an assembly that embeds one, and copies what it needs. Gives NULL if the bytes
 * are neither, or if the PDB is of another build than the one with `debug_id`. */
clr_symbols *clr_symbols_create(bp_cursor file, const uint8_t debug_id[16]);
void clr_symbols_destroy(clr_symbols *symbols);

/* The IL from `offset` up to the next point is of `line`. That is 0 for code that the compiler
 * hid, or that stands in another file than the method's. */
typedef struct {
    uint32_t offset;
    uint32_t line;
} clr_sequence_point;

typedef BP_ARRAY(clr_sequence_point) clr_sequence_points;

/* Replaces the points, by rising offset, and the path of the file of the method's first line.
 * False if the method has no line. */
bool clr_symbols_read_method(const clr_symbols *symbols, uint32_t token,
                             clr_sequence_points *points, bp_buffer *path);

#endif
