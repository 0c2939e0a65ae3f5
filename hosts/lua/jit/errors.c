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
static bplj_import raising, disposing;
static raiser *original;
static uintptr_t original_disposer;

/* ---- The frames that an error ends ---- */

/* The trial's function fails at its first instruction. */
static bool is_as_expected(const trial *test, bplj_frame top)
{
    const bplj_c_frame *c_frame = top.c_frame;
    return c_frame->thread == top.thread && c_frame->outer == test->outer_c_frame &&
           c_frame->result_count == TRIAL_RESULTS + 1 &&
           top.next_instruction == test->prototype->code + 1 &&
           bplj_frame_prototype(&top) == test->prototype;
}

/* Each call from C lies deeper on the C stack than the one before. */
static void keep_if_innermost(void *user, const bplj_thread *thread)
{
    const bplj_thread **innermost = user;
    if (thread->c_frame &&
        (!*innermost || (uintptr_t)thread->c_frame < (uintptr_t)(*innermost)->c_frame))
        *innermost = thread;
}

/* Of LuaJIT's own functions only two wait for another thread: coroutine.resume, and the one after
 * it, which coroutine.wrap returns. */
static bool runs_no_thread(const bplj_errors *errors, const bplj_closure *function)
{
    int after_resume = function->built_in - errors->built_in_resume;
    return errors->built_in_resume && function->type == BPLJ_TYPE_FUNCTION &&
           function->built_in > BPLJ_C_FUNCTION && after_resume != 0 && after_resume != 1;
}

/* A C function that has run another thread leaves that one named as running, or none if it is gone.
 */
static const bplj_thread *find_running(const bplj_errors *errors)
{
    const bplj_thread *named = errors->running->thread;
    if (named && named->c_frame) {
        bplj_frame top = bplj_top_frame(named);
        if (errors->trial || bplj_frame_prototype(&top) ||
            runs_no_thread(errors, bplj_frame_closure(&top)))
            return named;
    }
    const bplj_thread *innermost = NULL;
    if (!errors->trial)
        bplj_threads_visit(errors->chunks->threads, keep_if_innermost, (void *)&innermost);
    return innermost;
}

/* A function that finds no room on the stack seems to fail at its first instruction. A finalizer
 * may have run as compiled code was left, which saves its position in another way. */
static void tell_ended_frames(const bplj_errors *errors, bplj_frame top, int status)
{
    const bplj_prototype *prototype = bplj_frame_prototype(&top);
    bool is_at_start = prototype && bplj_frame_offset(&top, prototype) == 0;
    if (errors->was_compiled || (is_at_start && top.thread->slot_count > BPLJ_MOST_SLOTS))
        top.next_instruction = NULL;
    else if ((is_at_start && status == LUA_ERRMEM) ||
             (errors->was_in_finalizer && errors->core->dispatch & BPLJ_COMPILER_IS_ON))
        bplj_chunks_doubt_frame(errors->chunks, &top);
    bplj_visit_ended_frames(top, bplj_chunks_end_frame, errors->chunks);
}

/* Compiled code overflows the stack where one trace enters the next, at the start of a function.
 * All frames are on the stack there, but the position could also be that of an inlined recursion.
 */
static void admit_inlined_frames(const bplj_errors *errors, int doing)
{
    const bplj_thread *thread = errors->running->thread;
    if (doing == BPLJ_LEAVING_TRACE && thread->slot_count > BPLJ_MOST_SLOTS) {
        bplj_frame top = bplj_top_frame(thread);
        const bplj_prototype *prototype = bplj_frame_prototype(&top);
        if (prototype && bplj_frame_offset(&top, prototype) == 0) {
            top.c_frame = bplj_c_frame_at(top.c_frame->outer); /* past the one that restores */
            bplj_visit_ended_frames(top, bplj_chunks_doubt_frame, errors->chunks);
            return;
        }
    }
    errors->chunks->has_lost_frames = true;
}

/* An error in compiled code, or in leaving it, is raised again without the frames that it inlined.
 * Covering loses nothing by that, since its probes have fired in all that is compiled. */
