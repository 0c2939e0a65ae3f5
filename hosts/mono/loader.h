/* Makes Mono run probed copies in place of the program and its dependencies. A copy is opened from
 * memory under the original's path, where Mono finds it among its open images. So the program sees
 * its own location, configuration and neighbouring files as usual. */
#ifndef HOSTS_MONO_LOADER_H
#define HOSTS_MONO_LOADER_H

#include "hosts/mono/host.h"

/* As the first argument, it makes this program a plain `mono`, which is what runs the rewriter. */
#define LOADER_PLAIN_MONO_OPTION "--plain-mono"

/* Call it once the runtime is up, before it loads the program. Ends the process if the program,
 * or an assembly that the user named, cannot be probed. */
void loader_start(mono_host *host);

#endif
