/* An allocator that refuses one request, and counts what was not freed. */
#ifndef TESTS_SUPPORT_FAILING_ALLOCATOR_H
#define TESTS_SUPPORT_FAILING_ALLOCATOR_H

#include "base/memory.h"

typedef struct {
    bp_allocator allocator;
    size_t failing; /* the number of the request to refuse, from 1 */
    size_t requests;
    size_t unfreed;
} failing_allocator;

void failing_allocator_init(failing_allocator *self, size_t failing);

#endif
