#include "vm/dispatch.h"

#include <errno.h>

#include "ldebug.h"
#include "lvm.h"

#include "vm/vm.h"

/* A countdown ends at a branch or a call. Going on for a random number of instructions before the
 * sample gives long straight code its share. */
#define MAX_STEPS_TO_SAMPLE 32

BPLUA_INTERNAL void bplua_original_finishOp(lua_State *L);

static void restore_table(bplua_state_fields *state)
{
    const bplua_labels *labels = state->labels;
    bool with_points = state->vm && state->vm->probes.sample_points;
    for (int code = 0; code < BPLUA_CODE_COUNT; code++) {
        const void *point = with_points ? labels->sample_points[code] : NULL;
        __atomic_store_n(&state->dispatch[code], point ? point : labels->handlers[code],
                         __ATOMIC_RELAXED);
    }
}

void bplua_dispatch_init(lua_State *L)
{
    luaV_execute(L, NULL);
    restore_table(&G(L)->blockpipe);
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

static bool take_interrupt(bplua_state_fields *state, bplua_stop reason)
{
    if (reason != BPLUA_STOP_INTERRUPT && !(BPLUA_LOAD(state->attention) & BPLUA_INTERRUPTED))
        return false;
    restore_table(state);
    return __atomic_fetch_and(&state->attention, ~(unsigned)BPLUA_INTERRUPTED, __ATOMIC_SEQ_CST) &
           BPLUA_INTERRUPTED;
}

/* The time just past belongs to the C function that called this one, if this one has yet to start;
 * to the instruction before, if that was slow enough to save its position; and else to this one. */
static bplua_position position_before(lua_State *L, const Instruction *pc)
{
    const CallInfo *frame = L->ci;
    if (frame->u.l.savedpc != pc)
        return (bplua_position){L, (const bplua_frame *)frame, pc + 1};
    if (pc == bplua_running_prototype(frame)->code && frame->callstatus == CIST_FRESH &&
        !isLua(frame->previous) && frame->previous != &L->base_ci)
        frame = frame->previous;
    return (bplua_position){L, (const bplua_frame *)frame, NULL};
}

static bool is_sample_point_due(bplua_vm *vm, bplua_stop reason)
{
    if (vm->steps_to_sample > 0)
        return --vm->steps_to_sample == 0;
    if (reason == BPLUA_STOP_COUNTDOWN ||
        (vm->probes.sample_points && --vm->sampler->countdown <= 0)) {
        if (!vm->probes.samples)
            return true;
        vm->random = vm->random * 1664525U + 1013904223U;
        vm->steps_to_sample = 1 + (vm->random >> 16) % MAX_STEPS_TO_SAMPLE;
    }
    return false;
}

static void serve_provider(lua_State *L, const Instruction *pc, bplua_stop reason)
{
    bplua_state_fields *state = &G(L)->blockpipe;
    bplua_vm *vm = state->vm;
    bool is_interrupted = take_interrupt(state, reason);
    bool is_due = is_sample_point_due(vm, reason);
    if (!is_interrupted && !is_due)
        return;
    int saved_errno = errno;
    vm->position = position_before(L, pc);
    if (is_interrupted)
        bp_vm_poll(vm->handle);
    if (is_due)
        bp_sampler_poll(vm->sampler);
    vm->position.thread = NULL;
    errno = saved_errno;
}

/* A function that starts with a loop tells a call from an iteration by its saved position, which a
 * hook is about to overwrite, and which says nothing yet if counting has only just begun. */
static void settle_loop_entry(CallInfo *frame, const Instruction *pc, bool was_counted)
{
    const Proto *prototype = bplua_running_prototype(frame);
    uint8_t first =
        (uint8_t)bplua_shadow_word(prototype->code, prototype->blockpipe.shadow_distance);
    if (first != BPLUA_LOOP_ENTRY_CODE || frame->u.l.savedpc != prototype->code)
        return;
    if (was_counted && pc == prototype->code && !(frame->callstatus & CIST_HOOKYIELD))
        bp_count(&prototype->blockpipe.counters[0]);
    frame->u.l.savedpc = pc + 1;
}

bplua_continuation bplua_dispatch_stop(lua_State *L, const Instruction *pc, bplua_stop reason)
{
    bplua_state_fields *state = &G(L)->blockpipe;
    bplua_vm *vm = state->vm;
    const bplua_prototype_fields *fields = &bplua_running_prototype(L->ci)->blockpipe;
    bool is_repeated = false;
    if (vm) {
        bool was_counted = fields->shadow_distance != 0;
        is_repeated = pc == vm->repeated_instruction;
        vm->repeated_instruction = NULL;
        serve_provider(L, pc, reason);
        settle_loop_entry(L->ci, pc, was_counted);
    }
    /* Lua starts a vararg function's hooks after its prologue. */
    bool is_hooked = bplua_opcode_of(*pc) != BPLUA_VARARGPREP && luaG_traceexec(L, pc);
    bool is_stepping = is_hooked || (vm && vm->steps_to_sample > 0);
    uint8_t code = (uint8_t)bplua_shadow_word(pc, is_repeated ? 0 : fields->shadow_distance);
    return (bplua_continuation){state->labels->handlers[code],
                                is_stepping ? state->labels->steps : state->dispatch};
}

/* After a yield in a __close method Lua runs the instruction again, which enters no block. */
void luaV_finishOp(lua_State *L)
{
    const Instruction *next = L->ci->u.l.savedpc;
    bplua_original_finishOp(L);
    if (L->ci->u.l.savedpc < next && bplua_running_prototype(L->ci)->blockpipe.shadow_distance) {
        G(L)->blockpipe.vm->repeated_instruction = L->ci->u.l.savedpc;
        bplua_dispatch_interrupt(&G(L)->blockpipe);
    }
}

void bplua_dividing_by_zero(lua_State *L, const Instruction *next_instruction)
{
    bplua_vm *vm = G(L)->blockpipe.vm;
    if (!vm)
        return;
    vm->unsaved_frame = L->ci;
    vm->unsaved_position = next_instruction;
}
