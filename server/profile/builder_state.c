#include "server/profile/builder_state.h"

#define FREE_ALLOWANCE_BYTES (UINT64_C(48) << 20)
#define ALLOWANCE_PER_INPUT_BYTE 64
#define TOO_COSTLY                                                                                 \
    "it would take more memory than the limit of 48 MiB and 64 times the input's size"

uint64_t builder_ticks_to_ns(const profile_builder *builder, uint64_t ticks)
{
    uint64_t frequency = builder->header.ticks_per_second;
    uint64_t seconds = ticks / frequency;
    if (seconds >= LONGEST_TIME_NS / NS_PER_SECOND)
        return LONGEST_TIME_NS;
    uint64_t rest = ticks % frequency;
    return seconds * NS_PER_SECOND + (frequency <= UINT64_MAX / NS_PER_SECOND
                                          ? rest * NS_PER_SECOND / frequency
                                          : rest / (frequency / NS_PER_SECOND));
}

uint64_t builder_input_bytes(const profile_builder *builder)
{
    return builder->packed_bytes ? builder->packed_bytes
                                 : bp_reader_get_progress(builder->reader).whole_bytes;
}

uint64_t builder_allowance(const profile_builder *builder)
{
    uint64_t allowed =
        FREE_ALLOWANCE_BYTES + ALLOWANCE_PER_INPUT_BYTE * builder_input_bytes(builder);
    uint64_t spent = builder->spent + bp_reader_get_progress(builder->reader).held_bytes;
    return spent < allowed ? allowed - spent : 0;
}

int builder_refuse_cost(const profile_builder *builder)
{
    return bp_reader_refuse(builder->reader, -E2BIG,
                            builder->packed_bytes ? TOO_COSTLY "; unpack it first" : TOO_COSTLY);
}
