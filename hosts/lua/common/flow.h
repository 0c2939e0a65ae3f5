/* Finds a function's basic blocks and the edges between them, in any of Lua's instruction sets. The
 * code may be any bytes. */
#ifndef HOSTS_LUA_COMMON_FLOW_H
#define HOSTS_LUA_COMMON_FLOW_H

#include <blockpipe/provider.h>

typedef enum {
    BPLUA_GOES_ON,
    BPLUA_LEAVES,
    BPLUA_JUMPS,
    BPLUA_BRANCHES, /* to the target, or on to the next instruction */
    /* A numeric for has one test before its body and one after. They are one branch to the user, so
     * the arms of the second are given the counts of both. */
    BPLUA_STARTS_LOOP,
    BPLUA_ENDS_LOOP
} bplua_step_kind;

/* Where an instruction leads. */
typedef struct {
    bplua_step_kind kind;
    int size; /* in words: a test and the jump after it run as one */
    int64_t target;
} bplua_step;

typedef bplua_step bplua_stepper(const void *code, int offset);

/* A function's blocks, edges and lines. Zeroed, it is empty. Of the arms that a test's blocks do
 * not count, only the one that runs on is probed. */
typedef struct {
    bp_block *blocks;
    size_t block_count;
    bp_edge *edges;
    size_t edge_count;
    bp_line *lines;
    size_t line_count;
    bool *is_reached; /* for each instruction */
} bplua_schema;

/* Fills in all but the lines. False if memory ran out. Call bplua_schema_fini() either way. */
bool bplua_follow_flow(bplua_schema *schema, const void *code, int code_size, bplua_stepper *step);

/* Call it for each instruction in turn. Code that is never reached gets no line. */
void bplua_schema_add_line(bplua_schema *schema, int offset, uint32_t line);

/* Registers a function with this schema, and the rest of `info`. NULL if memory ran out. */
bp_function *bplua_schema_register(const bplua_schema *schema, bp_module *module,
                                   bp_function_info info);

void bplua_schema_fini(bplua_schema *schema);

static inline bool bplua_has_own_counter(const bp_edge *edge)
{
    return edge->kind >= BP_EDGE_ARM_PROBED;
}

#endif
