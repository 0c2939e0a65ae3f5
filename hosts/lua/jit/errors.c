#include "jit/errors.h"

#include <errno.h>
#include <unwind.h>

#include "common/compat.h"
#include "jit/imports.h"

#define ERROR_CLASS UINT64_C(0x4C55414A49543200) /* "LUAJIT2", and then the status */

enum { TRIAL_RESULTS = 3 };

typedef struct {
    struct _Unwind_Exception header;
    const char *global;
} exception;

typedef _Unwind_Reason_Code raiser(exception *thrown);

typedef struct bplj_trial {
    const void *outer_c_frame;
    const bplj_prototype *prototype;
    bool has_passed;
} trial;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bplj_errors *followed;
static bplj_import import;
static raiser *original;

/* ---- The frames that an error ends ---- */

typedef struct {
    const uint64_t *link; /* the slot that leads to the caller; the function is before it */
    const uint32_t *next_instruction;
    const bplj_c_frame *c_frame;
} frame;

static const bplj_prototype *prototype_of(const frame *at)
{
    const bplj_closure *closure = bplj_pointer_in(at->link[-1] & BPLJ_ADDRESS_BITS);
    return closure->type == BPLJ_TYPE_FUNCTION ? bplj_prototype_of(closure) : NULL;
}

/* The parser and the compiler catch their errors without a frame of their own. */
static bool is_ended(const frame *at, const bplj_thread *thread)
{
    ptrdiff_t depth_bytes = (const char *)at->link - (const char *)thread->stack;
    return at->c_frame && at->link > thread->stack + 1 &&
           depth_bytes >= -(ptrdiff_t)at->c_frame->result_count;
}

/* False if the frame was called under protection. */
static bool step_out(frame *at)
{
    const uint64_t *link = bplj_own_link(at->link);
    unsigned kind = *link % BPLJ_LINK_KINDS;
    if (bplj_return_address(link)) {
        at->next_instruction = bplj_return_address(link);
    } else if (kind >= BPLJ_LINK_PROTECTED) {
        return false;
    } else if (kind == BPLJ_LINK_METAMETHOD && link[-3] != BPLJ_CONTINUES_CALLBACK) {
        at->next_instruction = bplj_pointer_in(link[-2]);
    } else {
        at->c_frame = bplj_c_frame_at(at->c_frame->outer);
        at->next_instruction = at->c_frame ? at->c_frame->next_instruction : NULL;
    }
    at->link = bplj_caller_link(link);
    return true;
}

/* The trial's function fails at its first instruction. */
static bool is_as_expected(const trial *test, const frame *top, const bplj_thread *thread)
{
    const bplj_c_frame *c_frame = top->c_frame;
    return c_frame->thread == thread && c_frame->outer == test->outer_c_frame &&
           c_frame->result_count == TRIAL_RESULTS + 1 &&
           top->next_instruction == test->prototype->code + 1 &&
           prototype_of(top) == test->prototype;
}

/* A C function that has run another thread leaves that one named as running, though it may be gone
 * by now. The frames under such a function wait in calls, which waypoints account for. */
static bool is_running(const bplj_errors *errors, const bplj_thread *thread)
{
    return thread->type == BPLJ_TYPE_THREAD && thread->global == errors->global && thread->c_frame;
}

/* An error in compiled code is raised again once the frames have been restored. */
static void tell_frames(const bplj_errors *errors)
{
    const bplj_thread *thread = errors->running->thread;
    if (errors->core->doing >= 0 || !is_running(errors, thread))
        return;
    const bplj_c_frame *c_frame = bplj_c_frame_at(thread->c_frame);
    frame at = {thread->base - 1, c_frame->next_instruction, c_frame};
    if (errors->trial) {
        errors->trial->has_passed = is_as_expected(errors->trial, &at, thread);
        return;
    }
    for (bool goes_on = true; goes_on && is_ended(&at, thread); goes_on = step_out(&at))
        bplj_chunks_tell_error(errors->chunks, prototype_of(&at), at.next_instruction);
}

/* ---- Redirecting ---- */

static const bplj_errors *find_errors(const char *global)
{
    pthread_mutex_lock(&lock);
    const bplj_errors *errors = followed;
    while (errors && errors->global != global)
        errors = errors->next;
    pthread_mutex_unlock(&lock);
    return errors;
}

static _Unwind_Reason_Code raise_exception(exception *thrown)
{
    int saved_errno = errno;
    uint64_t class;
    memcpy(&class, &thrown->header.exception_class, sizeof class);
    bool has_position = class == (ERROR_CLASS | LUA_ERRRUN) || class == (ERROR_CLASS | LUA_ERRERR);
    const bplj_errors *errors = has_position ? find_errors(thrown->global) : NULL;
    if (errors && (errors->trial || errors->chunks->is_counting))
        tell_frames(errors);
    errno = saved_errno;
    return original(thrown);
}

static bool add(bplj_errors *errors)
{
    bplj_import found = bplj_import_find((uintptr_t)luaJIT_setmode, "_Unwind_RaiseException");
    pthread_mutex_lock(&lock);
    if (!followed && found.slot) {
        import = found;
        memcpy(&original, import.slot, sizeof original);
    }
    bool is_added = followed || bplj_import_redirect(found, (uintptr_t)raise_exception);
    if (is_added) {
        errors->next = followed;
        followed = errors;
    }
    pthread_mutex_unlock(&lock);
    return is_added;
}

void bplj_errors_forget(bplj_errors *errors)
{
    pthread_mutex_lock(&lock);
    bplj_errors **link = &followed;
    while (*link && *link != errors)
        link = &(*link)->next;
    if (*link) {
        *link = errors->next;
        if (!followed)
            bplj_import_redirect(import, (uintptr_t)original);
    }
    pthread_mutex_unlock(&lock);
}

/* Calls the function on top, which stays. */
static void fail_once(lua_State *L)
{
    lua_pushvalue(L, -1);
    lua_pcall(L, 0, TRIAL_RESULTS, 0);
    lua_pop(L, 1);
}

/* The first error makes the dynamic linker fill in the import. */
bool bplj_errors_follow(bplj_errors *errors, lua_State *L, const bplj_core *core,
                        const bplj_chunks *chunks)
{
    const bplj_thread *thread = (const bplj_thread *)L;
    int top = lua_gettop(L);
    trial test = {thread->c_frame, NULL, false};
    *errors = (bplj_errors){NULL, thread->global, core, bplj_find_running(core, L), chunks, &test};
    if (errors->running && luaL_loadstring(L, "return function(a) return -a end") == LUA_OK &&
        lua_pcall(L, 0, 1, 0) == LUA_OK) {
        test.prototype = bplj_prototype_at(L, -1);
        fail_once(L);
        if (add(errors))
            fail_once(L);
    }
    lua_settop(L, top);
    errors->trial = NULL;
    if (!test.has_passed)
        bplj_errors_forget(errors);
    return test.has_passed;
}
