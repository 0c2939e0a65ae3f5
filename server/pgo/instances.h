/* The instantiations of a generic method as .NET compiles them: every reference type among the
 * arguments is System.__Canon, so that those share one body. */
#ifndef SERVER_PGO_INSTANCES_H
#define SERVER_PGO_INSTANCES_H

#include "server/pgo/modules.h"
#include "server/pgo/type_names.h"

#define PGO_MAX_INSTANCE_TYPES 256
#define PGO_MAX_SIGNATURE_BYTES 65536
#define PGO_MAX_SIGNATURE_DEPTH 64
#define PGO_CORE_ASSEMBLY "System.Private.CoreLib"
#define PGO_CANON_ASSEMBLY "System.Private.Canon"

/* A type, which its arguments follow, each with its own after it. */
typedef struct {
    uint32_t element; /* a primitive's, CLR_ELEMENT_STRUCT or CLR_ELEMENT_CLASS */
    uint32_t name;
    uint32_t argument_count;
} pgo_type;

/* A method to compile. Its types are the owner, and then the method's own arguments. */
typedef struct {
    uint32_t argument_count;
    BP_ARRAY(pgo_type) types;
} pgo_instance;

typedef BP_ARRAY(pgo_instance) pgo_instances;

/* Steps over `count` types and their arguments. */
const pgo_type *pgo_types_skip(const pgo_type *types, uint32_t count);

/* Appends `count` types and their arguments. */
void pgo_instance_append(pgo_instance *instance, const pgo_type *types, uint32_t count);

/* An argument of the method or of its owner; NULL if there is no such. */
const pgo_type *pgo_instance_argument(const pgo_instance *instance, bool is_of_method,
                                      uint32_t number);

pgo_type pgo_type_canon(bp_intern *names);

/* False if the element is no primitive's. */
bool pgo_type_of_primitive(bp_intern *names, uint32_t element, pgo_type *type);

/* The type that a method is defined in. Its name is PGO_NO_NAME if that is damaged. */
pgo_type pgo_type_of_owner(bp_intern *names, const clr_assembly *assembly, uint32_t method);

/* Appends the distinct instances of functions that are all one method of an exported module; a
 * method that is not generic has one. Returns how many had to be left out because their types
 * cannot be named. */
size_t pgo_instances_find(pgo_modules *modules, bp_intern *names,
                          const profile_function *const *functions, size_t function_count,
                          pgo_instances *instances);
void pgo_instances_fini(pgo_instances *instances);

bool pgo_is_core_assembly(const char *name);

#endif
