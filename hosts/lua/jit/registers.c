#include "jit/registers.h"

#include <stdlib.h>

#include "jit/bytecode.h"

enum { UNKNOWN = INT16_MAX, LOOP_CONTROLS = 3 };

typedef struct {
    int onward;
    int away;
} outcome;

static int larger(int left, int right)
{
    return left > right ? left : right;
}

/* A jump names the first free register, and a call gives up all beyond its results. */
static outcome run(const bplj_dumped *function, int offset, int before)
{
    uint32_t instruction = bplj_instruction(function, offset);
    unsigned opcode = bplj_opcode(instruction);
    int a = bplj_a(instruction);
    if (opcode <= BPLJ_LAST_TEST && offset + 1 < function->code_size) {
        int named = bplj_a(bplj_instruction(function, offset + 1));
        bool copies = opcode == BPLJ_ISTC || opcode == BPLJ_ISFC;
        return (outcome){named, copies ? larger(named, a + 1) : named};
    }
    int after = bplj_sets_a(opcode) ? larger(before, a + 1) : before;
    switch (opcode) {
    case BPLJ_FORI:
        return (outcome){a + LOOP_CONTROLS + 1, a};
    case BPLJ_FORL:
        return (outcome){a, a + LOOP_CONTROLS + 1};
    case BPLJ_ITERL:
        return (outcome){larger(a - LOOP_CONTROLS, 0), before};
    case BPLJ_KNIL:
        after = larger(before, bplj_d(instruction) % 256 + 1);
        break;
    case BPLJ_CALLM:
    case BPLJ_CALL:
    case BPLJ_ITERC:
    case BPLJ_ITERN:
    case BPLJ_VARG:
        after = a + larger(bplj_b(instruction) - 1, 0);
        break;
    case BPLJ_TSETM:
    case BPLJ_ISNEXT:
    case BPLJ_LOOP:
    case BPLJ_JMP:
        after = a;
        break;
    default:
        break;
    }
    return (outcome){after, after};
}

/* What is alive at an instruction is so on every way to it, so the lowest answer holds. Returns
 * whether it was the first. */
static bool arrive(int16_t *found, int code_size, int64_t offset, int first_free)
{
    if (offset < 0 || offset >= code_size || found[offset] <= first_free)
        return false;
    bool is_first = found[offset] == UNKNOWN;
    found[offset] = (int16_t)first_free;
    return is_first;
}

/* The body of a generic for is first reached from behind, so the pass goes back for it. */
int16_t *bplj_find_free_registers(const bplj_dumped *function, const bplua_schema *schema)
{
    int size = function->code_size;
    int16_t *found = malloc((size_t)size * sizeof *found);
    for (int offset = 0; found && offset < size; offset++)
        found[offset] = UNKNOWN;
    if (found)
        found[0] = function->parameter_count;
    for (int offset = 0; found && offset < size; offset++) {
        if (!schema->is_reached[offset] || found[offset] == UNKNOWN)
            continue;
        bplua_step step = bplj_step_at(function, offset);
        outcome after = run(function, offset, found[offset]);
        if (step.kind == BPLUA_GOES_ON || step.kind >= BPLUA_BRANCHES)
            arrive(found, size, offset + step.size, after.onward);
        if (step.kind >= BPLUA_JUMPS && arrive(found, size, step.target, after.away) &&
            step.target < offset)
            offset = (int)step.target - 1;
    }
    return found;
}
