#include "server/profile/idle.h"

#include "base/text.h"

/* How far from its innermost frame a wait may be from the function that waits for work. */
#define DEEPEST_WAIT 6

/* Where the runtimes and their common servers wait for work. */
static const struct {
    const char *module;
    const char *function;
} parking_places[] = {
    {"System.Private.CoreLib", "System.Threading.LowLevelLifoSemaphore.Wait*"},
    {"System.Private.CoreLib", "System.Threading.PortableThreadPool+GateThread.GateThreadStart*"},
    {"System.Private.CoreLib", "System.Threading.PortableThreadPool+WaitThread.WaitThreadStart*"},
    {"System.Private.CoreLib", "System.Threading.TimerQueue.TimerThread*"},
    {"System.Private.CoreLib", "System.GC.RunFinalizers*"},
    {"System.Net.Sockets", "System.Net.Sockets.SocketAsyncEngine.EventLoop*"},
    {"Microsoft.AspNetCore.Server.Kestrel.Core", "*.Heartbeat.TimerLoop*"},
    {"Microsoft.Extensions.Logging.Console", "*.ConsoleLoggerProcessor.TryDequeue*"},
    {"*base_events*", "BaseEventLoop._run_once"},
    {"*runners*", "Runner.run"}, /* over an event loop in native code */
    {"*", "gevent.*corecext.*run*"},
    {"*hub*", "Hub.run"},
    {"*thread*", "_worker"},
    {"*socketserver*", "BaseServer.serve_forever"},
    {"*arbiter*", "Arbiter.sleep"},
    {"*arbiter*", "Arbiter.wait_for_signals"},
    {"*sync*", "SyncWorker.wait"},
    {"*gthread*", "ThreadWorker.run"},
    {"*gthread*", "ThreadWorker.wait_for_and_dispatch_events"},
    {"*_asyncio*", "WorkerThread.run"},
};

/* What lies between a parking place and the wait itself. */
static const char *const waiting_modules[] = {"System.Private.CoreLib", "*selectors*",
                                              "*threading*", "*queue*"};

typedef enum { ROLE_UNKNOWN, ROLE_WORKS, ROLE_WAITS, ROLE_PARKS } function_role;

static bool is_wait(const profile_function *function, const char *module)
{
    if (function->kind != PROFILE_FUNCTION_CODE || strncmp(function->name, "Interop", 7) == 0)
        return true;
    for (size_t index = 0; index < BP_COUNT_OF(waiting_modules); index++)
        if (bp_glob_matches(waiting_modules[index], module))
            return true;
    return false;
}

static function_role role_of(const profile *source, const profile_function *function)
{
    const char *module = source->modules.items[function->module].name;
    for (size_t index = 0; index < BP_COUNT_OF(parking_places); index++)
        if (bp_glob_matches(parking_places[index].function, function->name) &&
            bp_glob_matches(parking_places[index].module, module))
            return ROLE_PARKS;
    return is_wait(function, module) ? ROLE_WAITS : ROLE_WORKS;
}

void idle_judge_fini(idle_judge *judge)
{
    bp_array_fini(&judge->roles);
}

bool idle_is_parked(idle_judge *judge, const profile_stack *stack)
{
    const profile *source = judge->source;
    bp_array_fill_to(&judge->roles, source->functions.count);
    uint8_t *roles = judge->roles.items;
    for (uint32_t level = 0; stack->waiting && level < stack->depth && level < DEEPEST_WAIT;
         level++) {
        uint32_t function = source->locations.items[stack->locations[level]].function;
        if (roles[function] == ROLE_UNKNOWN)
            roles[function] = role_of(source, &source->functions.items[function]);
        if (roles[function] != ROLE_WAITS)
            return roles[function] == ROLE_PARKS;
    }
    return false;
}
