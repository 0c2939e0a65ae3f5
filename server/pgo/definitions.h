/* Follows an assembly's references to the types and methods of the assemblies that are exported. */
#ifndef SERVER_PGO_DEFINITIONS_H
#define SERVER_PGO_DEFINITIONS_H

#include "base/map.h"
#include "server/pgo/instances.h"

typedef struct {
    const pgo_file *file;
    uint32_t token;
    uint32_t name;
    uint32_t first_method; /* tokens */
    uint32_t methods_end;
} pgo_definition;

typedef struct {
    bp_intern *names;
    BP_ARRAY(pgo_definition) types;
    bp_map by_name;                /* the index, or SIZE_MAX where there is none */
    bp_intern texts;               /* the names without their assemblies... */
    BP_ARRAY(size_t) by_text;      /* ...and their indexes */
    bp_intern references;          /* a file and a MemberRef... */
    BP_ARRAY(uint32_t) referenced; /* ...and its MethodDef, or 0 */
} pgo_definitions;

void pgo_definitions_init(pgo_definitions *self, const pgo_modules *modules, bp_intern *names);
void pgo_definitions_fini(pgo_definitions *self);

/* NULL if no assembly has it. The name may be one that a facade forwards. */
const pgo_definition *pgo_definitions_find(pgo_definitions *self, uint32_t name);

/* The MethodDef in `owner` that a MemberRef of `file` stands for, or 0. */
uint32_t pgo_definitions_find_method(pgo_definitions *self, const pgo_definition *owner,
                                     const pgo_file *file, uint32_t reference);

#endif
