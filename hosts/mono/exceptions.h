/* Records where exceptions leave blocks early, so that the lines after that are not shown as run.
 * Mono maps its own code back to IL only under --debug. */
#ifndef HOSTS_MONO_EXCEPTIONS_H
#define HOSTS_MONO_EXCEPTIONS_H

#include "hosts/mono/host.h"

#define EXCEPTION_MAX_FRAMES 256

/* Call these on the thread of the exception, without the host's lock. */
void exceptions_note_throw(mono_host *host);

/* `catcher` is NULL for an exception that ends the process. */
void exceptions_note_catch(mono_host *host, const MonoMethod *catcher);

#endif
