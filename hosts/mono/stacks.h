/* Stack samples. While a session wants them each thread keeps a list of the methods that it is in,
 * and the polling thread reads those lists. A list starts from the interpreter's own frames. */
#ifndef HOSTS_MONO_STACKS_H
#define HOSTS_MONO_STACKS_H

#include "hosts/mono/host.h"

/* Call it before Mono starts. */
void stacks_install(mono_host *host);

/* Call it on a thread that throws an exception. */
void stacks_note_throw(void);

/* The rest need the host's lock. These two are called on the thread that they are about. */
void stacks_add_thread(mono_host *host);
void stacks_remove_thread(mono_host *host);

void stacks_name_thread(mono_host *host, pthread_t thread, const char *name);
void stacks_switch(mono_host *host, bool wanted);

/* Gives a sampler to each thread that is in a method. Call it before each sample. */
void stacks_adopt_threads(mono_host *host);

/* Says which function a frame of the method is. */
void stacks_add_method(mono_host *host, MonoMethod *method, bp_function *function, bool is_native);

#endif
