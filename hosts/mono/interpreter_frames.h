/* Reads the interpreter's own frames off a thread's machine stack. Mono's stack walk cannot: it
 * sees only the frames behind a call into native code, and only on the thread itself. */
#ifndef HOSTS_MONO_INTERPRETER_FRAMES_H
#define HOSTS_MONO_INTERPRETER_FRAMES_H

#include "hosts/mono/host.h"

typedef struct {
    MonoMethod *method;
    uintptr_t address; /* where the machine's stack stands while the method itself runs */
} interpreter_frame;

typedef BP_ARRAY(interpreter_frame) interpreter_frames;

/* Replaces `frames` with those between a stack pointer and the stack's end, innermost first. A
 * Mono that lays its frames out otherwise gives none. False if memory cannot be read.
 * It needs the host's lock. */
bool interpreter_frames_find(const mono_host *host, uintptr_t pointer, uintptr_t end,
                             interpreter_frames *frames);

#endif
