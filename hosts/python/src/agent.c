#include "hosts/python/src/agent.h"

#include "hosts/python/src/catalog.h"
#include "hosts/python/src/counting.h"
#include "hosts/python/src/helper_thread.h"
#include "hosts/python/src/sampling.h"
#include "hosts/python/src/ticker.h"

enum { NS_PER_MS = 1000 * 1000, HAND_OVER_PERIOD_MS = 100 };

static struct {
    bp_provider *provider;
    bp_vm *vm;
    pid_t pid;
    helper_thread servant;
    atomic_bool sampling;
} agent;

static void interrupt(void *unused)
{
    (void)unused;
    helper_thread_wake(&agent.servant);
}

static void switch_probes(void *unused, const bp_probes *probes)
{
    (void)unused;
    counting_switch(probes);
    sampling_switch(agent.vm, probes->samples ? probes->interval_ns : 0);
    catalog_forget_sources();
    if (!atomic_exchange(&agent.sampling, probes->samples) && probes->samples)
        helper_thread_wake(&agent.servant);
}

static void refresh_counters(void *unused, bool boundary)
{
    (void)unused;
    sampling_hand_over();
    counting_refresh(boundary);
    catalog_forget_sources();
}

static void code_dying(PyCodeObject *code)
{
    (void)code;
    sampling_hand_over();
}

static void cover_again(void *unused)
{
    (void)unused;
    cover_all_again();
}

static uint64_t read_clock(void *unused)
{
    (void)unused;
    return monotonic_ns();
}

static void warn(void *unused, const char *message)
{
    (void)unused;
    fprintf(stderr, "blockpipe: %s\n", message);
}

static uint64_t next_deadline_ns(void)
{
    bool drives_pump = bp_provider_descriptor(agent.provider) >= 0; /* BLOCKPIPE_DRIVER=host */
    if (!drives_pump && !agent.sampling)
        return 0;
    int wait_ms = drives_pump ? bp_provider_pump(agent.provider) : HAND_OVER_PERIOD_MS;
    return monotonic_ns() + (uint64_t)Py_MIN(wait_ms, HAND_OVER_PERIOD_MS) * NS_PER_MS;
}

static void *serve(void *unused)
{
    while (helper_thread_sleep(&agent.servant, next_deadline_ns())) {
        PyGILState_STATE gil = PyGILState_Ensure();
        sampling_hand_over();
        sampling_drop_ended_threads();
        bp_vm_poll(agent.vm);
        PyGILState_Release(gil);
    }
    return unused;
}

static int create_vm(void)
{
    char version[32];
    PyOS_snprintf(version, sizeof version, "%lu.%lu.%lu", Py_Version >> 24, Py_Version >> 16 & 255,
                  Py_Version >> 8 & 255);
    bp_provider_options provider = {.size = sizeof provider,
                                    .runtime_name = "Python",
                                    .runtime_version = version,
                                    .default_counts = BP_COUNTS_CALLS,
                                    .most_counts = BP_COUNTS_BLOCKS,
                                    .can_cover = true,
                                    .clock_ns = read_clock,
                                    .warn = warn};
    bp_vm_options vm = {.size = sizeof vm,
                        .name = "Python",
                        .interrupt = interrupt,
                        .switch_probes = switch_probes,
                        .refresh_counters = refresh_counters,
                        .cover_again = cover_again,
                        .sampling = BP_SAMPLE_ON_OWN_TIMER,
                        /* Other threads may count while C code keeps the GIL from ours. */
                        .answer_timeout_ms = UINT32_MAX};
    int error = bp_provider_create(&provider, &agent.provider);
    return error ? error : bp_vm_create(agent.provider, &vm, &agent.vm);
}

static int begin_serving(void)
{
    agent.pid = getpid();
    bp_vm_poll(agent.vm);
    int error = helper_thread_start(&agent.servant, "blockpipe-gil", serve);
    helper_thread_wake(&agent.servant); /* for an interrupt that came before it ran */
    return error;
}

static void switch_off(void)
{
    switch_probes(NULL, &(bp_probes){0});
}

static void destroy(void)
{
    catalog_stop();
    bp_vm_destroy(agent.vm);
    bp_provider_destroy(agent.provider);
    agent.vm = NULL;
    agent.provider = NULL;
}

bool agent_start(void)
{
    int error = create_vm();
    if (!error && catalog_start(agent.vm, code_dying) && (error = begin_serving()) == 0)
        return true;
    switch_off();
    destroy();
    if (error)
        PyErr_Format(PyExc_OSError, "blockpipe cannot start: %s", strerror(-error));
    return false;
}

void agent_stop(void)
{
    if (!agent_vm())
        return;
    agent.pid = 0;
    /* The servant may be waiting for the GIL. */
    PyThreadState *state = PyEval_SaveThread();
    helper_thread_stop(&agent.servant);
    PyEval_RestoreThread(state);
    bp_vm_poll(agent.vm);
    refresh_counters(NULL, true);
    switch_off();
    destroy();
}

void agent_abandon(void *unused)
{
    (void)unused;
    if (!agent_vm())
        return;
    agent.pid = 0;
    /* It cannot be joined: a thread that asks for the GIL now never returns. */
    agent.servant.running = false;
    ticker_set_interval(0);
    catalog_stop();
}

void agent_reset_in_child(bool attachable)
{
    if (!agent.vm || agent.pid == 0)
        return;
    /* What was in flight on the parent's other threads is gone, so counting starts afresh. */
    agent.servant.running = false;
    switch_off();
    if (attachable)
        begin_serving();
}

bp_vm *agent_vm(void)
{
    return agent.pid == getpid() ? agent.vm : NULL;
}
