#include "jit/counters.h"

#include <stdlib.h>

#include "jit/bytecode.h"

/* An instruction. */
typedef struct {
    int counter; /* of the stretch that starts here, or 0 */
    int stretch; /* the counter of the one that it is in, or 0 if that has made a call */
} place;

static void add_counter(bplj_counters *counters, place *places, int offset)
{
    if (offset >= 0)
        places[offset].counter = (int)counters->count;
    counters->items[counters->count++] = (bplj_counter){.offset = offset, .sum = BPLJ_NO_COUNTER};
}

static void list_counters(bplj_counters *counters, place *places, const bplua_schema *schema)
{
    add_counter(counters, places, -1);
    for (size_t block = 0; block < schema->block_count; block++)
        add_counter(counters, places, (int)schema->blocks[block].offset);
    for (const bp_edge *edge = schema->edges; edge < schema->edges + schema->edge_count; edge++) {
        if (bplua_has_own_counter(edge))
            add_counter(counters, places, edge->kind == BP_EDGE_WAYPOINT ? (int)edge->from : -1);
    }
}

static void follow_stretches(bplj_counters *counters, place *places, const bplj_dumped *function)
{
    int stretch = 0;
    for (int offset = 0; offset < function->code_size; offset++) {
        stretch = places[offset].counter ? places[offset].counter : stretch;
        bplj_counter *counter = &counters->items[stretch];
        counter->spans_lines |=
            stretch && bplj_line(function, offset) != bplj_line(function, counter->offset);
        stretch = bplj_is_call(bplj_opcode(bplj_instruction(function, offset))) ? 0 : stretch;
        places[offset].stretch = stretch;
    }
}

static void add_to_sum(bplj_counters *counters, int part, int sum)
{
    counters->items[part].sum = sum;
    counters->items[sum].is_sum = true;
}

/* An arm that jumps back has a counter of its own or is left out, so that no sum holds itself. */
static bool may_sum(const bplj_dumped *function, const bp_edge *arms)
{
    return bplj_is_jump_of_test(function, (int)arms->from) &&
           (bplua_has_own_counter(&arms[1]) || arms[1].to > arms->from);
}

static void find_sums(bplj_counters *counters, const place *places, const bplj_dumped *function,
                      const bplua_schema *schema)
{
    int own_counter = (int)schema->block_count;
    for (const bp_edge *edge = schema->edges; edge < schema->edges + schema->edge_count; edge++) {
        own_counter += bplua_has_own_counter(edge);
        int sum = places[edge->from].stretch;
        if ((edge->kind == BP_EDGE_ARM || edge->kind == BP_EDGE_ARM_PROBED) && sum &&
            may_sum(function, edge->to == edge->from + 1 ? edge : edge - 1))
            add_to_sum(counters, edge->kind == BP_EDGE_ARM ? places[edge->to].counter : own_counter,
                       sum);
    }
    if (schema->blocks[0].kind != BP_BLOCK_LOOP_HEAD)
        add_to_sum(counters, places[0].counter, BPLJ_CALL_COUNTER);
}

static void mark_call_counters(bplj_counters *counters)
{
    for (size_t index = 0; index < counters->count; index++) {
        int last = (int)index;
        while (counters->items[last].sum != BPLJ_NO_COUNTER && !counters->items[last].counts_calls)
            last = counters->items[last].sum;
        counters->items[index].counts_calls =
            last == BPLJ_CALL_COUNTER || counters->items[last].counts_calls;
    }
}

bool bplj_counters_init(bplj_counters *counters, const bplj_dumped *function,
                        const bplua_schema *schema)
{
    place *places = calloc((size_t)function->code_size, sizeof *places);
    bool done = places && bp_array_reserve(counters, 1 + schema->block_count + schema->edge_count);
    if (done) {
        list_counters(counters, places, schema);
        follow_stretches(counters, places, function);
        find_sums(counters, places, function, schema);
        mark_call_counters(counters);
    }
    free(places);
    return done;
}

int bplj_counter_at(const bplj_counters *counters, int offset)
{
    int found = BPLJ_CALL_COUNTER;
    for (size_t index = 0; index < counters->count; index++) {
        int start = counters->items[index].offset;
        if (start <= offset && start > counters->items[found].offset)
            found = (int)index;
    }
    return found;
}
