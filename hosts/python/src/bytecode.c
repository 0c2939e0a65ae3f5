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

static void classify(const bytecode *code, instruction *step)
{
    uint32_t forward = step->end + step->argument;
    switch (step->opcode) {
    case RESUME:
        step->kind = STEP_RESUME;
        break;
    case JUMP_FORWARD:
        step->kind = STEP_JUMP;
        step->target = forward;
        break;
    case JUMP_BACKWARD:
    case JUMP_BACKWARD_NO_INTERRUPT:
        step->kind = STEP_JUMP;
        step->target = step->end - step->argument;
        break;
    case FOR_ITER:
        step->kind = STEP_BRANCH;
        step->target = after_loop(code, forward);
        break;
    case POP_JUMP_IF_FALSE:
    case POP_JUMP_IF_TRUE:
    case POP_JUMP_IF_NONE:
    case POP_JUMP_IF_NOT_NONE:
        step->kind = STEP_BRANCH;
        step->target = forward;
#ifdef NOT_TAKEN
        step->next = skip(code, step->next, NOT_TAKEN);
#endif
        break;
    case SEND:
        step->kind = STEP_SEND;
        step->target = forward;
        break;
    case YIELD_VALUE:
        step->kind = STEP_YIELD;
        break;
#ifdef RETURN_CONST
    case RETURN_CONST:
#endif
    case RETURN_VALUE:
    case RAISE_VARARGS:
    case RERAISE:
        step->kind = STEP_LEAVE;
        break;
    default:
        break;
    }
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

    classify(code, &step);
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
