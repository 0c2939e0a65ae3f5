/* What the provider is told about Mono's images, their types and their methods. Call these with
 * the host's lock held. */
#ifndef HOSTS_MONO_ASSEMBLIES_H
#define HOSTS_MONO_ASSEMBLIES_H

#include "hosts/mono/host.h"
#include "hosts/mono/probed_copy.h"

typedef struct {
    MonoImage *image;
    bp_module *module;
    probed_copy copy; /* all zero for an original */
    bp_buffer copy_bytes;
    bp_map functions; /* by the image's token */
    bp_map types;     /* the same, without type arguments */
    bp_map unread;    /* the same: how many bytes of `copy.methods` are left at each method */
} host_assembly;

/* Registers an image that Mono loaded by itself, when it is first asked for. NULL on failure. */
host_assembly *assembly_of(mono_host *host, MonoImage *image);

/* Registers every method of a probed copy, and aims the probes that the settings ask for. Takes
 * the bytes that `copy` points into. False if the filter leaves nothing to count. */
bool assembly_add_probed(mono_host *host, MonoImage *image, uint64_t original_hash,
                         const probed_copy *copy, bp_buffer *copy_bytes);

/* One that has no probes is registered as uncounted. NULL on failure. */
bp_function *assembly_function(host_assembly *assembly, uint32_t token);
bp_function *assembly_native_function(host_assembly *assembly, uint32_t owner, const char *name);

/* False for a method without probes. */
bool assembly_find_probed(const host_assembly *assembly, uint32_t token, probed_method *method);

/* `info` needs only its element type and arguments. NULL on failure. */
const bp_dotnet_type *assembly_type(host_assembly *assembly, uint32_t token,
                                    bp_dotnet_type_info info);

void assembly_forget(mono_host *host, MonoImage *image);

#endif
