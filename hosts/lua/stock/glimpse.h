/* The frames of a state whose thread is held at an arbitrary instruction.
 *
 * That thread may have any lock, and be half way through any change. So nothing here allocates or
 * writes to the state, and memory is read through the kernel, where a stale address is no fault. */
#ifndef HOSTS_LUA_STOCK_GLIMPSE_H
#define HOSTS_LUA_STOCK_GLIMPSE_H

#include "stock/state.h"

/* More than a sample keeps, so that the provider sees when a stack is too deep. */
#define BPLUA_MAX_SEEN_FRAMES 1100

typedef struct {
    bp_function *function; /* if it is registered already */
    const char *source;    /* a copy of its chunk's name; NULL for a C function */
    const void *source_address;
    bplua_identity identity;
    uint32_t offset;
    int line;
    const void *value; /* of a C function, as lua_topointer() gives it */
    char name[48];     /* what its caller calls it, if that is known */
} bplua_seen_frame;

typedef struct bplua_glimpse {
    int memory; /* /proc/self/mem */
    bool has_failed;
    bool describes;       /* else it only takes the fingerprint */
    uint64_t fingerprint; /* of which function is where */
    lua_State *innermost;
    bool is_compiled;
    bool lacks_line; /* another try may find the innermost one */
    size_t frame_count;
    bplua_seen_frame frames[BPLUA_MAX_SEEN_FRAMES]; /* innermost first */
    size_t text_size;
    char texts[1 << 20];
} bplua_glimpse;

/* Fills in the glimpse through Lua's debug interface, which follows pointers. So it may describe
 * only frames whose fingerprint has stood while the thread ran. jit/glimpse.c serves LuaJIT. */
void bplua_glimpse_take(bplua_glimpse *glimpse, const bplua_state *state);

/* Gives zeros after a failure. */
bool bplua_glimpse_read(bplua_glimpse *glimpse, void *copy, const void *address, size_t size);

#define BPLUA_READ(glimpse, copy, address)                                                         \
    bplua_glimpse_read((glimpse), (copy), (address), sizeof(__typeof__(*(copy))))

/* Adds a frame, by its address and its function's. NULL unless it is to be described. */
bplua_seen_frame *bplua_glimpse_add(bplua_glimpse *glimpse, const void *frame, const void *value);

/* `record` has the fields of "Sl", of a Lua function. */
void bplua_glimpse_describe(bplua_glimpse *glimpse, bplua_seen_frame *frame, lua_Debug record);

static inline bool bplua_glimpse_goes_on(const bplua_glimpse *glimpse)
{
    return !glimpse->has_failed && glimpse->frame_count < BPLUA_MAX_SEEN_FRAMES;
}

#endif
