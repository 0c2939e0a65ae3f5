#include "hosts/python/src/bytecode.h"

#include <opcode.h>

#include "hosts/python/src/code_reader.h"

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

static uint32_t find_target(const bytecode *code, const instruction *step)
{
    uint32_t forward = step->end + step->argument;
    if (step->opcode == FOR_ITER)
        return after_loop(code, forward);
    if (step->kind == STEP_BRANCH || step->opcode == JUMP_FORWARD || step->kind == STEP_SEND)
        return forward;
    return step->kind == STEP_JUMP ? step->end - step->argument : NO_UNIT;
}

static uint32_t find_next(const bytecode *code, const instruction *step)
{
#ifdef NOT_TAKEN
    if (step->kind == STEP_BRANCH && step->opcode != FOR_ITER)
        return skip(code, step->end, NOT_TAKEN);
#else
    (void)code;
#endif
    return step->kind == STEP_JUMP || step->kind == STEP_LEAVE ? NO_UNIT : step->end;
}

static uint32_t within(const bytecode *code, uint32_t unit)
{
    return unit < code->unit_count ? unit : NO_UNIT;
}

instruction bytecode_decode(const bytecode *code, uint32_t unit)
{
    const uint8_t *word = code->bytes + (size_t)unit * UNIT_SIZE;
    for (; word[0] == CACHE && unit > 0; unit--)
        word -= UNIT_SIZE;
    for (; word[0] == EXTENDED_ARG && unit + 1 < code->unit_count; unit++)
        word += UNIT_SIZE;
    instruction step = {.kind = (step_kind)bytecode_kinds[word[0]],
                        .opcode = word[0],
                        .argument = word[1],
                        .first = unit,
                        .unit = unit,
                        .end = Py_MIN(unit + 1 + code_cache_counts[word[0]], code->unit_count)};
    while (step.first > 0 && (word -= UNIT_SIZE)[0] == EXTENDED_ARG &&
           unit - step.first < MOST_PREFIXES)
        step.argument |= (uint32_t)word[1] << 8 * (unit - --step.first);
    step.next = within(code, find_next(code, &step));
    step.target = within(code, find_target(code, &step));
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
