#include "tests/support/failing_allocator.h"

#include <stdlib.h>

static void *reallocate(void *user, void *memory, size_t size)
{
    failing_allocator *self = user;
    if (size == 0) {
        self->unfreed--;
        free(memory);
        return NULL;
    }
    if (++self->requests == self->failing)
        return NULL;
    self->unfreed += memory == NULL;
    return realloc(memory, size);
}

void failing_allocator_init(failing_allocator *self, size_t failing)
{
    *self = (failing_allocator){.allocator = {reallocate, self}, .failing = failing};
}
