/* .NET gets probes only from its launcher, so injecting into it means changing the command. */
#ifndef SERVER_LIVE_DOTNET_COMMAND_H
#define SERVER_LIVE_DOTNET_COMMAND_H

#include "base/array.h"

/* blockpipe-dotnet passes this on to its runtime as DOTNET_DiagnosticPorts. */
#define LIVE_LAUNCHER_PORTS "BLOCKPIPE_DOTNET_PORTS"

/* How many milliseconds `dotnet test` lets a test host take to exit. After its own 100 it kills the
 * host, which may not have sent its last counts by then. */
#define LIVE_TEST_HOST_PATIENCE "VSTEST_TESTHOST_SHUTDOWN_TIMEOUT"

typedef struct {
    BP_ARRAY(char *) words; /* borrowed, and a NULL after them */
    char *added;
    /* It is the SDK, whose own processes are not to be recorded. */
    bool only_launchers_connect;
} live_dotnet_command;

/* Has `dotnet APP.dll` and `dotnet test` go through blockpipe-dotnet. False, with nothing to free,
 * for any other command, and if that is not installed. */
bool live_dotnet_command_init(live_dotnet_command *changed, char *const *command);
void live_dotnet_command_fini(live_dotnet_command *changed);

#endif
