/* Builds a managed PE image (ECMA-335) from rows, heap entries and method bodies. Start it zeroed.
 */
#ifndef SERVER_PGO_IMAGE_WRITER_H
#define SERVER_PGO_IMAGE_WRITER_H

#include "base/array.h"
#include "base/intern.h"
#include "server/clr/tables.h"

typedef struct {
    bp_buffer bytes;
    bp_intern entries;
    BP_ARRAY(uint32_t) offsets; /* of each entry */
} pgo_heap;

typedef struct {
    pgo_heap strings;
    pgo_heap blobs;
    pgo_heap literals;
    bp_intern rows[CLR_TABLE_COUNT];
    bp_buffer bodies;
} pgo_image;

typedef struct {
    uint32_t cells[CLR_MAX_COLUMNS];
} pgo_row;

void pgo_image_fini(pgo_image *image);

/* These give what a cell holds. Adding the same again, here and below, gives the same result. */
uint32_t pgo_image_add_string(pgo_image *image, const char *text);
uint32_t pgo_image_add_blob(pgo_image *image, const void *bytes, size_t size);

/* These give a token. */
uint32_t pgo_image_add_literal(pgo_image *image, const char *text);
uint32_t pgo_image_add_row(pgo_image *image, clr_table table, pgo_row row);

/* Gives the body's relative virtual address. */
uint32_t pgo_image_add_body(pgo_image *image, const bp_buffer *code);

/* Fills an empty buffer with the file. GUID 1 is derived from the content. False if a table or heap
 * overflowed. */
bool pgo_image_write(const pgo_image *image, bp_buffer *file);

#endif
