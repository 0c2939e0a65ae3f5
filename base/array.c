#include "base/array.h"

#include <stdint.h>
#include <stdlib.h>

/* The array's pointer has a type that is unknown here, so it is copied rather than cast. */
static uint8_t *load_items(const void *items)
{
    uint8_t *pointer = NULL;
    memcpy(&pointer, items, sizeof pointer);
    return pointer;
}

bool bp_array_grow(const bp_allocator *allocator, void *items, size_t *capacity, size_t wanted,
                   size_t item_size)
{
    size_t grown = *capacity + *capacity / 2 + 4;
    if (grown < wanted)
        grown = wanted;
    uint8_t *moved = bp_reallocate(allocator, load_items(items), grown, item_size);
    if (!moved)
        return false;
    memcpy(items, &moved, sizeof moved);
    *capacity = grown;
    return true;
}

void bp_sort(void *items, size_t count, size_t item_size,
             int (*compare)(const void *, const void *))
{
    /* Many arrays are in order already, and qsort may not be given the NULL of an empty one. */
    const uint8_t *item = items;
    for (size_t index = 1; index < count; index++, item += item_size) {
        if (compare(item, item + item_size) > 0) {
            qsort(items, count, item_size, compare);
            return;
        }
    }
}
