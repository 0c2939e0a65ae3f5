/* Keeps a store's descriptions to what is loaded, and to as much again of what is gone: that which
 * was sampled most, and then that which ran most. All the rest becomes the one function
 * "[unloaded]", which has their samples, calls and blocks entered. Zeroed, it forgets nothing. */
#ifndef SERVER_PROFILE_STORE_FORGETTING_H
#define SERVER_PROFILE_STORE_FORGETTING_H

#include "server/profile/store/descriptions.h"

typedef struct {
    bool is_on;
    size_t most_loaded;       /* descriptions at one time */
    size_t gone_count;        /* of descriptions, after the latest sweep */
    replay_position position; /* up to which the descriptions have their samples */
} forgetting;

/* Call it after each record. The timeline's rows need a history. */
void forgetting_follow(forgetting *self, description_table *table, sample_timeline *timeline);

#endif
