/* What the platforms of a web page and of WASI share, beside provider/platform_wasm.c. */
#ifndef PROVIDER_PLATFORM_WASM_H
#define PROVIDER_PLATFORM_WASM_H

#include <string.h>

#include "provider/platform.h"

/* Neither has a pid. The invented one is above any of Linux's, so no tool takes it for a process.
 */
static inline uint32_t bp_wasm_invent_pid(const uint8_t *random_bytes)
{
    enum { FIRST_PID = 5000000, PID_RANGE = 5000000 };
    uint32_t random = 0;
    memcpy(&random, random_bytes, sizeof random);
    return FIRST_PID + random % PID_RANGE;
}

#endif
