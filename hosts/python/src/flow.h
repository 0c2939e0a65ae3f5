/* A function's basic blocks, and the plan for counting them with few events.
 *
 * Events report the arrivals that cannot be foreseen: a start or resumption, a branch, a handler.
 * Every other edge is silent. A block has at most one silent edge, so the count of its successor
 * follows from its own. A loop made only of silent edges has its jump reported instead. */
#ifndef HOSTS_PYTHON_FLOW_H
#define HOSTS_PYTHON_FLOW_H

#include "hosts/python/src/bytecode.h"
#include "hosts/python/src/code_reader.h"

#define NO_BLOCK UINT32_MAX

/* Each release has moved some events, so block counts on a later one cannot be vouched for. */
#define IS_UNKNOWN_RELEASE (PY_VERSION_HEX >= 0x03100000)

/* Before 3.14 both arms of a branch share one event, and are switched off together. */
#define ARMS_SHARE_EVENT (PY_VERSION_HEX < 0x030E0000)

/* One way on from a branch. */
typedef struct {
    uint32_t origin;  /* the branch's unit */
    uint32_t unit;    /* where it leads */
    uint32_t counter; /* its own among the function's; 0 if nothing else leads there */
} flow_arm;

enum { FLOW_ARMS = 2 };

typedef struct {
    uint32_t first; /* unit */
    uint32_t end;   /* the unit after it */
    instruction last;
    uint32_t ways_in;         /* by silent edges and arms */
    uint32_t silent;          /* the block that its silent edge leads to, or NO_BLOCK */
    flow_arm arms[FLOW_ARMS]; /* zeros unless it ends in a branch */
    bool loop_head;
    bool jump_reported;
    bool delegates; /* it is the yield of an `await` or a `yield from`, after a block that sends */
} flow_block;

typedef struct {
    uint8_t *bytes; /* of `code` */
    uint64_t hash;  /* of those */
    bytecode code;
    uint32_t start;     /* the RESUME that reports the start; before it the frame is set up */
    uint32_t body;      /* the instruction after that */
    uint32_t *block_at; /* for each unit; NO_BLOCK where it is unreachable or only marks an edge */
    flow_block *blocks;
    uint32_t *order; /* of the blocks, such that every silent edge goes forwards */
    uint32_t block_count;
    bool branches;
    bool reported_jumps;
    bool delegation;
    bool silent_edges;
    bool async_loops;
    bool irregular; /* not a shape that the compiler makes: the plan does not hold */
} flow_graph;

/* False if memory ran out. The graph borrows from the code. */
bool flow_init(flow_graph *graph, PyCodeObject *code);
void flow_fini(flow_graph *graph);

/* Completes the plan, which only counting needs: gives `order`, and chooses the reported jumps. It
 * may find the graph irregular. False if memory ran out. */
bool flow_order_blocks(flow_graph *graph);

static inline uint8_t flow_opcode_at(const flow_graph *graph, uint32_t unit)
{
    return graph->bytes[(size_t)unit * UNIT_SIZE];
}

static inline uint32_t flow_unit_after(const flow_graph *graph, uint32_t unit)
{
    return unit + 1 + code_cache_counts[flow_opcode_at(graph, unit)];
}

static inline bool flow_has_arms(const flow_block *block)
{
    return block->arms[0].unit != 0;
}

/* Which arm a branch event tells of, and of which block. -1 if it tells of none. */
int flow_find_arm(const flow_graph *graph, uint32_t from, uint32_t to, uint32_t *block);

#endif
