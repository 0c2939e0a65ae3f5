/* Finds what a misspelt word was meant to be. */
#ifndef SERVER_SUPPORT_SPELLING_H
#define SERVER_SUPPORT_SPELLING_H

#include <stddef.h>

typedef struct {
    const char *typed;
    const char *best; /* NULL while no candidate is close enough */
    size_t distance;
} spelling;

void spelling_consider(spelling *search, const char *candidate);

#endif
