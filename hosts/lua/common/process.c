#include "common/process.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_started;
static bp_provider *shared;

static void print_warning(void *user, const char *message)
{
    (void)user;
    fprintf(stderr, "blockpipe: %s\n", message);
}

int bplua_process_start(bp_provider_options options, bp_provider **provider)
{
    options.size = sizeof options;
    options.runtime_name = "Lua";
    options.warn = options.warn ? options.warn : print_warning;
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
