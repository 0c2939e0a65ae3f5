/* Searches an array that is sorted by an unsigned member of 32 or 64 bits. */
#ifndef SERVER_PROFILE_SORTED_H
#define SERVER_PROFILE_SORTED_H

#include <stddef.h>
#include <stdint.h>

/* How many of the items have that member below `limit`. */
#define sorted_count_below(array, member, limit)                                                   \
    sorted_search((array)->items, (array)->count, sizeof *(array)->items,                          \
                  offsetof(__typeof__(*(array)->items), member), sizeof(array)->items->member,     \
                  limit)

static inline size_t sorted_search(const void *items, size_t count, size_t item_size,
                                   size_t key_offset, size_t key_size, uint64_t limit)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        const void *key = (const char *)items + middle * item_size + key_offset;
        if ((key_size == sizeof(uint32_t) ? *(const uint32_t *)key : *(const uint64_t *)key) <
            limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#endif
