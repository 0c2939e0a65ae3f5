/* blockpipe-mono: Mono's own command line and interpreter, with the provider inside. */
#include <mono/jit/jit.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "hosts/mono/events.h"
#include "hosts/mono/exceptions.h"
#include "hosts/mono/rewriter.h"
#include "hosts/mono/stacks.h"

#define EXIT_USAGE 2
#define ANSWER_TIMEOUT_MS 2000

/* Exported by Mono for programs that stand in for `mono`, but not in its headers. */
int mono_main(int argument_count, char **arguments);
void mono_parse_env_options(int *argument_count, char ***arguments);

static mono_host the_host = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Read only by a sanitizer build: Mono does not free all that it allocates. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void)
{
    return 1;
}

static void exit_out_of_memory(void)
{
    host_warn("out of memory");
    _exit(EXIT_FAILURE);
}

static void warn(void *user, const char *message)
{
    (void)user;
    host_warn(message);
}

static void interrupt(void *user)
{
    mono_host *host = user;
    sem_post(&host->interrupted);
}

/* Counting was settled at launch, so only stacks and early exits are left to switch. */
static void switch_probes(void *user, const bp_probes *probes)
{
    mono_host *host = user;
    host->wants_exits = probes->counts == BP_COUNTS_BLOCKS;
    stacks_switch(host, probes->samples && !host->settings.no_samples);
}

static void refresh_counters(void *user, bool boundary)
{
    (void)boundary;
    mono_host *host = user;
    for (size_t i = 0; i < host->counted.count; i++) {
        uint64_t *counters = bp_function_counters(host->counted.items[i].function);
        if (host->counted.items[i].calls_from_first_block)
            __atomic_store_n(counters, __atomic_load_n(counters + 1, __ATOMIC_RELAXED),
                             __ATOMIC_RELAXED);
    }
}

static void poll_provider(mono_host *host)
{
    pthread_mutex_lock(&host->lock);
    stacks_adopt_threads(host);
    bp_vm_poll(host->vm);
    pthread_mutex_unlock(&host->lock);
}

static void *poll_when_interrupted(void *user)
{
    mono_host *host = user;
    for (;;) {
        if (sem_wait(&host->interrupted) == 0)
            poll_provider(host);
    }
    return NULL;
}

/* Runs before the provider's own exit handler, which ends the sessions. */
static void refresh_at_exit(void)
{
    exceptions_note_catch(&the_host, NULL);
    pthread_mutex_lock(&the_host.lock);
    refresh_counters(&the_host, true);
    pthread_mutex_unlock(&the_host.lock);
}

static int start_polling(mono_host *host)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int result = -pthread_create(&thread, NULL, poll_when_interrupted, host);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

static int start_provider(mono_host *host)
{
    char *version = mono_get_runtime_build_info();
    version[strcspn(version, " ")] = '\0';
    bp_provider_options options = {
        .size = sizeof options,
        .runtime_name = "Mono",
        .runtime_version = version,
        .default_counts = host->settings.counts,
        .most_counts = host->settings.counts,
        .warn = warn,
        .extension = bp_dotnet_extension(),
        .counts_hint = "blockpipe-mono fixes its counts at launch; start it with --counts=blocks",
    };
    int result = bp_provider_create(&options, &host->provider);
    mono_free(version);
    bp_vm_options vm_options = {
        .size = sizeof vm_options,
        .name = "mono",
        .interrupt = interrupt,
        .switch_probes = switch_probes,
        .refresh_counters = refresh_counters,
        .user = host,
        .sampling = BP_SAMPLE_ON_INTERRUPT,
        .answer_timeout_ms = ANSWER_TIMEOUT_MS,
    };
    sem_init(&host->interrupted, 0, 0);
    return result < 0 ? result : bp_vm_create(host->provider, &vm_options, &host->vm);
}

static void start_host(mono_host *host)
{
    int result = start_provider(host);
    if (result == 0) {
        host->profiler = mono_profiler_create(host);
        events_install(host);
        poll_provider(host);
        atexit(refresh_at_exit);
        result = start_polling(host);
    }
    if (result < 0) {
        bp_error error;
        bp_fail(&error, result, "cannot start the provider: %s", strerror(-result));
        host_fail(EXIT_FAILURE, error.message);
    }
}

int main(int argument_count, char **arguments)
{
    if (argument_count > 1 && strcmp(arguments[1], REWRITER_PLAIN_MONO_OPTION) == 0)
        return mono_main(argument_count - 1, arguments + 1);
    bp_memory_on_exhaustion(exit_out_of_memory);
    mono_parse_env_options(&argument_count, &arguments);
    launch_settings *settings = &the_host.settings;
    bp_error error;
    if (settings_read(argument_count, arguments, settings, &error) < 0)
        host_fail(EXIT_USAGE, error.message);
    if (argument_count == 1)
        host_fail(EXIT_USAGE, "name a program to run; --help lists the options");
    if (settings->wants_help)
        puts(settings_help);
    else if (settings->program)
        start_host(&the_host);
    return mono_main((int)settings->mono_arguments.count, settings->mono_arguments.items);
}
