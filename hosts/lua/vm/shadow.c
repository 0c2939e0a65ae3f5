#include "vm/shadow.h"

#include <stdlib.h>
#include <string.h>

#include "common/schema.h"
#include "vm/codes.h"

#define MAX_COUNTERS (UINT32_MAX >> BPLUA_COUNTER_SHIFT)
#define WORDS_PER_INSTRUCTION 3 /* its own, and one for each arm */

static uint32_t counter_in(uint32_t word)
{
    return word >> BPLUA_COUNTER_SHIFT;
}

static void set_code(uint32_t *word, unsigned code)
{
    *word = counter_in(*word) << BPLUA_COUNTER_SHIFT | code;
}

static unsigned opcode_at(const bplua_prototype *prototype, int64_t offset)
{
    return offset >= 0 ? bplua_opcode_of(prototype->code[offset]) : BPLUA_MOVE;
}

/* ---- Arms ---- */

static bool has_arms(const uint32_t *shadow, int code_size, uint32_t offset)
{
    return shadow[bplua_arm_word(code_size, offset, false)] ||
           shadow[bplua_arm_word(code_size, offset, true)];
}

static void watch_arm(uint32_t *shadow, int code_size, int64_t offset, bool is_onward,
                      uint32_t counter)
{
    if (offset < 0)
        return;
    uint32_t *word = &shadow[offset];
    if (*word == BPLUA_ENTRY_CODE || *word == BPLUA_LOOP_ENTRY_CODE)
        *word = *word << BPLUA_COUNTER_SHIFT | BPLUA_WATCHED_ENTRY_CODE;
    else if (!bplua_is_watched(*word) && (uint8_t)*word != BPLUA_COVER_CODE)
        set_code(word, BPLUA_WATCH_CODE);
    shadow[bplua_arm_word(code_size, (uint32_t)offset, is_onward)] = counter;
}

/* A for loop also takes its arms where it starts, and a generic one runs its test with its call. */
static void watch_edge(uint32_t *shadow, const bplua_prototype *prototype, const bp_edge *edge,
                       uint32_t counter)
{
    unsigned opcode = opcode_at(prototype, edge->from);
    int64_t from = edge->from;
    int64_t start = from - bplua_operand_bx(prototype->code[from]);
    bool is_onward = edge->to == from + 1;
    watch_arm(shadow, prototype->code_size, from - (opcode == BPLUA_JMP), is_onward, counter);
    if (opcode == BPLUA_FORLOOP || opcode == BPLUA_TFORLOOP)
        watch_arm(shadow, prototype->code_size, start, !is_onward, counter);
    if (opcode == BPLUA_TFORLOOP)
        watch_arm(shadow, prototype->code_size, from - 1, is_onward, counter);
}

static void watch_arms(uint32_t *shadow, const bplua_prototype *prototype,
                       const bplua_schema *schema, bplua_shadow_mode mode)
{
    uint32_t counter = (uint32_t)schema->block_count;
    for (const bp_edge *edge = schema->edges; edge < schema->edges + schema->edge_count; edge++) {
        counter += bplua_has_own_counter(edge);
        if (edge->kind == BP_EDGE_ARM_PROBED && mode.counts == BP_COUNTS_BLOCKS)
            watch_edge(shadow, prototype, edge, counter);
        else if (bplua_has_own_counter(edge) && mode.is_covered)
            watch_edge(shadow, prototype, edge, counter | BPLUA_ARM_FIRES_ONCE);
    }
}

uint32_t bplua_shadow_fire_arm(uint32_t *shadow, const bplua_prototype *prototype,
                               bplua_shadow_mode mode, uint32_t offset, bool is_onward)
{
    uint32_t *arm = &shadow[bplua_arm_word(prototype->code_size, offset, is_onward)];
    uint32_t counter = *arm & ~BPLUA_ARM_FIRES_ONCE;
    uint32_t *word = &shadow[offset];
    unsigned opcode = opcode_at(prototype, offset);
    *arm = 0;
    if (has_arms(shadow, prototype->code_size, offset) || !bplua_is_watched(*word))
        return counter;
    if ((uint8_t)*word == BPLUA_WATCHED_ENTRY_CODE)
        *word = bplua_entry_code(*word);
    else if (counter_in(*word) && mode.counts == BP_COUNTS_BLOCKS)
        set_code(word, BPLUA_COUNTING_CODE(opcode));
    else
        set_code(word, opcode);
    return counter;
}

/* ---- Lines, for covering ---- */

