/* A trace names a stack once and then refers to it, so a small file can stand for a huge timeline.
 * Work that repeats stacks draws on a budget, in bytes written or read, that follows the input. */
#ifndef SERVER_PROFILE_BUDGET_H
#define SERVER_PROFILE_BUDGET_H

#include "base/error.h"
#include "server/profile/profile.h"

/* What it costs to look at one frame of a stack, or to write its number. */
#define BUDGET_PER_FRAME 3

typedef struct {
    uint64_t left; /* 0 once it has run out */
} work_budget;

work_budget budget_for_input(uint64_t input_bytes);

/* False from the moment that it runs out. */
static inline bool budget_spend(work_budget *budget, uint64_t bytes)
{
    budget->left -= bytes < budget->left ? bytes : budget->left;
    return budget->left > 0;
}

/* Gives 0, or if it has run out -E2BIG and a message that says so of `work`. */
int budget_check(const work_budget *budget, const char *work, const char *advice, bp_error *error);

#endif
