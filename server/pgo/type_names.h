/* Numbers the distinct names of types. A profile for a compiler refers to types by name, never by
 * an assembly's own tokens. */
#ifndef SERVER_PGO_TYPE_NAMES_H
#define SERVER_PGO_TYPE_NAMES_H

#include "base/intern.h"
#include "server/clr/assembly.h"

#define PGO_NO_NAME BP_INTERN_NONE
#define PGO_MAX_TYPE_DEPTH 32

typedef struct {
    uint32_t enclosing; /* a lower number, or PGO_NO_NAME */
    const char *assembly;
    const char *space;
    const char *name;
} pgo_type_name;

uint32_t pgo_type_names_add(bp_intern *names, const pgo_type_name *name);

/* The strings hold until the next addition. */
pgo_type_name pgo_type_names_get(const bp_intern *names, uint32_t number);

/* Appends "Ns.Outer/Inner`1", or nothing for PGO_NO_NAME. */
void pgo_type_names_put_text(bp_buffer *text, const bp_intern *names, uint32_t number);

/* Adds a TypeDef or a TypeRef. PGO_NO_NAME if it is neither, or damaged. */
uint32_t pgo_type_names_add_token(bp_intern *names, const clr_assembly *assembly, uint32_t token);

/* Adds a name as .NET prints it, such as "Ns.Outer+Inner`1[System.Int32]". PGO_NO_NAME if it is
 * empty or too deep. */
uint32_t pgo_type_names_add_text(bp_intern *names, const char *assembly, const char *text);

#endif
