/* Reads a .NET assembly (ECMA-335) from bytes, which may be hostile: whatever lies out of bounds
 * reads as 0, as NULL or as a failed cursor. */
#ifndef SERVER_PGO_ASSEMBLY_H
#define SERVER_PGO_ASSEMBLY_H

#include "base/error.h"
#include "server/pgo/tables.h"

#define PGO_MAX_NAME_BYTES 4096

typedef struct {
    bp_cursor image;
    bp_cursor sections;
    bp_cursor strings;
    bp_cursor blobs;
    pgo_table_layout tables[PGO_TABLE_COUNT];
    const uint8_t *rows[PGO_TABLE_COUNT];
    const char *name;     /* its simple name */
    uint8_t debug_id[16]; /* the GUID of its PDB; all zero if it has none */
} pgo_assembly;

/* Borrows the bytes; there is nothing to free. The error continues "FILE ". */
int pgo_assembly_parse(const void *bytes, size_t size, pgo_assembly *assembly, bp_error *error);

bool pgo_assembly_has_row(const pgo_assembly *assembly, uint32_t token);
uint32_t pgo_assembly_cell(const pgo_assembly *assembly, uint32_t token, unsigned column);
const char *pgo_assembly_string(const pgo_assembly *assembly, uint32_t token, unsigned column);
bp_cursor pgo_assembly_blob(const pgo_assembly *assembly, uint32_t token, unsigned column);

/* From a relative virtual address to the end of its section. */
bp_cursor pgo_assembly_at(const pgo_assembly *assembly, uint32_t address);

/* These give a TypeDef token, or 0. */
uint32_t pgo_assembly_method_owner(const pgo_assembly *assembly, uint32_t method);
uint32_t pgo_assembly_enclosing_type(const pgo_assembly *assembly, uint32_t type);

typedef struct {
    uint32_t count;
    bool needs_struct; /* one of them cannot be a reference type */
} pgo_generic_parameters;

/* Those of a TypeDef or a MethodDef. */
pgo_generic_parameters pgo_assembly_generic_parameters(const pgo_assembly *assembly,
                                                       uint32_t token);

#endif
