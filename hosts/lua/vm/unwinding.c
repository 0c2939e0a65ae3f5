#include "vm/unwinding.h"

#include "lgc.h"

#include "vm/blocked.h"
#include "vm/call_reports.h"
#include "vm/chunks.h"

int bplua_original_closethread(lua_State *L, lua_State *from);
int bplua_original_resetthread(lua_State *L);

static bplua_vm *vm_counting_blocks(lua_State *L)
{
    return G(L)->blockpipe.counts_blocks ? G(L)->blockpipe.vm : NULL;
}

/* `next` replaces the frame's saved position unless it is NULL. */
static void abandon_frame(bplua_vm *vm, const CallInfo *frame, const Instruction *next)
{
    const Proto *prototype = bplua_running_prototype(frame);
    if (!prototype || !bplua_counts_blocks(prototype))
        return;
    ptrdiff_t offset = (next ? next : frame->u.l.savedpc) - 1 - prototype->code;
    if (offset >= 0 && offset < prototype->sizecode)
        bp_function_left_early(bplua_function_handle(vm, prototype), (uint32_t)offset);
}

static void doubt_frame(bplua_vm *vm, const CallInfo *frame)
{
    const Proto *prototype = bplua_running_prototype(frame);
    if (prototype && bplua_counts_blocks(prototype))
        bp_function_mark_approximate(bplua_function_handle(vm, prototype));
}

static void abandon_thread(lua_State *L)
{
    bplua_vm *vm = vm_counting_blocks(L);
    for (const CallInfo *frame = L->ci; vm && frame; frame = frame->previous)
        abandon_frame(vm, frame, NULL);
}

/* A pcall inside a coroutine sets no handler: the resume's handler looks for its frame. */
static const CallInfo *catching_frame(lua_State *L, const bplua_handler *handler, bool is_outermost)
{
    if (!is_outermost || !handler->resumes || handler->resumes->thread != L)
        return handler->frame;
    const CallInfo *frame = L->ci;
    while (frame->previous && !(frame->callstatus & CIST_YPCALL))
        frame = frame->previous;
    return frame;
}

static void abandon_thrown_frames(bplua_vm *vm, const CallInfo *top, const CallInfo *catcher,
                                  int status)
{
    for (const CallInfo *frame = top; frame && frame != catcher; frame = frame->previous) {
        /* An instruction that runs out of memory has not always saved its position. */
        if (frame == top && status == LUA_ERRMEM)
            doubt_frame(vm, frame);
        else
            abandon_frame(vm, frame, frame == vm->unsaved_frame ? vm->unsaved_position : NULL);
    }
}

void bplua_error_thrown(lua_State *L, const bplua_handler *handler, int is_outermost, int status)
{
    bplua_state_fields *state = &G(L)->blockpipe;
    if (!completestate(G(L)))
        return;
    if (BPLUA_LOAD(state->attention) && !isLua(L->ci))
        bplua_native_returned(L);
    if (vm_counting_blocks(L))
        abandon_thrown_frames(state->vm, L->ci, catching_frame(L, handler, is_outermost), status);
    if (state->vm)
        state->vm->unsaved_frame = NULL;
    state->resumes = handler->resumes; /* an error on another thread can jump over a resume */
    if (BPLUA_LOAD(state->attention) & BPLUA_REPORTING_CALLS)
        bplua_report_unwinding(L, catching_frame(L, handler, is_outermost));
}

/* A thread that awaits the sweep may have lost its closures already, so this goes by addresses. */
static void tell_places(const bplua_vm *vm, const lua_State *thread,
                        void (*tell)(bplua_place place))
{
    for (const CallInfo *frame = thread->ci; thread->status <= LUA_YIELD && frame;
         frame = frame->previous) {
        if (!isLua(frame))
            continue;
        bool is_stopped = frame == vm->stopped_frame;
        const Instruction *next = is_stopped ? vm->stopped_before : frame->u.l.savedpc;
        if (is_stopped && bplua_starts_block(bplua_running_prototype(frame), next))
            continue;
        bplua_place place = bplua_counted_place(vm, next - 1);
        if (place.function)
            tell(place);
    }
}

static void tell_under_way(bplua_place place)
{
    bp_function_under_way(place.function, place.offset);
}

/* A function that is only covered has told of no more than it reached. */
static void tell_abandoned(bplua_place place)
{
    if (place.is_counted)
        bp_function_left_early(place.function, place.offset);
}

static void tell_if_counted(bplua_place place)
{
    if (place.is_counted)
        tell_under_way(place);
}

static void tell_all_places(const bplua_vm *vm, void (*tell)(bplua_place place))
{
    const lua_State *thread = vm->main_thread;
    do {
        tell_places(vm, thread, tell);
        thread = thread->blockpipe.next;
    } while (thread != vm->main_thread);
}

void bplua_tell_frames_under_way(const bplua_vm *vm)
{
    tell_all_places(vm, tell_under_way);
}

static void tell_resumed(bplua_place place)
{
    if (place.is_counted)
        bp_function_resumed(place.function, place.offset);
    else if (!place.was_counted)
        tell_under_way(place);
}

void bplua_leave_counted_frames(const bplua_vm *vm)
{
    tell_all_places(vm, tell_abandoned);
}

void bplua_resume_counted_frames(const bplua_vm *vm)
{
    tell_all_places(vm, tell_resumed);
}

bool bplua_tell_counted_frames(void *user, bool is_silent)
{
    bplua_vm *vm = user;
    if (is_silent && BPLUA_HAS_THREADS)
        return bplua_tell_blocked_places(vm, tell_if_counted);
    if (vm->probes.counts != BP_COUNTS_NONE && vm_counting_blocks(vm->main_thread))
        tell_all_places(vm, tell_if_counted);
    return true;
}

void bplua_abandon_dead_thread(lua_State *thread)
{
    if (vm_counting_blocks(thread))
        tell_places(G(thread)->blockpipe.vm, thread, tell_abandoned);
}

void bplua_abandon_all_threads(lua_State *L)
{
    if (vm_counting_blocks(L))
        tell_all_places(G(L)->blockpipe.vm, tell_abandoned);
    G(L)->blockpipe.counts_blocks = false; /* if the state is closed too, it frees them */
}

#if BPLUA_HAS_CLOSETHREAD
int lua_closethread(lua_State *L, lua_State *from)
{
    if (L->status == LUA_YIELD)
        abandon_thread(L);
    return bplua_original_closethread(L, from);
}
#endif

int lua_resetthread(lua_State *L)
{
    if (L->status == LUA_YIELD)
        abandon_thread(L);
    BPLUA_MARK_RUNNING_TO_CLOSE(L);
    return bplua_original_resetthread(L);
}
