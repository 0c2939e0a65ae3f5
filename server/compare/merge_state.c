#include "server/compare/merge_state.h"

uint64_t merge_scale(uint64_t value, double weight)
{
    if (weight == 1)
        return value;
    long double scaled = (long double)value * weight + 0.5L;
    return scaled >= 0x1p64L ? UINT64_MAX : (uint64_t)scaled;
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

uint64_t merge_ticks_at(const merge_run *run, uint64_t ns)
{
    return units_sum(run->start_ticks, merge_scale(ns, run->input->weight));
}

void merge_write_record(merge_state *state, uint64_t ticks, Bp__Record record)
{
    record.base = ((Bp__Record)BP__RECORD__INIT).base;
    bp_write_record(&state->writer, ticks, &record);
    merge_drain(state);
}

uint64_t *merge_table_at(merge_table *table, const void *key, size_t size, uint64_t initial)
{
    uint32_t number = bp_intern_add(&table->keys, key, size, NULL);
    if (number == table->values.count)
        *bp_array_push(&table->values) = initial;
    return &table->values.items[number];
}

void merge_table_fini(merge_table *table)
{
    bp_intern_fini(&table->keys);
    bp_array_fini(&table->values);
}
