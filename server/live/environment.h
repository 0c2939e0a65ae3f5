/* The environment of a command that is started to be recorded, or to be attached to later. */
#ifndef SERVER_LIVE_ENVIRONMENT_H
#define SERVER_LIVE_ENVIRONMENT_H

#include "base/array.h"
#include "server/live/request.h"

/* NAME=VALUE texts, and a NULL after them. */
typedef BP_ARRAY(char *) live_environment;

/* Starts as a copy of our own. */
void live_environment_init(live_environment *variables);
void live_environment_fini(live_environment *variables);

void live_environment_set(live_environment *variables, const char *name, const char *value);

/* Makes every runtime that reads the variable `name` connect to the socket, and wait there to be
 * resumed. */
void live_environment_connect(live_environment *variables, const char *socket_path,
                              const char *name);

/* Some runtimes must know at their start what a session will count. */
void live_environment_count(live_environment *variables, const live_options *session);

/* Changes our own environment, so that a test runner that is started labels each test. */
void live_ask_for_test_labels(void);

/* Makes every host that is installed beside this program load itself into its interpreter. Fails
 * if there is none. */
int live_environment_inject(live_environment *variables, bp_error *error);

#ifndef LIVE_PYTHON_STARTUP /* a wheel has it elsewhere */
#define LIVE_PYTHON_STARTUP "blockpipe/python/blockpipe/startup"
#endif

/* The path of an installed file, given as from the folder of libraries; NULL if it is missing. The
 * caller frees it. */
char *live_installed_path(const char *relative_path);

#endif
