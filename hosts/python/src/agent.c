#include "hosts/python/src/agent.h"

#include "hosts/python/src/catalog.h"
#include "hosts/python/src/counting.h"
#include "hosts/python/src/helper_thread.h"
#include "hosts/python/src/sampling.h"
#include "hosts/python/src/sources.h"

enum {
    HAND_OVER_PERIOD_NS = 100 * 1000 * 1000,
    /* C code can hold the GIL for long, and only then can nothing answer. */
    ANSWER_TIMEOUT_MS = 10 * 1000
};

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
    counting_switch(probes->counts);
    sampling_switch(agent.vm, probes->samples ? probes->interval_ns : 0);
    sources_forget();
    if (!atomic_exchange(&agent.sampling, probes->samples) && probes->samples)
        helper_thread_wake(&agent.servant);
}

static void refresh_counters(void *unused, bool boundary)
{
    (void)unused;
    sampling_hand_over();
    counting_refresh(boundary);
    sources_forget();
}

static void code_dying(PyCodeObject *code)
{
    (void)code;
    sampling_hand_over();
}

static uint64_t read_clock(void *unused)
{
    (void)unused;
    return monotonic_ns();
}

static void *serve(void *unused)
{
    while (helper_thread_sleep(&agent.servant,
                               agent.sampling ? monotonic_ns() + HAND_OVER_PERIOD_NS : 0)) {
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
                                    .clock_ns = read_clock};
    bp_vm_options vm = {.size = sizeof vm,
                        .name = "Python",
                        .interrupt = interrupt,
                        .switch_probes = switch_probes,
                        .refresh_counters = refresh_counters,
                        .sampling = BP_SAMPLE_ON_OWN_TIMER,
                        .answer_timeout_ms = ANSWER_TIMEOUT_MS};
    int error = bp_provider_create(&provider, &agent.provider);
    return error ? error : bp_vm_create(agent.provider, &vm, &agent.vm);
}

static int begin_serving(void)
{
    int error = helper_thread_start(&agent.servant, "blockpipe-gil", serve);
    if (error)
        return error;
    agent.pid = getpid();
    bp_vm_poll(agent.vm);
    return 0;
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
    destroy();
    if (error)
        PyErr_Format(PyExc_OSError, "blockpipe cannot open its endpoint or BLOCKPIPE_OUTPUT: %s",
                     strerror(-error));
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

void agent_restart_in_child(void)
{
    if (!agent.vm || agent.pid == 0)
        return;
    /* What was in flight on the parent's other threads is gone, so counting starts afresh. */
    agent.servant.running = false;
    switch_off();
    begin_serving();
}

bp_vm *agent_vm(void)
{
    return agent.pid == getpid() ? agent.vm : NULL;
}
