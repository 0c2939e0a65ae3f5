#include "hosts/python/src/live_code.h"

#include "base/hash.h"
#include "base/map.h"

/* No two code objects begin in one grain of memory. */
enum { GRAIN_BYTES = 128, GRAINS = 128, REGION_BYTES = GRAINS * GRAIN_BYTES };
_Static_assert(offsetof(PyCodeObject, co_code_adaptive) >= GRAIN_BYTES, "a code object is small");

/* A grain's word is 0, or a time whose lowest bits give way to the place in the grain. Objects are
 * aligned, which leaves a bit for the mark. */
#define TIME_BITS (~(uint64_t)(GRAIN_BYTES - 1))
#define IS_NEW UINT64_C(1)

typedef struct {
    size_t count;
    uint64_t grains[GRAINS];
} region;

static bp_map regions; /* by address over REGION_BYTES */

static region *region_of(const PyCodeObject *code)
{
    return bp_map_find_pointer(&regions, (uintptr_t)code / REGION_BYTES);
}

static uint64_t *grain_of(region *near, const PyCodeObject *code)
{
    return &near->grains[(uintptr_t)code / GRAIN_BYTES % GRAINS];
}

/* 0 unless that very address is listed. */
static uint64_t word_of(region *near, const PyCodeObject *code)
{
    uint64_t word = near ? __atomic_load_n(grain_of(near, code), __ATOMIC_ACQUIRE) : 0;
    return (word & ~TIME_BITS & ~IS_NEW) == (uintptr_t)code % GRAIN_BYTES ? word : 0;
}

bool live_code_add(const PyCodeObject *code, uint64_t loaded_ns, bool is_new)
{
    region *near = region_of(code);
    if (!near)
        return false;
    uint64_t word = Py_MAX(loaded_ns & TIME_BITS, GRAIN_BYTES) | (uintptr_t)code % GRAIN_BYTES;
    near->count += *grain_of(near, code) == 0;
    __atomic_store_n(grain_of(near, code), word | is_new, __ATOMIC_RELEASE);
    return true;
}

bool live_code_make_room(const PyCodeObject *code)
{
    region *added = bp_allocate(NULL, sizeof *added);
    /* A map with a seed need not look out for keys that pile up. */
    regions.seed = bp_hash_secret();
    if (added && bp_map_put_pointer(&regions, (uintptr_t)code / REGION_BYTES, added))
        return true;
    bp_free(NULL, added);
    return false;
}

void live_code_remove(const PyCodeObject *code)
{
    region *near = region_of(code);
    if (!word_of(near, code))
        return;
    *grain_of(near, code) = 0;
    if (--near->count > 0)
        return;
    bp_map_remove(&regions, (uintptr_t)code / REGION_BYTES);
    bp_free(NULL, near);
}

void live_code_remove_all(void)
{
    const bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(&regions, &position));)
        bp_free(NULL, bp_map_entry_pointer(entry));
    bp_map_fini(&regions);
}

uint64_t live_code_loaded_ns(const PyCodeObject *code)
{
    return word_of(region_of(code), code) & TIME_BITS;
}

bool live_code_take_new(const PyCodeObject *code)
{
    region *near = region_of(code);
    uint64_t word = word_of(near, code);
    if (word & IS_NEW)
        __atomic_store_n(grain_of(near, code), word & ~IS_NEW, __ATOMIC_RELEASE);
    return word & IS_NEW;
}

PyCodeObject *live_code_next(size_t *position)
{
    const bp_map_entry *entry = NULL;
    size_t next = *position / GRAINS, grain = *position % GRAINS;
    for (; (entry = bp_map_next(&regions, &next)); grain = 0) {
        const region *near = bp_map_entry_pointer(entry);
        while (grain < GRAINS && near->grains[grain] == 0)
            grain++;
        if (grain == GRAINS)
            continue;
        *position = (next - 1) * GRAINS + grain + 1;
        return (PyCodeObject *)(uintptr_t)(entry->key * REGION_BYTES + grain * GRAIN_BYTES +
                                           (near->grains[grain] & ~TIME_BITS & ~IS_NEW));
    }
    return NULL;
}
