#include "vm/dispatch.h"

#include "ldebug.h"
#include "lvm.h"

#include "common/clock.h"
#include "vm/call_reports.h"
#include "vm/sampling.h"

enum { SETTLING_NS = 8000, MOST_CLOCK_READS = 512 /* should the clock be coarse */ };

BPLUA_INTERNAL void bplua_original_finishOp(lua_State *L);

/* Sends the instructions at which a call starts or ends to the slow path. */
static void watch_calls(bplua_state_fields *state)
{
    const void *slow_path = state->labels->steps[0];
    state->handlers[BPLUA_ENTRY_CODE] = slow_path;
    state->handlers[BPLUA_LOOP_ENTRY_CODE] = slow_path;
    state->handlers[BPLUA_WATCHED_ENTRY_CODE] = slow_path;
    for (int opcode = BPLUA_TAILCALL; opcode <= BPLUA_RETURN1; opcode++)
        state->handlers[opcode] = state->handlers[BPLUA_COUNTING_CODE(opcode)] = slow_path;
}

static void set_table(bplua_state_fields *state, const void *const *labels)
{
    for (int code = 0; code < BPLUA_CODE_COUNT; code++)
        __atomic_store_n(&state->dispatch[code], labels[code], __ATOMIC_RELAXED);
}

void bplua_dispatch_choose_handlers(bplua_state_fields *state)
{
    const bplua_labels *labels = state->labels;
    bool with_points = state->vm && state->vm->probes.sample_points;
    for (int code = 0; code < BPLUA_CODE_COUNT; code++) {
        const void *point = with_points ? labels->sample_points[code] : NULL;
        state->handlers[code] = point ? point : labels->handlers[code];
    }
    if (state->vm && state->vm->probes.shadow_stack)
        watch_calls(state);
}

void bplua_dispatch_init(lua_State *L)
{
    luaV_execute(L, NULL);
    bplua_dispatch_choose_handlers(&G(L)->blockpipe);
    set_table(&G(L)->blockpipe, G(L)->blockpipe.handlers);
}

/* The flag is set before the table is redirected, and taken after it is restored. So whichever way
 * the two threads overlap, the flag is seen or the table stays redirected. */
void bplua_dispatch_interrupt(bplua_state_fields *state)
{
    const void *interrupted = state->labels->interrupted;
    __atomic_fetch_or(&state->attention, BPLUA_INTERRUPTED, __ATOMIC_SEQ_CST);
    for (int code = 0; code < BPLUA_CODE_COUNT; code++)
        __atomic_store_n(&state->dispatch[code], interrupted, __ATOMIC_RELAXED);
}

/* A loop on another core sees the table change a cache line at a time, and would stop more often
 * at the instructions whose lines came first, or that it had to fetch again. So it first gets the
 * time to settle into a table that watches the flag, which then changes at once for them all. */
void bplua_dispatch_interrupt_anywhere(bplua_state_fields *state)
{
    set_table(state, state->labels->alerts);
    uint64_t settled_ns = bplua_now_ns() + SETTLING_NS;
    for (int reads = 0; reads < MOST_CLOCK_READS && bplua_now_ns() < settled_ns;)
        reads++;
    bplua_dispatch_interrupt(state);
}

static bool take_interrupt(bplua_state_fields *state, bplua_stop reason)
{
    if (reason != BPLUA_STOP_INTERRUPT && !(BPLUA_LOAD(state->attention) & BPLUA_INTERRUPTED))
        return false;
    set_table(state, state->handlers);
    return __atomic_fetch_and(&state->attention, ~(unsigned)BPLUA_INTERRUPTED, __ATOMIC_SEQ_CST) &
           BPLUA_INTERRUPTED;
}

/* A function that starts with a loop tells a call from an iteration by its saved position, which a
 * hook is about to overwrite, and which says nothing yet if counting has only just begun. Returns
 * whether this is a call. */
