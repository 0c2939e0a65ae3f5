/* The functions that a state has registered. Stock Lua does not say when code is loaded or freed,
 * so a function is known by its source's name, its lines, and its code where that can be read. */
#ifndef HOSTS_LUA_STOCK_KNOWN_H
#define HOSTS_LUA_STOCK_KNOWN_H

#include <blockpipe/provider.h>

#define BPLUA_RECENT_BITS 12

typedef struct {
    uint64_t source_name_hash;
    uint64_t code_hash;
    int first_line;
    int last_line;
} bplua_identity;

/* What was last seen at an address. Other code may be there by now, so a copy is compared. */
typedef struct {
    const void *address;
    const void *source;
    int numbers[3];
    bp_function *function;
    char *copy;
} bplua_recent;

/* Zeroed, it is empty. */
typedef struct {
    void *tree;
    struct bplua_known_function *latest; /* the tree's items, as a list */
    size_t count;
    bplua_recent *recent;
    bool is_approximate;
} bplua_known;

/* NULL if there is none. */
bp_function *bplua_known_find(const bplua_known *known, const bplua_identity *key);

/* Takes the function, which may be NULL. False if it was, or memory ran out. */
bool bplua_known_add(bplua_known *known, const bplua_identity *key, bp_function *function);

/* The cache's entry for a key, or NULL if memory ran out. */
bplua_recent *bplua_known_recent(bplua_known *known, uintptr_t key);

/* Releases them all. Call it between samples, not during one. */
void bplua_known_clear(bplua_known *known);

/* The same, if there are too many to keep. */
void bplua_known_trim(bplua_known *known);

/* Says that calls were missed, of the functions known now and of those still to come. */
void bplua_known_mark_approximate(bplua_known *known);

#endif
