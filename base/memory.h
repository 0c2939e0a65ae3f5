/* Allocation through a replaceable allocator. A NULL allocator means the C library's. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void *(*reallocate)(void *user, void *memory, size_t size); /* size 0 frees */
    void *user;
} bp_allocator;

/* A program, never a library, may name a function that ends it when the NULL allocator fails. Its
 * own allocations and containers then need no checks. */
void bp_memory_on_exhaustion(void (*handler)(void));

/* Likewise it may name one that hears of each block that the NULL allocator has acquired, or is
 * about to let go. */
void bp_memory_observe(void (*observer)(void *memory, bool acquired));

/* These return NULL on failure. bp_allocate() gives zeroed memory. */
void *bp_allocate(const bp_allocator *allocator, size_t size);
void *bp_reallocate(const bp_allocator *allocator, void *memory, size_t count, size_t item_size);
void *bp_copy(const bp_allocator *allocator, const void *bytes, size_t size);
char *bp_copy_string(const bp_allocator *allocator, const char *text);
void bp_free(const bp_allocator *allocator, void *memory);

#endif
