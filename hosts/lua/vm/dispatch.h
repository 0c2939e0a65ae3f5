/* How the interpreter loop picks the next handler.
 *
 * It reads one byte, the *code*, at a fixed distance from the instruction, and jumps through the
 * state's own table. While nothing is counted the distance is 0, and the byte is the instruction's
 * opcode under one bit of an operand. A counted function has a *shadow*, a word for each
 * instruction: at the start of a block its code leads to a handler that increments the counter
 * named by the rest of the word, then falls into the real handler. The bytecode never changes.
 *
 *     code       0..82    83..127    128..210   211..248   249     250
 *     handler    plain    counting   plain      counting   entry   entry that is a loop head
 *
 * Another thread interrupts the loop by pointing every entry of the table at the slow path. */
#ifndef HOSTS_LUA_VM_DISPATCH_H
#define HOSTS_LUA_VM_DISPATCH_H

#include "vm/extend.h"

#include <blockpipe/provider.h>

#include "common/bytecode.h"

#define BPLUA_COUNTING_CODE(opcode)                                                                \
    ((opcode) + BPLUA_OPCODE_COUNT < 128 ? (opcode) + BPLUA_OPCODE_COUNT                           \
                                         : (opcode) + 2 * BPLUA_OPCODE_COUNT)
#define BPLUA_ENTRY_CODE (3 * BPLUA_OPCODE_COUNT)
#define BPLUA_LOOP_ENTRY_CODE (BPLUA_ENTRY_CODE + 1)
#define BPLUA_COUNTER_SHIFT 8

/* Addresses inside luaV_execute(). */
typedef struct bplua_labels {
    const void *handlers[BPLUA_CODE_COUNT];
    const void *sample_points[BPLUA_CODE_COUNT]; /* where not NULL: a countdown, then the handler */
    const void *steps[BPLUA_CODE_COUNT];         /* all lead to the slow path */
    const void *interrupted;
} bplua_labels;

typedef enum {
    BPLUA_STOP_STEP, /* Lua's own trap, for a hook or a moved stack, or a step that we asked for */
    BPLUA_STOP_INTERRUPT,
    BPLUA_STOP_COUNTDOWN
} bplua_stop;

typedef struct {
    const void *handler;
    const void *const *table; /* for the instructions after this one */
} bplua_continuation;

static inline uint32_t bplua_shadow_word(const Instruction *pc, uintptr_t distance)
{
    return *(const uint32_t *)((uintptr_t)pc + distance); /* NOLINT(performance-no-int-to-ptr) */
}

/* Sets up a new state's table. */
BPLUA_INTERNAL void bplua_dispatch_init(lua_State *L);

/* Sends the state's next instruction to the slow path. Any thread. */
BPLUA_INTERNAL void bplua_dispatch_interrupt(bplua_state_fields *state);

/* The slow path, before the instruction at `pc`. It runs the program's hooks, which may throw. */
BPLUA_INTERNAL bplua_continuation bplua_dispatch_stop(lua_State *L, const Instruction *pc,
                                                      bplua_stop reason);

/* Lua 5.4.4 raises a division by zero without saving where it happened. */
BPLUA_INTERNAL void bplua_dividing_by_zero(lua_State *L, const Instruction *next_instruction);

#endif