/* The others run with the instruction before them, or are stepped over. */
static bool is_dispatched(const bplua_prototype *prototype, uint32_t offset)
{
    unsigned opcode = opcode_at(prototype, offset);
    unsigned before = opcode_at(prototype, (int64_t)offset - 1);
    return !(opcode >= BPLUA_MMBIN && opcode <= BPLUA_MMBINK) && opcode != BPLUA_EXTRAARG &&
           opcode != BPLUA_TFORLOOP && before != BPLUA_TAILCALL && !bplua_is_test(before);
}

static void cover_lines(uint32_t *shadow, const bplua_prototype *prototype,
                        const bplua_schema *schema)
{
    for (uint32_t block = 0; block < schema->block_count; block++)
        shadow[schema->blocks[block].offset] =
            (1 + block) << BPLUA_COUNTER_SHIFT | BPLUA_COVER_CODE;
    uint32_t word = 0;
    size_t next_line = 0;
    bool is_due = false;
    for (uint32_t offset = 0; offset < (uint32_t)prototype->code_size; offset++) {
        if (next_line < schema->line_count && schema->lines[next_line].offset == offset) {
            next_line++;
            is_due = true;
        }
        if (counter_in(shadow[offset]))
            word = shadow[offset];
        else if (is_due && schema->is_reached[offset] && is_dispatched(prototype, offset))
            shadow[offset] = word;
        is_due &= !counter_in(shadow[offset]);
    }
}

/* Whether the block's lines before this one have all fired. */
static bool follows_fired_lines(const uint32_t *shadow, uint32_t offset)
{
    uint32_t before = offset;
    while (before > 0 && !counter_in(shadow[--before]))
        continue;
    return before == offset || counter_in(shadow[before]) != counter_in(shadow[offset]) ||
           (uint8_t)shadow[before] != BPLUA_COVER_CODE;
}

/* A line that is not its block's last is told as a pass that ended with it. So whatever becomes of
 * the frame, the counts hold what has begun and no more. A frame that came through the earlier
 * lines before the probes were switched on is told as a pass that began here. */
void bplua_shadow_fire_line(uint32_t *shadow, const bplua_prototype *prototype,
                            bp_function *function, uint32_t offset)
{
    uint64_t *counters = bp_function_counters(function);
    uint32_t counter = counter_in(shadow[offset]);
    uint32_t size = (uint32_t)prototype->code_size;
    uint32_t next = offset + 1;
    while (next < size && !counter_in(shadow[next]))
        next++;
    if (next < size && counter_in(shadow[next]) == counter)
        bp_function_left_early(function, next - 1);
    if (follows_fired_lines(shadow, offset)) {
        bp_count(&counters[counter]);
    } else {
        bp_function_resumed(function, offset - 1);
        shadow[offset] = 0; /* or a watch would count the block */
    }
    if (offset == 0)
        bp_count(&counters[0]);
    set_code(&shadow[offset], has_arms(shadow, prototype->code_size, offset)
                                  ? BPLUA_WATCH_CODE
                                  : opcode_at(prototype, offset));
}

/* ---- Writing ---- */

static void count_blocks(uint32_t *shadow, const bplua_schema *schema, bp_counts counts)
{
    shadow[0] =
        schema->blocks[0].kind == BP_BLOCK_LOOP_HEAD ? BPLUA_LOOP_ENTRY_CODE : BPLUA_ENTRY_CODE;
    for (uint32_t block = 1; counts == BP_COUNTS_BLOCKS && block < schema->block_count; block++) {
        uint32_t *word = &shadow[schema->blocks[block].offset];
        *word = (1 + block) << BPLUA_COUNTER_SHIFT | BPLUA_COUNTING_CODE(*word);
    }
}

static void write_words(uint32_t *shadow, const bplua_prototype *prototype,
                        const bplua_schema *schema, bplua_shadow_mode mode)
{
    memset(shadow, 0, (size_t)prototype->code_size * WORDS_PER_INSTRUCTION * sizeof *shadow);
    for (int offset = 0; offset < prototype->code_size; offset++)
        shadow[offset] = opcode_at(prototype, offset);
    if (mode.counts == BP_COUNTS_NONE)
        cover_lines(shadow, prototype, schema);
    else
        count_blocks(shadow, schema, mode.counts);
    watch_arms(shadow, prototype, schema, mode);
}

bool bplua_shadow_write(uint32_t **shadow, const bplua_prototype *prototype, bplua_shadow_mode mode)
{
    bplua_schema schema;
    bool fits = bplua_schema_init(&schema, prototype) && schema.block_count > 0 &&
                schema.block_count < MAX_COUNTERS;
    if (fits && !*shadow)
        *shadow = malloc((size_t)prototype->code_size * WORDS_PER_INSTRUCTION * sizeof **shadow);
    if (fits && *shadow)
        write_words(*shadow, prototype, &schema, mode);
    bplua_schema_fini(&schema);
    return fits && *shadow;
}
