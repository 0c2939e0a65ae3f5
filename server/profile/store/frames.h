/* Turns paths into the frames of a profile, naming each spot the first time that it is met. */
#ifndef SERVER_PROFILE_STORE_FRAMES_H
#define SERVER_PROFILE_STORE_FRAMES_H

#include "server/profile/store/naming.h"
#include "server/profile/store/parts.h"

typedef struct {
    profile_store *store;
    method_naming *naming;
    const char *function_glob; /* or NULL */
    profile *result;
    uint32_t unresolved; /* the function "?", or PROFILE_NONE */
    bp_map locations;    /* function and offset to the location */
    profile_indexes spot_locations;
    profile_indexes located; /* the spots that have one, in the order that they were met */
    BP_ARRAY(bool) matches;  /* for each function so far, whether the glob names it */
    profile_indexes scratch;
} frame_finder;

void frames_init(frame_finder *finder, profile_store *store, method_naming *naming,
                 const char *function_glob);
void frames_fini(frame_finder *finder);

/* Names a spot that has not been met yet, and gives its location. */
uint32_t frames_locate(frame_finder *finder, uint32_t spot);

/* Sets the stack's frames, which hold until the next call. False if the glob does not select it. */
bool frames_find(frame_finder *finder, uint32_t path, profile_stack *stack);

/* For such a stack of a measure and a thread of the store: says whether it is cut, and leaves out
 * the runtime's machinery, which may give it a tag. */
void frames_trim(const frame_finder *finder, row_lane lane, profile_stack *stack);

bool frames_are_unresolved(const frame_finder *finder, const profile_stack *stack);

#endif
