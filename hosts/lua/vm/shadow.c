#include "vm/shadow.h"

#include <stdlib.h>

#include "common/schema.h"
#include "vm/codes.h"

#define MAX_COUNTERS (UINT32_MAX >> BPLUA_COUNTER_SHIFT)

static void watch_arm(uint32_t *shadow, int code_size, uint32_t offset, bool is_onward,
                      uint32_t counter)
{
    shadow[offset] =
        shadow[offset] >> BPLUA_COUNTER_SHIFT << BPLUA_COUNTER_SHIFT | BPLUA_WATCH_CODE;
    shadow[bplua_arm_word(code_size, offset, is_onward)] = counter;
}

static void watch_arms(uint32_t *shadow, const bplua_prototype *prototype,
                       const bplua_schema *schema)
{
    uint32_t counter = (uint32_t)schema->block_count;
    for (const bp_edge *edge = schema->edges; edge < schema->edges + schema->edge_count; edge++) {
        counter += bplua_has_own_counter(edge);
        if (edge->kind != BP_EDGE_ARM_PROBED)
            continue;
        uint32_t instruction = prototype->code[edge->from];
        unsigned opcode = bplua_opcode_of(instruction);
        bool is_onward = edge->to == edge->from + 1;
        watch_arm(shadow, prototype->code_size, edge->from - (opcode == BPLUA_JMP), is_onward,
                  counter);
        int64_t start = (int64_t)edge->from - bplua_operand_bx(instruction);
        if (opcode == BPLUA_FORLOOP && start > 0)
            watch_arm(shadow, prototype->code_size, (uint32_t)start, !is_onward, counter);
    }
}

static bool has_probed_arms(const bplua_schema *schema)
{
    for (size_t index = 0; index < schema->edge_count; index++) {
        if (schema->edges[index].kind == BP_EDGE_ARM_PROBED)
            return true;
    }
    return false;
}

static void write_words(uint32_t *shadow, const bplua_prototype *prototype,
                        const bplua_schema *schema, bp_counts counts)
{
    for (int offset = 0; offset < prototype->code_size; offset++)
        shadow[offset] = bplua_opcode_of(prototype->code[offset]);
    shadow[0] =
        schema->blocks[0].kind == BP_BLOCK_LOOP_HEAD ? BPLUA_LOOP_ENTRY_CODE : BPLUA_ENTRY_CODE;
    for (uint32_t block = 1; counts == BP_COUNTS_BLOCKS && block < schema->block_count; block++) {
        uint32_t *word = &shadow[schema->blocks[block].offset];
        *word = (1 + block) << BPLUA_COUNTER_SHIFT | BPLUA_COUNTING_CODE(*word);
    }
    if (counts == BP_COUNTS_BLOCKS)
        watch_arms(shadow, prototype, schema);
}

bool bplua_shadow_write(uint32_t **shadow, const bplua_prototype *prototype, bp_counts counts)
{
    bplua_schema schema;
    bool fits = bplua_schema_init(&schema, prototype) && schema.block_count > 0 &&
                schema.block_count < MAX_COUNTERS;
    if (fits && !*shadow)
        *shadow = calloc((size_t)prototype->code_size * (has_probed_arms(&schema) ? 3 : 1),
                         sizeof(uint32_t));
    if (fits && *shadow)
        write_words(*shadow, prototype, &schema, counts);
    bplua_schema_fini(&schema);
    return fits && *shadow;
}
