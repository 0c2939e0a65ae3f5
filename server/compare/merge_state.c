#include "server/compare/merge_state.h"

uint64_t merge_scale(uint64_t value, double weight)
{
    if (weight == 1)
        return value;
    long double scaled = (long double)value * weight + 0.5L;
    return scaled >= 0x1p64L ? UINT64_MAX : (uint64_t)scaled;
}

uint64_t merge_sum(uint64_t left, uint64_t right)
{
    return left > UINT64_MAX - right ? UINT64_MAX : left + right;
}

void merge_drain(merge_state *state)
{
    bp_buffer *output = &state->writer.output;
    if (output->size == 0)
        return;
    budget_spend(&state->budget, output->size);
    fwrite(output->bytes, 1, output->size, state->stream);
    bp_buffer_clear(output);
}
