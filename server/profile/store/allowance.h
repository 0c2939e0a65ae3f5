/* A small input must not cost much. The allocator counts what a store holds, so no part of the
 * store estimates its own memory. */
#ifndef SERVER_PROFILE_STORE_ALLOWANCE_H
#define SERVER_PROFILE_STORE_ALLOWANCE_H

#include <stdbool.h>
#include <stdint.h>

#define ALLOWANCE_EXCEEDED                                                                         \
    "it would take more memory than the limit of 48 MiB and 64 times the input's size"

typedef struct {
    int64_t left_bytes;
    uint64_t input_bytes;
} allowance;

void allowance_init(allowance *self);

/* It grows with the input, whose size so far this is. */
void allowance_follow(allowance *self, uint64_t input_bytes);

/* Between these two, what this thread allocates and frees counts. */
void allowance_enter(allowance *self);
void allowance_leave(void);

/* These go by the one that was entered. Spending is for what costs without being held: work that
 * an input can make the store repeat, and text that views will repeat. */
void allowance_spend(uint64_t bytes);
void allowance_exhaust(void);
bool allowance_covers(uint64_t bytes);

#endif
