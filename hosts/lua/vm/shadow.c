#include "vm/shadow.h"

#include <stdlib.h>

#include "common/schema.h"
#include "vm/codes.h"

#define MAX_BLOCKS ((UINT32_MAX >> BPLUA_COUNTER_SHIFT) - 1)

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
}

bool bplua_shadow_write(uint32_t **shadow, const bplua_prototype *prototype, bp_counts counts)
{
    bplua_schema schema;
    bool fits = bplua_schema_init(&schema, prototype) && schema.block_count > 0 &&
                schema.block_count <= MAX_BLOCKS;
    if (fits && !*shadow)
        *shadow = malloc((size_t)prototype->code_size * sizeof(uint32_t));
    if (fits && *shadow)
        write_words(*shadow, prototype, &schema, counts);
    bplua_schema_fini(&schema);
    return fits && *shadow;
}
