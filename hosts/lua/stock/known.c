#include "stock/known.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#define MAX_KNOWN_FUNCTIONS 50000

typedef struct bplua_known_function {
    bplua_identity key;
    bp_function *function;
    struct bplua_known_function *earlier;
} known_function;

static int compare_identities(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(bplua_identity));
}

bp_function *bplua_known_find(const bplua_known *known, const bplua_identity *key)
{
    known_function *const *found = tfind(key, &known->tree, compare_identities);
    return found ? (*found)->function : NULL;
}

bool bplua_known_add(bplua_known *known, const bplua_identity *key, bp_function *function)
{
    known_function *added = function ? malloc(sizeof *added) : NULL;
    if (added)
        *added = (known_function){*key, function, known->latest};
    if (!added || !tsearch(added, &known->tree, compare_identities)) {
        bp_function_release(function);
        free(added);
        return false;
    }
    if (known->is_approximate)
        bp_function_mark_approximate(function);
    known->latest = added;
    known->count++;
    return true;
}

bplua_recent *bplua_known_recent(bplua_known *known, uintptr_t key)
{
    if (!known->recent)
        known->recent = calloc(1 << BPLUA_RECENT_BITS, sizeof(bplua_recent));
    uint32_t hash = (uint32_t)key * 0x9E3779B1U;
    return known->recent ? &known->recent[hash >> (32 - BPLUA_RECENT_BITS)] : NULL;
}

static void forget(void *item)
{
    known_function *known = item;
    bp_function_release(known->function);
    free(known);
}

void bplua_known_clear(bplua_known *known)
{
    tdestroy(known->tree, forget);
    for (size_t index = 0; known->recent && index < 1 << BPLUA_RECENT_BITS; index++)
        free(known->recent[index].copy);
    free(known->recent);
    *known = (bplua_known){0};
}

void bplua_known_trim(bplua_known *known)
{
    bool is_approximate = known->is_approximate;
    if (known->count > MAX_KNOWN_FUNCTIONS)
        bplua_known_clear(known);
    known->is_approximate = is_approximate;
}

void bplua_known_mark_approximate(bplua_known *known)
{
    if (known->is_approximate)
        return;
    known->is_approximate = true;
    for (const known_function *item = known->latest; item; item = item->earlier)
        bp_function_mark_approximate(item->function);
}
