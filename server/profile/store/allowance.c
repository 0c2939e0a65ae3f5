#include "server/profile/store/allowance.h"

#include <malloc.h>

#include "base/memory.h"

#define FREE_BYTES (INT64_C(48) << 20)
#define BYTES_PER_INPUT_BYTE 64
#define BYTES_PER_BLOCK 8 /* that the C library adds */

static _Thread_local allowance *entered;

static void count_block(void *memory, bool acquired)
{
    if (!entered)
        return;
    int64_t size = (int64_t)malloc_usable_size(memory) + BYTES_PER_BLOCK;
    entered->left_bytes += acquired ? -size : size;
}

void allowance_init(allowance *self)
{
    *self = (allowance){.left_bytes = FREE_BYTES};
    bp_memory_observe(count_block);
}

void allowance_follow(allowance *self, uint64_t input_bytes)
{
    self->left_bytes += BYTES_PER_INPUT_BYTE * (int64_t)(input_bytes - self->input_bytes);
    self->input_bytes = input_bytes;
}

void allowance_enter(allowance *self)
{
    entered = self;
}

void allowance_leave(void)
{
    entered = NULL;
}

void allowance_spend(uint64_t bytes)
{
    if (entered)
        entered->left_bytes -= (int64_t)bytes;
}

void allowance_exhaust(void)
{
    if (entered)
        entered->left_bytes = INT64_MIN / 2;
}

bool allowance_covers(uint64_t bytes)
{
    return !entered || (entered->left_bytes > 0 && bytes < (uint64_t)entered->left_bytes);
}
