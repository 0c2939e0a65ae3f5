/* Finds which functions of two profiles are the same one, although their source may have been
 * edited or their folder moved between the two recordings. */
#ifndef SERVER_PROFILE_PAIRING_H
#define SERVER_PROFILE_PAIRING_H

#include "server/profile/profile.h"
#include "server/support/source.h"

typedef enum { SIDE_BASE, SIDE_NEW, SIDE_COUNT } pairing_side;

typedef struct {
    const profile_function *functions[SIDE_COUNT]; /* NULL on the side that lacks it */
    bool same_code;                                /* so their blocks correspond */
} function_pair;

/* Every function is in exactly one pair. The profiles are borrowed. */
typedef struct {
    const profile *profiles[SIDE_COUNT];
    BP_ARRAY(function_pair) pairs;
    uint32_t *pair_of[SIDE_COUNT]; /* by function */
} pairing;

void pairing_init(pairing *self, const profile *base, const profile *newer,
                  const source_paths *paths);
void pairing_fini(pairing *self);

/* Either may be NULL. */
function_pair function_pair_of(const profile_function *base, const profile_function *newer);

/* The side that names a pair: the new one if it has the function. */
pairing_side function_pair_side(const function_pair *pair);

#endif
