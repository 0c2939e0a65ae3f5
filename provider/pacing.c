#include "provider/pacing.h"

#include "base/hash.h"

enum {
    CHECKS_PER_INTERVAL = 8,
    /* A program that turns from fast sample points to slow ones is not seen for this many. */
    MAX_POINTS_PER_CHECK = 1024,
};

static uint64_t instant_of(uint64_t slot, uint64_t interval_ns)
{
    return slot * interval_ns + bp_hash_number(bp_hash_number(slot)) % interval_ns;
}

uint64_t bp_first_slot_after(uint64_t time_ns, uint64_t interval_ns)
{
    uint64_t slot = time_ns / interval_ns;
    return instant_of(slot, interval_ns) > time_ns ? slot : slot + 1;
}

uint64_t bp_first_instant_after(uint64_t time_ns, uint64_t interval_ns)
{
    return instant_of(bp_first_slot_after(time_ns, interval_ns), interval_ns);
}

void bp_pacer_set_deadline(bp_pacer *pacer, uint64_t now_ns, uint64_t deadline_ns)
{
    uint64_t cycles = bp_platform_cycles();
    pacer->deadline_cycles = 0;
    if (pacer->first_ns == 0 || cycles <= pacer->first_cycles) {
        pacer->first_cycles = cycles;
        pacer->first_ns = now_ns;
    } else if (now_ns - pacer->first_ns >= BP_MILLISECOND && deadline_ns > now_ns) {
        double rate = (double)(cycles - pacer->first_cycles) / (double)(now_ns - pacer->first_ns);
        uint64_t left_ns = deadline_ns - now_ns;
        left_ns = left_ns < BP_MILLISECOND ? left_ns : BP_MILLISECOND; /* should the rate be off */
        pacer->deadline_cycles = cycles + (uint64_t)(rate * (double)left_ns);
    }
}

/* A coarse clock often has not moved. The points then add up until it does. */
void bp_pacer_adapt(bp_pacer *pacer, uint64_t now_ns, uint64_t interval_ns)
{
    uint64_t elapsed_ns = now_ns - pacer->checked_ns;
    uint64_t wanted = 2 * (uint64_t)pacer->points_per_check + 1;
    if (elapsed_ns > 0) {
        uint64_t measured = pacer->points_since_check * interval_ns / elapsed_ns;
        measured /= CHECKS_PER_INTERVAL;
        wanted = measured < 4 * wanted ? measured : 4 * wanted;
        pacer->checked_ns = now_ns;
        pacer->points_since_check = 0;
    } else if (pacer->points_since_check < CHECKS_PER_INTERVAL * wanted) {
        return;
    }
    pacer->points_per_check =
        wanted < MAX_POINTS_PER_CHECK ? (uint32_t)wanted : MAX_POINTS_PER_CHECK;
}

int32_t bp_pacer_wind(bp_pacer *pacer)
{
    pacer->random = pacer->random * 1664525U + 1013904223U;
    uint32_t jitter = ((pacer->random >> 16) * pacer->points_per_check) >> 16;
    uint32_t points = 1 + pacer->points_per_check / 2 + jitter;
    pacer->points_since_check += points;
    return (int32_t)points;
}
