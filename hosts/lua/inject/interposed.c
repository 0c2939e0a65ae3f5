/* The functions of Lua for which libblockpipe-inject stands in. Each calls the real one, of
 * whatever release, and tells the module. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "inject/libraries.h"

#define EXPORTED __attribute__((visibility("default")))
#define PARAMETERS struct lua_State *L, void *b, void *c, void *d, void *e, void *f
#define ARGUMENTS L, b, c, d, e, f
#define CALLERS_LIBRARY bplua_library_of(__builtin_return_address(0))

enum { LINKS_OF_ONE_TASK = 3 };

static atomic_bool is_new_child;

static void note_fork(void)
{
    is_new_child = true;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

static int open_libraries(bplua_lua *library, bplua_real *real, PARAMETERS)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    real(ARGUMENTS);
    int saved_errno = errno;
    const bplua_protocol *module = bplua_load_module(library);
    if (module) {
        pthread_once(&once, watch_forks);
        module->open(L);
    }
    errno = saved_errno;
    return 0;
}

#define OPENS_LIBRARIES(name)                                                                      \
    EXPORTED int name(PARAMETERS)                                                                  \
    {                                                                                              \
        bplua_lua *library = CALLERS_LIBRARY;                                                      \
        return open_libraries(library, library->name, ARGUMENTS);                                  \
    }

OPENS_LIBRARIES(luaL_openlibs)
OPENS_LIBRARIES(luaL_openselectedlibs)

static inline int run(const bplua_lua *library, bplua_real *real, bool is_protected, PARAMETERS)
{
    const bplua_protocol *module = atomic_load_explicit(&library->module, memory_order_acquire);
    bplua_entry entry = module ? module->enter(L, is_protected) : (bplua_entry){0};
    if (!entry.state)
        return real(ARGUMENTS);
    int status = real(ARGUMENTS);
    module->leave(L, entry);
    return status;
}

#define RUNS_CODE(name, is_protected)                                                              \
    EXPORTED int name(PARAMETERS)                                                                  \
    {                                                                                              \
        const bplua_lua *library = CALLERS_LIBRARY;                                                \
        return run(library, library->name, is_protected, ARGUMENTS);                               \
    }

RUNS_CODE(lua_call, false)
RUNS_CODE(lua_callk, false)
RUNS_CODE(lua_pcall, true)
RUNS_CODE(lua_pcallk, true)
RUNS_CODE(lua_cpcall, true)
RUNS_CODE(lua_resume, true)

EXPORTED int lua_loadx(PARAMETERS)
{
    const bplua_lua *library = CALLERS_LIBRARY;
    int status = library->lua_loadx(ARGUMENTS);
    const bplua_protocol *module = library->module;
    if (status == 0 && module)
        module->loaded(L);
    return status;
}

EXPORTED int lua_dump(PARAMETERS)
{
    const bplua_lua *library = CALLERS_LIBRARY;
    const bplua_protocol *module = library->module;
    int status;
    if (module && module->dump(L, (bplua_writer *)b, c, &status))
        return status;
    return library->lua_dump(ARGUMENTS);
}

/* A server's worker can be attached to before its first request. With one thread, nobody else can
 * be using its states. */
static void open_child(void)
{
    struct stat tasks;
    int saved_errno = errno;
    if (atomic_exchange(&is_new_child, false) && stat("/proc/self/task", &tasks) == 0 &&
        tasks.st_nlink == LINKS_OF_ONE_TASK)
        bplua_loaded_module()->idle();
    errno = saved_errno;
}

/* It does not look the real one up: the provider's thread comes here while dlclose() waits for it.
 */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED int epoll_wait(int set, struct epoll_event *events, int capacity, int timeout_ms)
{
    if (atomic_load_explicit(&is_new_child, memory_order_relaxed))
        open_child();
    return epoll_pwait(set, events, capacity, timeout_ms, NULL);
}
