/* Reads a .NET assembly (ECMA-335) from bytes, which may be hostile: whatever lies out of bounds
 * reads as 0, as NULL or as a failed cursor. */
#ifndef SERVER_CLR_ASSEMBLY_H
#define SERVER_CLR_ASSEMBLY_H

#include "base/error.h"
#include "server/clr/tables.h"

#define CLR_MAX_NAME_BYTES 4096

typedef struct {
    bp_cursor image;
    bp_cursor sections;
    bp_cursor strings;
    bp_cursor blobs;
    clr_table_layout tables[CLR_TABLE_COUNT];
    const uint8_t *rows[CLR_TABLE_COUNT];
    const char *name;           /* its simple name */
    uint8_t debug_id[16];       /* the GUID of its PDB; all zero if it has none */
    bp_cursor embedded_symbols; /* its PDB, packed; empty if that is a file of its own */
} clr_assembly;

/* The stream of that name in the metadata of an assembly or of a PDB. */
bp_cursor clr_metadata_stream(bp_cursor root, const char *name);

/* Borrows the bytes; there is nothing to free. The error continues "FILE ". */
int clr_assembly_parse(const void *bytes, size_t size, clr_assembly *assembly, bp_error *error);

bool clr_assembly_has_row(const clr_assembly *assembly, uint32_t token);
uint32_t clr_assembly_cell(const clr_assembly *assembly, uint32_t token, unsigned column);
const char *clr_assembly_string(const clr_assembly *assembly, uint32_t token, unsigned column);
bp_cursor clr_assembly_blob(const clr_assembly *assembly, uint32_t token, unsigned column);

/* From a relative virtual address to the end of its section. */
bp_cursor clr_assembly_at(const clr_assembly *assembly, uint32_t address);

/* These give a TypeDef token, or 0. */
uint32_t clr_assembly_method_owner(const clr_assembly *assembly, uint32_t method);
uint32_t clr_assembly_enclosing_type(const clr_assembly *assembly, uint32_t type);

typedef struct {
    uint32_t count;
    bool needs_struct; /* one of them cannot be a reference type */
} clr_generic_parameters;

/* Those of a TypeDef or a MethodDef. */
clr_generic_parameters clr_assembly_generic_parameters(const clr_assembly *assembly,
                                                       uint32_t token);
/* NULL if it has no such parameter. */
const char *clr_assembly_generic_parameter_name(const clr_assembly *assembly, uint32_t token,
                                                uint32_t number);

#endif
