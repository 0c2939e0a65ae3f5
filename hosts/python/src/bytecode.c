#include "hosts/python/src/bytecode.h"

#include <opcode.h>

enum { MOST_PREFIXES = 3 };

static int opcode_at(const bytecode *code, uint32_t unit)
{
    return unit < code->unit_count ? code->bytes[(size_t)unit * UNIT_SIZE] : -1;
}

static uint32_t skip(const bytecode *code, uint32_t unit, int opcode)
{
    return opcode_at(code, unit) == opcode ? unit + 1 : unit;
}

/* Where an exhausted FOR_ITER lands: after the instructions that drop the iterator. */
static uint32_t after_loop(const bytecode *code, uint32_t target)
{
    target = skip(code, target, END_FOR);
#if PY_VERSION_HEX >= 0x030E0000
    target = skip(code, target, POP_ITER);
#elif PY_VERSION_HEX >= 0x030D0000
    target = skip(code, target, POP_TOP);
#endif
    return target;
}

const uint8_t bytecode_kinds[256] = {
    [RESUME] = STEP_RESUME,
    [JUMP_FORWARD] = STEP_JUMP,
    [JUMP_BACKWARD] = STEP_JUMP,
    [JUMP_BACKWARD_NO_INTERRUPT] = STEP_JUMP,
    [FOR_ITER] = STEP_BRANCH,
    [POP_JUMP_IF_FALSE] = STEP_BRANCH,
    [POP_JUMP_IF_TRUE] = STEP_BRANCH,
    [POP_JUMP_IF_NONE] = STEP_BRANCH,
    [POP_JUMP_IF_NOT_NONE] = STEP_BRANCH,
    [SEND] = STEP_SEND,
    [YIELD_VALUE] = STEP_YIELD,
#ifdef RETURN_CONST
    [RETURN_CONST] = STEP_LEAVE,
#endif
    [RETURN_VALUE] = STEP_LEAVE,
    [RAISE_VARARGS] = STEP_LEAVE,
    [RERAISE] = STEP_LEAVE,
};

static void find_target(const bytecode *code, instruction *step)
{
    uint32_t forward = step->end + step->argument;
    if (step->opcode == FOR_ITER)
        step->target = after_loop(code, forward);
    else if (step->kind == STEP_BRANCH || step->opcode == JUMP_FORWARD || step->kind == STEP_SEND)
        step->target = forward;
    else if (step->kind == STEP_JUMP)
        step->target = step->end - step->argument;
#ifdef NOT_TAKEN
    if (step->kind == STEP_BRANCH && step->opcode != FOR_ITER)
        step->next = skip(code, step->next, NOT_TAKEN);
#endif
}

instruction bytecode_decode(const bytecode *code, uint32_t unit)
{
    while (unit > 0 && opcode_at(code, unit) == CACHE)
        unit--;
    while (opcode_at(code, unit) == EXTENDED_ARG && unit + 1 < code->unit_count)
        unit++;
    instruction step = {.first = unit, .unit = unit, .end = unit + 1, .target = NO_UNIT};
    step.opcode = (uint8_t)opcode_at(code, unit);
    while (unit - step.first < MOST_PREFIXES && opcode_at(code, step.first - 1) == EXTENDED_ARG)
        step.first--;
    for (size_t part = step.first; part <= unit; part++)
        step.argument = step.argument << 8 | code->bytes[part * UNIT_SIZE + 1];
    while (opcode_at(code, step.end) == CACHE)
        step.end++;
    step.next = step.end;

    step.kind = bytecode_kind(code, unit);
    find_target(code, &step);
    if (step.kind == STEP_JUMP || step.kind == STEP_LEAVE || step.next >= code->unit_count)
        step.next = NO_UNIT;
    if (step.target >= code->unit_count)
        step.target = NO_UNIT;
    return step;
}

/* Six bits a byte, highest first; bit 6 says that more follow. */
static uint32_t read_number(const bytecode *code, size_t *position)
{
    uint32_t number = 0;
    while (*position < code->handlers_size) {
        uint8_t byte = code->handlers[(*position)++];
        number = number << 6 | (byte & 63U);
        if (!(byte & 64U))
            break;
    }
    return number;
}

bool bytecode_next_handler(const bytecode *code, size_t *position, handler_range *range)
{
    if (*position >= code->handlers_size)
        return false;
    range->first = read_number(code, position);
    range->end = range->first + read_number(code, position);
    range->target = read_number(code, position);
    uint32_t kept = read_number(code, position); /* its lowest bit pushes the offset too */
    range->depth = (kept >> 1) + (kept & 1) + 1;
    return true;
}
