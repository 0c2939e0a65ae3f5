/* The frames that stand in for those that a stack lacks, once it leaves its own trace. */
#ifndef SERVER_PROFILE_MISSING_FRAMES_H
#define SERVER_PROFILE_MISSING_FRAMES_H

#include "server/profile/profile.h"

#define MISSING_STACK_NAME "[no stack]"
#define MISSING_FRAMES_NAME "[truncated]"

/* Our providers end a cut stack with a frame that says so, and .NET does not. */
static inline bool stack_lacks_cut_mark(const profile *source, const profile_stack *stack)
{
    if (!stack->cut || stack->depth == 0)
        return false;
    uint32_t outermost = source->locations.items[stack->locations[stack->depth - 1]].function;
    return strcmp(source->functions.items[outermost].name, MISSING_FRAMES_NAME) != 0;
}

/* With the frame that stands in, if it needs one. */
static inline uint32_t stack_shown_depth(const profile *source, const profile_stack *stack)
{
    return stack->depth + (stack->depth == 0 || stack_lacks_cut_mark(source, stack));
}

#endif
