/* Compiled ahead of each file of Lua's core. It adds members to three of Lua's structs and fills in
 * the hooks that Lua leaves to its embedder, so that Lua's own files stay as they are. */
#ifndef HOSTS_LUA_VM_EXTEND_H
#define HOSTS_LUA_VM_EXTEND_H

#define LUA_CORE
#include "lprefix.h"

#include <setjmp.h>
#include <stdint.h>

#include "vm/release.h"

#define BPLUA_INTERNAL __attribute__((visibility("hidden")))
#define BPLUA_CODE_COUNT 256
#define BPLUA_CALL_IS_TIMED (1U << 15) /* a bit of CallInfo.callstatus that Lua leaves free */

/* Bits of bplua_state_fields.attention. */
enum { BPLUA_INTERRUPTED = 1, BPLUA_TIMING_NATIVES = 2, BPLUA_REPORTING_CALLS = 4 };

typedef struct {
    uintptr_t shadow_distance; /* from the code to its shadow; 0 while nothing is counted */
    uint64_t *counters;
    struct bplua_function *function;
} bplua_prototype_fields;

typedef struct {
    lua_State *previous, *next; /* a ring of all the state's threads */
    uint64_t number;            /* given when it is first sampled */
} bplua_thread_fields;

typedef struct {
    struct bplua_vm *vm; /* NULL if the state cannot be profiled */
    struct bp_sampler *sampler;
    const struct bplua_resume *resumes;
    const struct bplua_labels *labels;
    unsigned attention; /* BPLUA_INTERRUPTED and the like; shared with other threads */
    int is_entered;     /* a call from the application is in progress */
    int counts_blocks;
    const void *dispatch[BPLUA_CODE_COUNT]; /* shared with other threads */
    const void *handlers[BPLUA_CODE_COUNT]; /* what `dispatch` holds between interrupts */
} bplua_state_fields;

/* What an error handler remembers of the moment when it was set. */
typedef struct {
    jmp_buf jump;
    const struct CallInfo *frame;
    const struct bplua_resume *resumes;
} bplua_handler;

BPLUA_INTERNAL void bplua_state_opened(lua_State *L);
BPLUA_INTERNAL void bplua_state_closing(lua_State *L);
BPLUA_INTERNAL void bplua_thread_created(lua_State *thread);
BPLUA_INTERNAL void bplua_thread_freed(lua_State *thread);
BPLUA_INTERNAL void bplua_native_called(lua_State *L);
BPLUA_INTERNAL void bplua_native_returned(lua_State *L);
BPLUA_INTERNAL void bplua_error_thrown(lua_State *L, const bplua_handler *handler, int is_outermost,
                                       int status);

#define luai_userstateopen(L) bplua_state_opened(L)
#define luai_userstateclose(L) bplua_state_closing(L)
#define luai_userstatethread(L, thread) bplua_thread_created(thread)
#define luai_userstatefree(L, thread) bplua_thread_freed(thread)

#ifdef BPLUA_COMPILING_LDO
/* ldo.c gives up the lock to call a C function, and takes it wherever one returns or yields. The
 * compiler settles the comparisons. */
#define BPLUA_IS_IN(function) (__builtin_strcmp(__func__, function) == 0)
#define BPLUA_NEEDS_ATTENTION(L) __builtin_expect(BPLUA_LOAD(G(L)->blockpipe.attention), 0)
#define lua_unlock(L)                                                                              \
    (BPLUA_IS_IN(BPLUA_CALLER_OF_NATIVES) && BPLUA_NEEDS_ATTENTION(L) ? bplua_native_called(L)     \
                                                                      : (void)0)
#define lua_lock(L)                                                                                \
    (!BPLUA_IS_IN("bplua_original_resume") && BPLUA_NEEDS_ATTENTION(L) &&                          \
             (BPLUA_LOAD(G(L)->blockpipe.attention) & BPLUA_INTERRUPTED ||                         \
              (L)->ci->callstatus & BPLUA_CALL_IS_TIMED)                                           \
         ? bplua_native_returned(L)                                                                \
         : (void)0)

#ifdef LUA_USE_POSIX
#define BPLUA_SETJMP _setjmp
#define BPLUA_LONGJMP _longjmp
#else
#define BPLUA_SETJMP setjmp
#define BPLUA_LONGJMP longjmp
#endif

#define luai_jmpbuf bplua_handler
#define LUAI_TRY(L, link, action)                                                                  \
    (link)->b.frame = (L)->ci;                                                                     \
    (link)->b.resumes = G(L)->blockpipe.resumes;                                                   \
    if (BPLUA_SETJMP((link)->b.jump) == 0) {                                                       \
        action                                                                                     \
    }
#define LUAI_THROW(L, link)                                                                        \
    if ((link)->status != LUA_YIELD)                                                               \
        bplua_error_thrown((L), &(link)->b, !(link)->previous, (link)->status);                    \
    BPLUA_LONGJMP((link)->b.jump, 1)
#endif

#define BPLUA_LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)

/* Each name is that of a pointer-sized member. `source` is also a parameter of luaO_chunkid(). */
#define luaO_chunkid(...) luaO_chunkid(char *, const char *, size_t)
#define source                                                                                     \
    source;                                                                                        \
    bplua_prototype_fields blockpipe
#include "lobject.h"
#undef source
#undef luaO_chunkid

#define errfunc                                                                                    \
    errfunc;                                                                                       \
    bplua_thread_fields blockpipe
#define ud_warn                                                                                    \
    ud_warn;                                                                                       \
    bplua_state_fields blockpipe
#include "lstate.h"
#undef errfunc
#undef ud_warn

#ifdef BPLUA_COMPILING_LDO
/* The hooks would tip the compiler against inlining the call of a C function. */
#undef l_sinline
#define l_sinline static inline __attribute__((always_inline))
#endif

#endif
