/* Turns copied frames into the provider's functions, without the GIL. For one thread. */
#ifndef HOSTS_PYTHON_NAMING_H
#define HOSTS_PYTHON_NAMING_H

#include <blockpipe/provider.h>

#include "base/array.h"
#include "hosts/python/src/stack_copy.h"

typedef struct {
    bp_function *function;
    uint32_t offset;
} named_frame;

/* Innermost first. */
typedef BP_ARRAY(named_frame) named_stack;

/* Replaces the content of `named`. With a VM, a C function that the innermost frame is calling is
 * registered there, and comes first. False if memory ran out. */
bool naming_name(named_stack *named, const copied_stack *copy, bp_vm *vm);

bool naming_is_same(const named_stack *left, const named_stack *right);
void naming_push(const named_stack *named, bp_stack *stack);

/* Lets go of the functions whose code is gone, or at the end of all. A stack that was named before
 * may be pushed again only if it is known to be unchanged. Gives whether any code was gone. */
bool naming_release(bool is_end);

#endif
