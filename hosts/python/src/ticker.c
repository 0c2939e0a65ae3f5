#include "hosts/python/src/catalog.h"

#include "hosts/python/src/helper_thread.h"
#include "hosts/python/src/marks.h"
#include "hosts/python/src/sampling.h"
#include "hosts/python/src/ticker.h"

static struct {
    helper_thread helper;
    pthread_mutex_t lock; /* held while the thread works, so that no fork comes in between */
    bp_provider *provider;
    bp_vm *vm;
    uint64_t (*tend)(bool is_boundary);
    bool is_boundary;
} ticker = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void interrupt(void *unused)
{
    (void)unused;
    helper_thread_wake(&ticker.helper);
}

static void switch_probes(void *unused, const bp_probes *probes)
{
    (void)unused;
    if (probes->samples)
        sampling_start(ticker.vm, probes->interval_ns);
    else
        sampling_stop();
}

static void catch_up(void *unused, bool boundary)
{
    (void)unused;
    ticker.is_boundary |= boundary;
    if (boundary)
        sampling_catch_up();
}

static uint64_t sooner(uint64_t left_ns, uint64_t right_ns)
{
    return left_ns && (!right_ns || left_ns < right_ns) ? left_ns : right_ns;
}

/* Under BLOCKPIPE_DRIVER=host. */
static uint64_t drive_pump(void)
{
    int wait_ms = bp_provider_pump(ticker.provider);
    return monotonic_ns() + (uint64_t)wait_ms * NS_PER_MS;
}

static void *run(void *unused)
{
    bool drives_pump = bp_provider_descriptor(ticker.provider) >= 0;
    if (!drives_pump)
        helper_thread_own_descriptors();
    uint64_t due_ns = 0;
    do {
        due_ns = drives_pump ? drive_pump() : 0;
        pthread_mutex_lock(&ticker.lock);
        bp_vm_poll(ticker.vm);
        due_ns = sooner(due_ns, sampling_step());
        due_ns = sooner(due_ns, ticker.tend(ticker.is_boundary));
        ticker.is_boundary = false;
        pthread_mutex_unlock(&ticker.lock);
    } while (helper_thread_sleep(&ticker.helper, due_ns));
    pthread_mutex_lock(&ticker.lock);
    sampling_catch_up();
    sampling_stop();
    pthread_mutex_unlock(&ticker.lock);
    return unused;
}

/* The provider's locks come after these, since its handlers were registered before. */
static void lock_for_fork(void)
{
    pthread_mutex_lock(&ticker.lock);
    marks_lock();
    catalog_lock();
}

static void unlock_after_fork(void)
{
    catalog_unlock();
    marks_unlock();
    pthread_mutex_unlock(&ticker.lock);
}

static void unlock_in_child(void)
{
    ticker.helper.running = false;
    unlock_after_fork();
}

int ticker_start(bp_provider *provider, uint64_t (*tend)(bool is_boundary))
{
    static bool is_ready_for_forks;
    if (!is_ready_for_forks && pthread_atfork(lock_for_fork, unlock_after_fork, unlock_in_child))
        return -ENOMEM;
    is_ready_for_forks = true;
    ticker.provider = provider;
    ticker.tend = tend;
    bp_vm_options options = {.size = sizeof options,
                             .name = "Python",
                             .interrupt = interrupt,
                             .switch_probes = switch_probes,
                             .refresh_counters = catch_up,
                             .sampling = BP_SAMPLE_ON_OWN_TIMER,
                             .answer_timeout_ms = UINT32_MAX};
    int error = bp_vm_create(provider, &options, &ticker.vm);
    if (error)
        return error;
    return helper_thread_start(&ticker.helper, "ticks", run);
}

void ticker_stop(void)
{
    helper_thread_stop(&ticker.helper);
    sampling_stop(); /* for a forked child, where the thread is gone */
    bp_vm_destroy(ticker.vm);
    ticker.vm = NULL;
}
