#include "server/profile/budget.h"

#include <errno.h>

enum { FREE_MEBIBYTES = 512, BYTES_PER_INPUT_BYTE = 256 };

work_budget budget_for_input(uint64_t input_bytes)
{
    uint64_t free_bytes = (uint64_t)FREE_MEBIBYTES << 20;
    bool fits = input_bytes < (UINT64_MAX - free_bytes) / BYTES_PER_INPUT_BYTE;
    return (work_budget){fits ? free_bytes + BYTES_PER_INPUT_BYTE * input_bytes : UINT64_MAX};
}

int budget_check(const work_budget *budget, const char *work, const char *advice, bp_error *error)
{
    if (budget->left > 0)
        return 0;
    return bp_fail(error, -E2BIG,
                   "%s would go through more stacks than the limit of %d MiB and %d times the "
                   "input's size; %s",
                   work, FREE_MEBIBYTES, BYTES_PER_INPUT_BYTE, advice);
}
