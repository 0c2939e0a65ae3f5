/* Decodes bytecode, as co_code gives it, into what matters for control flow. */
#ifndef HOSTS_PYTHON_BYTECODE_H
#define HOSTS_PYTHON_BYTECODE_H

#include "hosts/python/src/frames.h"

typedef struct {
    const uint8_t *bytes;
    uint32_t unit_count;
    const uint8_t *handlers; /* co_exceptiontable */
    size_t handlers_size;
} bytecode;

typedef enum {
    STEP_PLAIN,  /* goes on to `next` */
    STEP_RESUME, /* the same, and is where a frame starts or comes back from a yield */
    STEP_JUMP,   /* goes to `target` */
    STEP_BRANCH, /* goes to `next` or `target`, and an event says which */
    STEP_SEND,   /* goes to `next`, which yields, or to `target` */
    STEP_YIELD,  /* leaves the frame, which may come back to `next` */
    STEP_LEAVE   /* returns or raises */
} step_kind;

/* `next` and `target` skip the instructions that only mark a branch's edge, as events do. Either is
 * NO_UNIT where there is none. */
typedef struct {
    step_kind kind;
    uint8_t opcode;
    uint32_t argument;
    uint32_t first; /* its first unit, which may be an EXTENDED_ARG */
    uint32_t unit;  /* the opcode's */
    uint32_t end;   /* after its inline caches */
    uint32_t next;
    uint32_t target;
} instruction;

extern __attribute__((visibility("hidden"))) const uint8_t bytecode_kinds[256];

/* For passes over all the code, which decode only what is not plain. An inline cache is plain. */
static inline step_kind bytecode_kind(const bytecode *code, uint32_t unit)
{
    return (step_kind)bytecode_kinds[code->bytes[(size_t)unit * UNIT_SIZE]];
}

/* The instruction that covers `unit`, which must be inside the code. */
instruction bytecode_decode(const bytecode *code, uint32_t unit);

typedef struct {
    uint32_t first;
    uint32_t end;
    uint32_t target;
    uint32_t depth; /* of the value stack as the handler starts */
} handler_range;

/* Visits the exception table: start `position` at 0; false ends it. */
bool bytecode_next_handler(const bytecode *code, size_t *position, handler_range *range);

#endif
