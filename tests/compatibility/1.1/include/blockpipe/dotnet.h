/* For hosts that run .NET assemblies: says which method a function is, so that its counts can
 * drive .NET's compilers. Give bp_function_info the method's token and bp_module_info the
 * assembly's debug id; the calls here add what a token alone does not tell.
 *
 * A session that asks Microsoft-Windows-DotNETRuntime for the PGO keyword, 0x10000000000, gets the
 * counts of every described method at its end, in the events that .NET itself sends.
 *
 * The rules of <blockpipe/provider.h> on errors, ownership, threads and growth hold here too. */
#ifndef BLOCKPIPE_DOTNET_H
#define BLOCKPIPE_DOTNET_H

#include <blockpipe/provider.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BP_DOTNET_MAX_ARGUMENTS 256   /* a call with more fails with -EINVAL */
#define BP_DOTNET_MAX_NAME_BYTES 2048 /* longer names are cut */

typedef struct bp_dotnet_type bp_dotnet_type;

/* Goes into bp_provider_options.extension. Without it the calls below fail with -EINVAL. */
BP_API const struct bp_extension *bp_dotnet_extension(void);

typedef struct {
    size_t size;
    uint32_t token;        /* of its TypeDef, in the assembly as it is on disk */
    uint32_t element_type; /* as in a signature: 0x08 is int32, 0x11 a struct, 0x12 a class */
    const char *name;      /* "Ns.Outer+Inner`1" */
    const bp_dotnet_type *const *arguments; /* of a generic type; none for its definition */
    size_t argument_count;
} bp_dotnet_type_info;

/* Registers a type that `module` defines. Equal descriptions give the same type. It lives as long
 * as the provider. */
BP_API int bp_dotnet_type_register(bp_module *module, const bp_dotnet_type_info *info,
                                   const bp_dotnet_type **type);

typedef struct {
    size_t size;
    const bp_dotnet_type *owner; /* without arguments */
    const char *name;            /* "Parse" */
    const char *signature;       /* "instance int32  (class System.String)" */
} bp_dotnet_method_info;

/* Only the first description of a function counts. */
BP_API int bp_dotnet_method_describe(bp_function *function, const bp_dotnet_method_info *info);

/* Records that a described method ran in this instantiation: `owner` has the type's arguments, and
 * `arguments` are the method's own. All instantiations share the function's counters. Repeats are
 * ignored, and any one class may stand for all reference types, since .NET shares their code. */
BP_API int bp_dotnet_method_add_instance(bp_function *function, const bp_dotnet_type *owner,
                                         const bp_dotnet_type *const *arguments,
                                         size_t argument_count);

#ifdef __cplusplus
}
#endif

#endif
