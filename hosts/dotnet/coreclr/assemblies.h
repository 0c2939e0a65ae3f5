/* Has the runtime load probed copies in place of the program's assemblies. */
#ifndef HOSTS_DOTNET_CORECLR_ASSEMBLIES_H
#define HOSTS_DOTNET_CORECLR_ASSEMBLIES_H

#include "hosts/dotnet/coreclr/runtime.h"
#include "hosts/dotnet/launcher/options.h"

/* Between preparing the runtime and running it, on the VM thread. Every method is registered at
 * once, whether or not its assembly will load. One that cannot be probed gets a warning. */
int assemblies_swap(const dotnet_runtime *runtime, const launch_options *options, bp_vm *vm,
                    bp_error *error);

#endif
