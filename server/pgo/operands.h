/* What the operands of a method's instructions stand for in one of its instances. */
#ifndef SERVER_PGO_OPERANDS_H
#define SERVER_PGO_OPERANDS_H

#include "server/pgo/definitions.h"

/* Type arguments nest no deeper. Generic code can ask for ever deeper ones. */
#define PGO_MAX_DERIVED_DEPTH 4

typedef struct {
    pgo_definitions *definitions;
    const pgo_file *file;
    const pgo_instance *instance;
} pgo_context;

/* Appends the type of a TypeDef, a TypeRef or a TypeSpec. It keeps its name even if it is a class,
 * as its arguments do not. False if it has none, is too deep, or is damaged. */
bool pgo_operand_type(const pgo_context *context, uint32_t token, pgo_instance *type);

typedef struct {
    pgo_instance instance;       /* for the caller to free, whatever the result */
    const pgo_definition *owner; /* NULL if its assembly is not exported */
    uint32_t token;              /* in the owner's assembly, or 0 */
    const char *name;
    uint32_t parameter_count;
} pgo_callee;

/* Takes a MethodDef, a MemberRef or a MethodSpec. */
bool pgo_operand_method(const pgo_context *context, uint32_t token, pgo_callee *callee);

/* The token of the type that a MemberRef belongs to; 0 for any other. */
uint32_t pgo_operand_parent(const clr_assembly *assembly, uint32_t token);

#endif
