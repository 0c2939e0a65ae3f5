/* The state's table of handlers, indexed as codes.h describes, and the loop's slow path. Another
 * thread interrupts the loop by pointing every entry of the table at that path. */
#ifndef HOSTS_LUA_VM_DISPATCH_H
#define HOSTS_LUA_VM_DISPATCH_H

#include "vm/extend.h"

#include <blockpipe/provider.h>

#include "vm/codes.h"
#include "vm/cover.h"

/* Addresses inside luaV_execute(). */
typedef struct bplua_labels {
    const void *handlers[BPLUA_CODE_COUNT];
    const void *sample_points[BPLUA_CODE_COUNT]; /* where not NULL: a countdown, then the handler */
    const void *steps[BPLUA_CODE_COUNT];         /* all lead to the slow path */
    const void *arms[BPLUA_CODE_COUNT];          /* all lead to the counting of an arm */
    const void *alerts[BPLUA_CODE_COUNT]; /* a look at the flag of an interrupt, then the handler */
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

/* Counts the arm by which a watched branch has come to `next`. NULL is the arm that jumps. */
static inline void bplua_count_arm(const Proto *prototype, uintptr_t distance,
                                   const Instruction *branch, const Instruction *next)
{
    /* Tests and a generic for's call take two words. Only an empty numeric for jumps that far. */
    bool is_onward =
        next == branch + 1 || (next == branch + 2 && bplua_opcode_of(*branch) != BPLUA_FORPREP);
    uint32_t counter =
        bplua_shadow_word(branch + bplua_arm_word(prototype->sizecode, 0, is_onward), distance);
    if (!counter)
        return;
    if (counter & BPLUA_ARM_FIRES_ONCE)
        bplua_cover_arm(prototype, branch, is_onward);
    else
        bp_count(&prototype->blockpipe.counters[counter]);
}

/* Sets up a new state's table. */
BPLUA_INTERNAL void bplua_dispatch_init(lua_State *L);

/* After a change of probes. The table has the new handlers from the next interrupt on. */
BPLUA_INTERNAL void bplua_dispatch_choose_handlers(bplua_state_fields *state);

/* Sends the state's next instruction to the slow path. Any thread. */
BPLUA_INTERNAL void bplua_dispatch_interrupt(bplua_state_fields *state);

/* The same for a sample, which must not favour any instruction. It takes some microseconds. */
BPLUA_INTERNAL void bplua_dispatch_interrupt_anywhere(bplua_state_fields *state);

/* The slow path, before the instruction at `pc`. It runs the program's hooks, which may throw. */
BPLUA_INTERNAL bplua_continuation bplua_dispatch_stop(lua_State *L, const Instruction *pc,
                                                      bplua_stop reason);

/* Up to 5.4.4, Lua raises a division by zero without saving where it happened. */
BPLUA_INTERNAL void bplua_dividing_by_zero(lua_State *L, const Instruction *next_instruction);

#endif
