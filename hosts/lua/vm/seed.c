#include "vm/seed.h"

#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#ifndef __GLIBC__
#define secure_getenv getenv
#endif

unsigned bplua_seed(const void *address)
{
    const char *fixed = secure_getenv("BLOCKPIPE_LUA_SEED");
    if (fixed && fixed[0])
        return (unsigned)strtoul(fixed, NULL, 10);
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t mixed = (uintptr_t)address ^ (uint64_t)(uintptr_t)&now << 20;
    mixed =
        (mixed + (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec) * 0x9E3779B97F4A7C15U;
    return (unsigned)(mixed >> 32);
}
