/* Tells a thread that waits for work from one that waits in the middle of it. A server's parked
 * workers and helper threads would otherwise fill the top of every view. */
#ifndef SERVER_PROFILE_IDLE_H
#define SERVER_PROFILE_IDLE_H

#include "server/profile/profile.h"

/* Set the first member, and leave the rest zero. */
typedef struct {
    const profile *source;
    BP_ARRAY(uint8_t) roles; /* of its functions, as far as they were looked at */
} idle_judge;

void idle_judge_fini(idle_judge *judge);

/* Whether the stack waits in a place where runtimes and servers are known to wait for work. */
bool idle_is_parked(idle_judge *judge, const profile_stack *stack);

#endif
