/* Which symbols Mono sees. Those on disk do not fit a probed copy, and it would say so in the
 * program's output. */
#ifndef HOSTS_MONO_SYMBOLS_H
#define HOSTS_MONO_SYMBOLS_H

#include <mono/metadata/image.h>

#include "hosts/dotnet/launcher/probed_copy.h"

/* Whichever of these comes first for an image decides. Both do nothing without --debug. */
void symbols_give_lines(MonoImage *image, const probed_copy *copy);
void symbols_give_none(MonoImage *image);

#endif
