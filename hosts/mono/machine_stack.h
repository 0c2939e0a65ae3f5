/* Where another thread's machine stack stands. The kernel tells for a thread that is blocked, which
 * is therefore not disturbed. One that runs gets a signal, as it would from Mono's collector. */
#ifndef HOSTS_MONO_MACHINE_STACK_H
#define HOSTS_MONO_MACHINE_STACK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t thread_id;
    uintptr_t start;
    uintptr_t end;
    atomic_uintptr_t answer;
} machine_stack;

/* Call these two on the stack's thread. */
void machine_stack_init(machine_stack *stack);
void machine_stack_fini(void);

/* Gives 0 if it is not known yet; a later call may have the answer. It does not wait. */
uintptr_t machine_stack_pointer(machine_stack *stack);

/* Drops an answer that nobody took. */
void machine_stack_forget(machine_stack *stack);

/* False for an address on another stack, such as a fiber's. */
bool machine_stack_contains(const machine_stack *stack, uintptr_t address);

#endif
