#include "base/memory.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* A block this large tends to come from the system, which has zeroed it. */
enum { FRESH_PAGES_BYTES = 32 << 10 };

static void (*exhaustion_handler)(void);

void bp_memory_on_exhaustion(void (*handler)(void))
{
    exhaustion_handler = handler;
}

static void (*_Atomic block_observer)(void *memory, bool acquired);

void bp_memory_observe(void (*observer)(void *memory, bool acquired))
{
    atomic_store_explicit(&block_observer, observer, memory_order_relaxed);
}

static void *observed(void *memory, bool acquired)
{
    void (*observer)(void *, bool) = atomic_load_explicit(&block_observer, memory_order_relaxed);
    if (observer && memory)
        observer(memory, acquired);
    return memory;
}

static void *checked(const bp_allocator *allocator, void *memory)
{
    if (!memory && !allocator && exhaustion_handler)
        exhaustion_handler();
    return memory;
}

void *bp_reallocate(const bp_allocator *allocator, void *memory, size_t count, size_t item_size)
{
    size_t size = 0;
    if (__builtin_mul_overflow(count, item_size, &size))
        return checked(allocator, NULL);
    if (size == 0)
        size = 1; /* size 0 would free, and a NULL result must mean failure */
    if (allocator)
        return allocator->reallocate(allocator->user, memory, size);
    return checked(allocator,
                   observed(memory ? realloc(observed(memory, false), size) : malloc(size), true));
}

void *bp_allocate(const bp_allocator *allocator, size_t size)
{
    if (!allocator && size >= FRESH_PAGES_BYTES)
        return checked(allocator, observed(calloc(1, size), true));
    void *memory = bp_reallocate(allocator, NULL, 1, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void *bp_copy(const bp_allocator *allocator, const void *bytes, size_t size)
{
    void *copy = bp_reallocate(allocator, NULL, 1, size);
    return copy && size > 0 ? memcpy(copy, bytes, size) : copy;
}

char *bp_copy_string(const bp_allocator *allocator, const char *text)
{
    return bp_copy(allocator, text, strlen(text) + 1);
}

void bp_free(const bp_allocator *allocator, void *memory)
{
    if (memory && allocator)
        allocator->reallocate(allocator->user, memory, 0);
    else if (memory)
        free(observed(memory, false));
}
