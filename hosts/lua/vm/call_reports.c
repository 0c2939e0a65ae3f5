#include "vm/call_reports.h"

#include "vm/chunks.h"

#define MAX_FRAMES_REOPENED 1000

/* A frame's depth follows from its caller's place in the stack, since its own can move. */
static uint64_t depth_above(const lua_State *L, const CallInfo *caller, const bplua_resume *resumes)
{
    uint64_t depth = (uint64_t)(BPLUA_SLOT(caller->func) - BPLUA_SLOT(L->stack));
    for (; resumes; resumes = resumes->outer)
        depth += (uint64_t)1 << 32;
    return depth;
}

static void report_frame(lua_State *L, const CallInfo *frame, const bplua_resume *resumes)
{
    bplua_vm *vm = G(L)->blockpipe.vm;
    const Proto *prototype = bplua_running_prototype(frame);
    if (prototype)
        bp_call_enter(vm->sampler, bplua_function_handle(vm, prototype),
                      depth_above(L, frame->previous, resumes));
}

static void report_thread(lua_State *L, const bplua_resume *resumes)
{
    const CallInfo *frame = &L->base_ci;
    for (int count = 0; frame != L->ci && count < MAX_FRAMES_REOPENED; count++) {
        frame = frame->next;
        report_frame(L, frame, resumes);
    }
}

void bplua_report_call(lua_State *L)
{
    report_frame(L, L->ci, G(L)->blockpipe.resumes);
}

void bplua_report_unwinding(lua_State *L, const CallInfo *survivor)
{
    bp_call_leave(G(L)->blockpipe.sampler, depth_above(L, survivor, G(L)->blockpipe.resumes));
}

void bplua_report_resume(lua_State *L)
{
    if (L->status == LUA_YIELD)
        report_thread(L, G(L)->blockpipe.resumes);
}

/* Lua bounds how deeply resumes nest. */
static void report_threads(lua_State *main_thread, const bplua_resume *resumes)
{
    if (resumes)
        report_threads(main_thread, resumes->outer);
    report_thread(resumes ? resumes->thread : main_thread, resumes);
}

void bplua_report_open_calls(bplua_vm *vm)
{
    report_threads(vm->main_thread, G(vm->main_thread)->blockpipe.resumes);
}
