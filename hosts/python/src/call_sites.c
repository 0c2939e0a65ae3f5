#include "hosts/python/src/call_sites.h"

#include <opcode.h>

#include "base/array.h"
#include "base/map.h"
#include "hosts/python/src/bytecode.h"
#include "hosts/python/src/code_reader.h"
#include "hosts/python/src/peek.h"

/* By function, for each unit: 0, or at a call the depth of the value stack after it. The result
 * takes the place of what was called. */
static bp_map tables;

typedef struct {
    uint32_t unit;
    int depth;
} arrival;

typedef struct {
    bytecode code;
    uint16_t *table;
    bool *reached;
    BP_ARRAY(arrival) waiting;
} search;

static bool is_call(uint8_t opcode)
{
#ifdef CALL_KW
    if (opcode == CALL_KW)
        return true;
#endif
    return opcode == CALL || opcode == CALL_FUNCTION_EX;
}

static void arrive(search *found, uint32_t unit, int depth)
{
    arrival *added = bp_array_push(&found->waiting);
    if (added)
        *added = (arrival){unit, depth};
}

/* On 3.12 a generator starts by dropping a value that no instruction pushed. */
static int depth_after(const instruction *step, int depth, bool jumps)
{
    int effect = PyCompile_OpcodeStackEffectWithJump(step->opcode, (int)step->argument, jumps);
    return effect == PY_INVALID_STACK_EFFECT ? depth : Py_MAX(depth + effect, 0);
}

static void follow(search *found, arrival at)
{
    while (at.unit < found->code.unit_count && !found->reached[at.unit]) {
        instruction step = bytecode_decode(&found->code, at.unit);
        found->reached[at.unit] = true;
        if (step.target != NO_UNIT)
            arrive(found, step.kind == STEP_JUMP ? step.target : step.end + step.argument,
                   depth_after(&step, at.depth, true));
        if (step.next == NO_UNIT)
            return;
        at = (arrival){step.end, depth_after(&step, at.depth, false)};
        if (is_call(step.opcode) && at.depth <= UINT16_MAX)
            found->table[step.unit] = (uint16_t)at.depth;
    }
}

static uint16_t *create_table(const PyCodeObject *code)
{
    uint32_t units = (uint32_t)Py_SIZE(code);
    uint8_t *bytes = code_plain_bytes(code, &(uint64_t){0});
    search found = {.code = {bytes, units, (uint8_t *)PyBytes_AS_STRING(code->co_exceptiontable),
                             (size_t)PyBytes_GET_SIZE(code->co_exceptiontable)},
                    .table = bp_allocate(NULL, units * sizeof *found.table),
                    .reached = bp_allocate(NULL, units * sizeof *found.reached)};
    handler_range range;
    for (size_t position = 0; bytecode_next_handler(&found.code, &position, &range);)
        arrive(&found, range.target, (int)range.depth);
    arrive(&found, 0, 0);
    while (bytes && found.table && found.reached && found.waiting.count > 0)
        follow(&found, found.waiting.items[--found.waiting.count]);
    bp_array_fini(&found.waiting);
    bp_free(NULL, found.reached);
    bp_free(NULL, bytes);
    return found.table;
}

static const uint16_t *table_of(const PyCodeObject *code, const bp_function *function)
{
    uint16_t *table = bp_map_find_pointer(&tables, (uintptr_t)function);
    if (table)
        return table;
    table = create_table(code);
    if (table && bp_map_put_pointer(&tables, (uintptr_t)function, table))
        return table;
    bp_free(NULL, table);
    return NULL;
}

const PyObject *call_sites_callee(const frame_view *frame, const bp_function *function)
{
    uint32_t unit = frame_unit(frame);
    const uint16_t *table = unit == NO_UNIT ? NULL : table_of(frame->code, function);
    if (!table || table[unit] == 0)
        return NULL;
    size_t slot = (size_t)frame->code->co_nlocalsplus + table[unit] - 1;
    struct {
        uintptr_t values[2];
        const void *instruction;
    } now;
    struct iovec from[] = {
        {(void *)frame_value_place(frame->address, slot), sizeof now.values},
        {(void *)frame_instruction_place(frame->address), sizeof now.instruction}};
    if (!peek_pieces(&now, from, BP_COUNT_OF(from)) || now.instruction != frame->instruction)
        return NULL;
    /* On 3.12 the first is empty unless it holds a method. */
    return frame_value(now.values[0] ? now.values[0] : now.values[1]);
}

void call_sites_forget(void)
{
    bp_map_entry *entry = NULL;
    for (size_t position = 0; (entry = bp_map_next(&tables, &position));)
        bp_free(NULL, bp_map_entry_pointer(entry));
    bp_map_fini(&tables);
}
