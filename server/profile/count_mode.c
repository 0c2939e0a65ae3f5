#include "server/profile/count_mode.h"

const char *const profile_counts_names[] = {"none", "calls", "blocks", "covered", NULL};

profile_counts profile_counts_from_wire(Bp__Counts counts)
{
    return (unsigned)counts <= PROFILE_COUNTS_BLOCKS ? (profile_counts)counts : PROFILE_COUNTS_NONE;
}
