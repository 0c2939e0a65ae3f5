#include "common/process.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_started;
static bp_provider *shared;

static void print_warning(void *user, const char *message)
{
    (void)user;
    fprintf(stderr, "blockpipe: %s\n", message);
}

/* Standard error is the program's. Whoever asks for a file wants to hear why there is none. */
static bool are_warnings_wanted(const bp_provider_options *options)
{
    const char *output = options->output ? options->output : getenv("BLOCKPIPE_OUTPUT");
    const char *verbose = getenv("BLOCKPIPE_VERBOSE");
    return (output && output[0]) || (verbose && verbose[0] && verbose[0] != '0');
}

int bplua_process_start(bp_provider_options options, bp_provider **provider)
{
    options.size = sizeof options;
    if (!options.warn && are_warnings_wanted(&options))
        options.warn = print_warning;
    pthread_mutex_lock(&lock);
    int status = is_started ? -EALREADY : bp_provider_create(&options, &shared);
    is_started = true;
    *provider = shared;
    pthread_mutex_unlock(&lock);
    return status;
}

void bplua_process_stop(void)
{
    pthread_mutex_lock(&lock);
    bp_provider_destroy(shared);
    shared = NULL;
    pthread_mutex_unlock(&lock);
}
