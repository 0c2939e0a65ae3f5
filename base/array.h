/* Growable arrays of any type. A zeroed array is empty and uses the default allocator.
 *
 *     BP_ARRAY(point) points = {0};
 *     point *added = bp_array_push(&points);
 *     bp_array_fini(&points);
 *
 * The macros evaluate their array argument more than once. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

#define BP_COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

#define BP_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
        const bp_allocator *allocator;                                                             \
    }

/* Makes room for `wanted` items in all. False if memory ran out. */
#define bp_array_reserve(array, wanted)                                                            \
    ((wanted) <= (array)->capacity ||                                                              \
     bp_array_grow((array)->allocator, &(array)->items, &(array)->capacity, (wanted),              \
                   sizeof(__typeof__(*(array)->items))))

/* Appends a zeroed item and gives its address, or NULL if memory ran out. */
#define bp_array_push(array)                                                                       \
    ((__typeof__((array)->items))bp_array_extend((array)->allocator, &(array)->items,              \
                                                 &(array)->count, &(array)->capacity,              \
                                                 sizeof(__typeof__(*(array)->items))))

/* Appends zeroed items until there are at least `wanted`. Nothing happens if memory runs out. */
#define bp_array_fill_to(array, wanted)                                                            \
    ((array)->count < (wanted) && bp_array_reserve(array, wanted)                                  \
         ? (void)(memset((array)->items + (array)->count, 0,                                       \
                         ((wanted) - (array)->count) * sizeof(__typeof__(*(array)->items))),       \
                  (array)->count = (wanted))                                                       \
         : (void)0)

/* Sorts with a comparison as qsort takes it. */
#define bp_array_sort(array, compare)                                                              \
    bp_sort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), (compare))

#define bp_array_fini(array)                                                                       \
    (bp_free((array)->allocator, (void *)(array)->items), (array)->items = NULL,                   \
     (array)->count = (array)->capacity = 0)

/* -1, 0 or 1, for comparison functions. */
#define BP_COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* The functions behind the macros. `items` is the address of the array's pointer. */
bool bp_array_grow(const bp_allocator *allocator, void *items, size_t *capacity, size_t wanted,
                   size_t item_size);
void bp_sort(void *items, size_t count, size_t item_size,
             int (*compare)(const void *, const void *));

static inline void *bp_array_extend(const bp_allocator *allocator, void *items, size_t *count,
                                    size_t *capacity, size_t item_size)
{
    if (*count == *capacity && !bp_array_grow(allocator, items, capacity, *count + 1, item_size))
        return NULL;
    char *first = NULL;
    memcpy(&first, items, sizeof first);
    return memset(first + (*count)++ * item_size, 0, item_size);
}

#endif