static void tell_frames(bplj_errors *errors, int status)
{
    int doing = errors->core->doing;
    bool is_compiled = doing >= 0 || (doing == BPLJ_LEAVING_TRACE && !errors->was_compiled);
    const bplj_thread *thread = is_compiled ? NULL : find_running(errors);
    if (is_compiled && errors->chunks->counts_exactly)
        admit_inlined_frames(errors, doing);
    if (thread && errors->trial)
        errors->trial->has_passed = is_as_expected(errors->trial, bplj_top_frame(thread));
    else if (thread)
        tell_ended_frames(errors, bplj_top_frame(thread), status);
    errors->was_compiled = is_compiled;
    errors->was_in_finalizer = errors->core->hooks & BPLJ_IN_FINALIZER;
}

/* ---- Redirecting ---- */

static bplj_errors *find_errors(const char *global)
{
    pthread_mutex_lock(&lock);
    bplj_errors *errors = followed;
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
    int status = (int)(class ^ ERROR_CLASS);
    bool is_error = class == (ERROR_CLASS | (uint8_t)status) && status != LUA_YIELD;
    bplj_errors *errors = is_error ? find_errors(thrown->global) : NULL;
    if (errors && (errors->trial || errors->chunks->is_counting))
        tell_frames(errors, status);
    errno = saved_errno;
    return original(thrown);
}

/* It does not tell in which state it was caught. This is all that the original does. */
static void dispose_of_foreign_exception(struct _Unwind_Exception *thrown)
{
    pthread_mutex_lock(&lock);
    for (const bplj_errors *errors = followed; errors; errors = errors->next) {
        if (errors->chunks->is_counting)
            errors->chunks->has_lost_frames = true;
    }
    pthread_mutex_unlock(&lock);
    if (thrown->exception_cleanup)
        thrown->exception_cleanup(_URC_FOREIGN_EXCEPTION_CAUGHT, thrown);
}

static bool redirect(bplj_import raise_import, bplj_import dispose_import)
{
    raising = raise_import;
    disposing = dispose_import;
    if (!raising.slot || !disposing.slot)
        return false;
    memcpy(&original, raising.slot, sizeof original);
    original_disposer = *disposing.slot;
    if (!bplj_import_redirect(raising, (uintptr_t)raise_exception))
        return false;
    bplj_import_redirect(disposing, (uintptr_t)dispose_of_foreign_exception);
    return true;
}

static bool add(bplj_errors *errors)
{
    bplj_import raise_import =
        bplj_import_find((uintptr_t)luaJIT_setmode, "_Unwind_RaiseException");
    bplj_import dispose_import =
        bplj_import_find((uintptr_t)luaJIT_setmode, "_Unwind_DeleteException");
    pthread_mutex_lock(&lock);
    bool is_added = followed || redirect(raise_import, dispose_import);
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
        if (!followed) {
            bplj_import_redirect(raising, (uintptr_t)original);
            bplj_import_redirect(disposing, original_disposer);
        }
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

/* 0 if the program has put another function in its place. */
static uint8_t number_of_resume(lua_State *L)
{
    int top = lua_gettop(L);
    if (bplua_push_loaded(L, "coroutine"))
        lua_getfield(L, -1, "resume");
    uint8_t number =
        lua_isfunction(L, -1) ? ((const bplj_closure *)lua_topointer(L, -1))->built_in : 0;
    lua_settop(L, top);
    return number > BPLJ_C_FUNCTION ? number : 0;
}

/* The first error makes the dynamic linker fill in the import. */
bool bplj_errors_follow(bplj_errors *errors, lua_State *L, const bplj_core *core,
                        bplj_chunks *chunks)
{
    const bplj_thread *thread = (const bplj_thread *)L;
    int top = lua_gettop(L);
    trial test = {thread->c_frame, NULL, false};
    *errors = (bplj_errors){.global = thread->global,
                            .core = core,
                            .running = bplj_find_running(core, L),
                            .chunks = chunks,
                            .trial = &test,
                            .built_in_resume = number_of_resume(L)};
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
