/* Pairs a profile's modules with the assemblies that are on disk now. */
#ifndef SERVER_PGO_MODULES_H
#define SERVER_PGO_MODULES_H

#include "server/clr/assembly.h"
#include "server/pgo/export.h"

#define PGO_MAX_ASSEMBLY_BYTES (1U << 30)

typedef struct {
    char *path;
    bp_buffer bytes;
    uint64_t hash;
    clr_assembly assembly;
} pgo_file;

typedef struct {
    const pgo_file *file; /* the very assembly that was profiled, or NULL */
    bool has_counts;
    bool exported;
    bool searched;
} pgo_module;

typedef struct {
    const profile *source;
    const pgo_options *options;
    pgo_module *items; /* one for each of the profile's */
    BP_ARRAY(pgo_file *) files;
} pgo_modules;

/* Decides which modules are exported. Of several builds of one assembly it takes the present one,
 * and fails if that was not profiled. Call pgo_modules_fini() whatever it returns. */
int pgo_modules_init(pgo_modules *modules, const profile *source, const pgo_options *options,
                     bp_error *error);
void pgo_modules_fini(pgo_modules *modules);

/* The exported assembly that holds the function's code, or NULL. */
const pgo_file *pgo_modules_exported_file(const pgo_modules *modules,
                                          const profile_function *function);

/* The assembly of any module, exported or not, or NULL if it cannot be had. */
const clr_assembly *pgo_modules_find(pgo_modules *modules, uint32_t module);

/* The simple name of a module's assembly, as far as its path tells. The caller frees it. */
char *pgo_module_assembly_name(const profile_module *module);

/* Whether the function is a .NET method that was counted and ran. */
bool pgo_function_ran(const profile_function *function);

/* Whether the file has a method of the function's token and name. */
bool pgo_file_has_method(const pgo_file *file, const profile_function *function);

/* Says that the file is not the one that was profiled, with the evidence. */
int pgo_fail_differs(bp_error *error, const pgo_file *file, const char *evidence);

#endif
