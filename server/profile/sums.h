/* Adds a profile's stacks up by function and by thread. */
#ifndef SERVER_PROFILE_SUMS_H
#define SERVER_PROFILE_SUMS_H

#include "server/profile/profile.h"

typedef struct {
    profile_sum self;
    profile_sum total;
} function_sums;

/* Of any measure, one for each function, without what is folded away. The caller frees the list. */
function_sums *sums_by_function(const profile *source, measure_id measure);

/* Likewise, one for each thread, with nothing folded away. */
profile_sum *sums_by_thread(const profile *source, measure_id measure);

/* Makes it the measure that `stacks`, `whole` and the functions' sums are of. */
void sums_show_measure(profile *source, measure_id measure, bool folds_idle);

#endif
