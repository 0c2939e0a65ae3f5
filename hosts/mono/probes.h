/* One probed copy serves calls, blocks and every filter, because each launch points the probes that
 * it wants at its table, and blanks the others. */
#ifndef HOSTS_MONO_PROBES_H
#define HOSTS_MONO_PROBES_H

#include "hosts/dotnet/common/counted_assembly.h"
#include "hosts/dotnet/launcher/probed_copy.h"

/* Whether the image has room for a probe at each of the copy's positions. */
bool probes_are_in_image(const probed_copy *copy);

/* Changes the image, and gives the table, which is never freed. */
void *probes_aim(const probed_copy *copy, const counted_assembly *assembly, bool atomic);

#endif
