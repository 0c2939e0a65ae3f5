/* The life of the page's Lua state and its provider, for package/runtime.js. */
#include <blockpipe/lua.h>
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#include "page.h"

#define NS_PER_MS 1e6

FROM_PAGE("warn") void page_warn(void *user, const char *message);
FROM_PAGE("measure") void page_measure(const char *name, double start_ms, double end_ms);

FOR_PAGE lua_State *page_open(const char *ports)
{
    bp_provider_options options = {.size = sizeof options, .ports = ports, .warn = page_warn};
    lua_State *state = bp_lua_start(&options) == 0 ? luaL_newstate() : NULL;
    if (state)
        luaL_openlibs(state);
    return state;
}

FOR_PAGE void page_close(lua_State *state)
{
    lua_close(state);
    bp_provider_finish(bp_lua_provider());
}

/* While Lua is idle it reaches no sample point at which to answer the provider. */
static void poll_vm(lua_State *state)
{
    if (bp_lua_vm(state))
        bp_vm_poll(bp_lua_vm(state));
}

FOR_PAGE int page_pump(lua_State *state)
{
    int wait_ms = bp_provider_pump(bp_lua_provider());
    poll_vm(state);
    return wait_ms;
}

FOR_PAGE bool page_is_suspended(void)
{
    return bp_provider_is_suspended(bp_lua_provider());
}

static void report_call(void *user, const char *name, uint64_t start_ns, uint64_t end_ns)
{
    (void)user;
    page_measure(name, (double)start_ns / NS_PER_MS, (double)end_ns / NS_PER_MS);
}

/* An empty filter takes every function. */
FOR_PAGE int page_set_measures(lua_State *state, bool on, const char *filter, double interval_ms)
{
    bp_shadow_stack_options options = {.size = sizeof options,
                                       .report = report_call,
                                       .interval_ns = (uint64_t)(interval_ms * NS_PER_MS) + 1,
                                       .filter = *filter ? filter : NULL};
    int status = bp_provider_set_shadow_stack(bp_lua_provider(), on ? &options : NULL);
    poll_vm(state);
    return status;
}
