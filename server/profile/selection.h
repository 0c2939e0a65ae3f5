/* Narrows a profile to some of its samples and counts. */
#ifndef SERVER_PROFILE_SELECTION_H
#define SERVER_PROFILE_SELECTION_H

#include <stdint.h>

/* All zero keeps everything. */
typedef struct {
    const char *thread;   /* an id, or a glob over thread names */
    const char *function; /* a glob: keeps stacks that pass through a match, and its counts */
    uint64_t from_ns;     /* since the start */
    uint64_t until_ns;    /* 0 is the end */
} profile_selection;

#endif
