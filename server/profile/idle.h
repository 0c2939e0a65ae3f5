/* Tells a thread that waits for work from one that waits in the middle of it. A server's parked
 * workers and helper threads would otherwise fill the top of every view. */
#ifndef SERVER_PROFILE_IDLE_H
#define SERVER_PROFILE_IDLE_H

#include "server/profile/profile.h"

/* Marks the idle stacks of time, and sets the profile's `idle`. Where no thread did anything else,
 * it marks none: what they wait for is then all that there is to see. */
void idle_mark_stacks(profile *source);

#endif