static bool settle_loop_entry(CallInfo *frame, const Instruction *pc, bool was_counted)
{
    const Proto *prototype = bplua_running_prototype(frame);
    uint32_t first = bplua_shadow_word(prototype->code, prototype->blockpipe.shadow_distance);
    if (bplua_entry_code(first) != BPLUA_LOOP_ENTRY_CODE || frame->u.l.savedpc != prototype->code)
        return false;
    bool is_call = was_counted && pc == prototype->code && !(frame->callstatus & CIST_HOOKYIELD);
    if (is_call)
        bp_count(&prototype->blockpipe.counters[0]);
    frame->u.l.savedpc = pc + 1;
    return is_call;
}

static void report_calls(lua_State *L, unsigned opcode, bool is_call)
{
    if (is_call)
        bplua_report_call(L);
    if (opcode >= BPLUA_TAILCALL && opcode <= BPLUA_RETURN1)
        bplua_report_unwinding(L, L->ci->previous);
}

bplua_continuation bplua_dispatch_stop(lua_State *L, const Instruction *pc, bplua_stop reason)
{
    bplua_state_fields *state = &G(L)->blockpipe;
    bplua_vm *vm = state->vm;
    const bplua_prototype_fields *fields = &bplua_running_prototype(L->ci)->blockpipe;
    bool was_counted = fields->shadow_distance != 0;
    bool is_repeated = vm && pc == vm->repeated_instruction;
    bool is_interrupted = take_interrupt(state, reason);
    if (vm) {
        vm->repeated_instruction = NULL;
        bplua_poll_before(L, pc, is_interrupted, reason == BPLUA_STOP_COUNTDOWN);
    }
    bool is_loop_call = settle_loop_entry(L->ci, pc, was_counted);
    /* Lua starts a vararg function's hooks after its prologue. */
    bool is_hooked = bplua_opcode_of(*pc) != BPLUA_VARARGPREP && luaG_traceexec(L, pc);
    bool is_stepping = is_hooked || (vm && vm->steps_to_sample > 0);
    uint32_t word = bplua_shadow_word(pc, is_repeated ? 0 : fields->shadow_distance);
    if (vm && vm->probes.shadow_stack)
        report_calls(L, bplua_opcode_of(*pc),
                     is_loop_call || bplua_entry_code(word) == BPLUA_ENTRY_CODE);
    return (bplua_continuation){state->labels->handlers[(uint8_t)word],
                                is_stepping ? state->labels->steps : state->dispatch};
}

/* After a yield in a __close method Lua runs the instruction again, which enters no block.
 * After one in a comparison, it only steps over the jump or not. */
static __attribute__((noinline)) void finish_counted_instruction(lua_State *L)
{
    const Instruction *next = L->ci->u.l.savedpc;
    const Proto *prototype = bplua_running_prototype(L->ci);
    uintptr_t distance = prototype->blockpipe.shadow_distance;
    bplua_original_finishOp(L);
    if (distance && bplua_is_test(bplua_opcode_of(next[-1])) &&
        bplua_is_watched(bplua_shadow_word(next - 1, distance)))
        bplua_count_arm(prototype, distance, next - 1,
                        L->ci->u.l.savedpc == next ? NULL : next + 1);
    if (L->ci->u.l.savedpc < next) {
        G(L)->blockpipe.vm->repeated_instruction = L->ci->u.l.savedpc;
        bplua_dispatch_interrupt(&G(L)->blockpipe);
    }
}

static bool only_calls(unsigned opcode)
{
    return opcode == BPLUA_CALL || opcode == BPLUA_TFORCALL;
}

void luaV_finishOp(lua_State *L)
{
    if (G(L)->blockpipe.counts_blocks && !only_calls(bplua_opcode_of(L->ci->u.l.savedpc[-1])))
        finish_counted_instruction(L);
    else
        bplua_original_finishOp(L);
}

void bplua_dividing_by_zero(lua_State *L, const Instruction *next_instruction)
{
    bplua_vm *vm = G(L)->blockpipe.vm;
    if (!vm)
        return;
    vm->unsaved_frame = L->ci;
    vm->unsaved_position = next_instruction;
}
