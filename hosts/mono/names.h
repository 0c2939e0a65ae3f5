/* Spells types and methods as .NET's own events do, so that traces of both runtimes compare. It
 * reads only the image's tables: asking Mono would load every type and assembly that they name. */
#ifndef HOSTS_MONO_NAMES_H
#define HOSTS_MONO_NAMES_H

#include <mono/metadata/image.h>

#include "base/buffer.h"

typedef struct {
    uint32_t owner;      /* a TypeDef token */
    const char *name;    /* "Parse" */
    bp_buffer signature; /* "instance int32  (class System.String)" */
    bp_buffer full_name; /* "Ns.Type.Parse(class System.String)" */
} method_names;

void method_names_init(method_names *names, MonoImage *image, uint32_t method_token);
void method_names_fini(method_names *names);

/* Appends "Ns.Outer+Inner" for a TypeDef. */
void type_name_put(bp_buffer *text, MonoImage *image, uint32_t token);

bool type_is_struct(MonoImage *image, uint32_t type_def_token);

#endif
