/* Tells the provider in which instantiations generic methods run. */
#ifndef HOSTS_MONO_GENERICS_H
#define HOSTS_MONO_GENERICS_H

#include "hosts/mono/host.h"

/* Does nothing for a method that is no instantiation. Call it without the host's lock. */
void generics_record(mono_host *host, MonoMethod *method, bp_function *function);

#endif
