/* Takes a function's counts apart by the labels that they fell under. */
#ifndef SERVER_COVERAGE_LABELS_H
#define SERVER_COVERAGE_LABELS_H

#include "server/profile/profile.h"

typedef struct {
    uint32_t label;
    const profile_change *change;
} labelled_change;

/* A profile's labelled changes by function, and within that by label. */
typedef struct {
    const profile *source;
    labelled_change *changes;
    size_t *starts; /* for each function, and one more */
} label_index;

void label_index_init(label_index *index, const profile *source);
void label_index_fini(label_index *index);

typedef void labelled_line_handler(void *user, uint32_t label, uint32_t line);

/* Calls back for each line of the function and each label under which it ran; PROFILE_NONE stands
 * for no label. The function is one of the profile's. */
void label_index_visit(const label_index *index, const profile_function *function,
                       labelled_line_handler *visit, void *user);

#endif
