/* Names what has no probes as .NET does, and as the rewriter names the rest. It reads only the
 * metadata, so it loads no class and may be called with the host's lock held. */
#ifndef HOSTS_MONO_NAMES_H
#define HOSTS_MONO_NAMES_H

#include <mono/metadata/image.h>

#include "base/buffer.h"

/* "Ns.Outer+Inner`1" */
void type_name_put(bp_buffer *text, MonoImage *image, uint32_t token);

/* "Ns.Type.Parse(class System.String)" */
void method_name_put(bp_buffer *text, MonoImage *image, uint32_t token);

#endif
