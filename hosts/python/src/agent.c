#include "hosts/python/src/agent.h"

#include "hosts/python/src/catalog.h"
#include "hosts/python/src/counting.h"
#include "hosts/python/src/covering.h"
#include "hosts/python/src/hang_watch.h"
#include "hosts/python/src/helper_thread.h"
#include "hosts/python/src/memory.h"
#include "hosts/python/src/objects.h"
#include "hosts/python/src/subinterpreters.h"
#include "hosts/python/src/ticker.h"

#define RETRY_PERIOD_NS (20 * NS_PER_MS)
#define MOST_WAIT_FOR_TURN_NS (5000 * NS_PER_MS)

/* A forked child keeps its parent's while it waits for a session, and for one that inherits. */
typedef enum { COVERS_OWN, COVERS_OF_PARENT, COVERS_INHERITED } covers_state;

static struct {
    bp_provider *provider;
    bp_vm *vm; /* that of the code and the counters; the ticker has the samples' */
    pid_t pid;
    helper_thread servant;
    atomic_bool is_wanted; /* the VM was interrupted, and has not been polled since */
    atomic_bool has_pending_call;
    atomic_bool may_speak;
    covers_state covers;
    const PyThreadState *has_turn; /* or NULL; under the GIL */
} agent;

static void interrupt(void *unused)
{
    (void)unused;
    agent.is_wanted = true;
    helper_thread_wake(&agent.servant);
}

static void switch_probes(void *unused, const bp_probes *probes)
{
    (void)unused;
    if (agent.covers == COVERS_OF_PARENT && probes->counts == BP_COUNTS_NONE && !probes->covering)
        return;
    agent.covers = agent.covers != COVERS_OWN && probes->inherits ? COVERS_INHERITED : COVERS_OWN;
    if (agent.covers == COVERS_INHERITED)
        return;
    counting_switch(probes);
    catalog_forget_sources();
}

static void switch_off(void)
{
    agent.covers = COVERS_OWN;
    switch_probes(NULL, &(bp_probes){0});
}

static void refresh_counters(void *unused, bool boundary)
{
    (void)unused;
    counting_refresh(boundary);
    memory_maintain();
    catalog_forget_sources();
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
    if (agent.may_speak)
        dprintf(STDERR_FILENO, "blockpipe: %s\n", message);
}

/* The wait has an end, since the hook may need a lock that this thread holds. */
bool agent_take_turn(void)
{
    const PyThreadState *thread = PyThreadState_Get();
    uint64_t deadline_ns = agent.has_turn ? monotonic_ns() + MOST_WAIT_FOR_TURN_NS : 0;
    while (agent.has_turn && agent.has_turn != thread && monotonic_ns() < deadline_ns) {
        PyThreadState *state = PyEval_SaveThread();
        nanosleep(&(struct timespec){.tv_nsec = (long)NS_PER_MS}, NULL);
        PyEval_RestoreThread(state);
    }
    if (agent.has_turn)
        return false;
    agent.has_turn = thread;
    return true;
}

void agent_end_turn(bool was_taken)
{
    if (was_taken)
        agent.has_turn = NULL;
}

static void poll_vm(void)
{
    bool turn = agent_take_turn();
    agent.is_wanted = false;
    bp_vm_poll(agent.vm);
    agent_end_turn(turn);
}

static int serve_on_main_thread(void *unused)
{
    (void)unused;
    agent.has_pending_call = false;
    if (agent_vm())
        poll_vm();
    return 0;
}

/* Gives when to try again, or 0. */
static uint64_t serve_once(void)
{
    PyGILState_STATE gil = PyGILState_Ensure();
    bool is_unsafe = subinterpreters_share_allocator();
    if (!is_unsafe)
        poll_vm();
    else if (!agent.has_pending_call)
        agent.has_pending_call = Py_AddPendingCall(serve_on_main_thread, NULL) == 0;
    PyGILState_Release(gil);
    return is_unsafe ? monotonic_ns() + RETRY_PERIOD_NS : 0;
}

static void *serve(void *unused)
{
    for (uint64_t due_ns = 0; helper_thread_sleep(&agent.servant, due_ns);)
        due_ns = agent.is_wanted ? serve_once() : 0;
    return unused;
}

static uint64_t watch_for_hangs(bool is_boundary)
{
    return hang_watch_step(agent.vm, is_boundary, agent.is_wanted);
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
                                    .finish_on_sigterm = true,
                                    .clock_ns = read_clock,
                                    .warn = warn};
    bp_vm_options vm = {.size = sizeof vm,
                        .name = "Python",
                        .interrupt = interrupt,
                        .switch_probes = switch_probes,
                        .refresh_counters = refresh_counters,
                        .cover_again = cover_again,
                        .sampling = BP_SAMPLE_NEVER,
                        /* Other threads may count while C code keeps the GIL from ours. */
                        .answer_timeout_ms = UINT32_MAX};
    int error = bp_provider_create(&provider, &agent.provider);
    error = error ? error : bp_vm_create(agent.provider, &vm, &agent.vm);
    return error ? error : memory_watch(agent.vm);
}

/* The first poll may wait for a session to start, so the ticker's VM comes after it. */
static int begin_serving(void)
{
    agent.pid = getpid();
    poll_vm();
    if (agent.covers == COVERS_OF_PARENT)
        switch_off();
    int error = helper_thread_start(&agent.servant, "gil", serve);
    helper_thread_wake(&agent.servant); /* for an interrupt that came before it ran */
    return error ? error : ticker_start(agent.provider, watch_for_hangs);
}

/* The servant may be waiting for the GIL. */
static void stop_servant(void)
{
    PyThreadState *state = PyEval_SaveThread();
    helper_thread_stop(&agent.servant);
    PyEval_RestoreThread(state);
}

static void stop_watching(void)
{
    memory_stop(agent.vm);
    ticker_stop();
    catalog_stop();
}

static void destroy(void)
{
    stop_watching();
    catalog_clear();
    bp_vm_destroy(agent.vm);
    bp_provider_destroy(agent.provider);
    agent.vm = NULL;
    agent.provider = NULL;
}

bool agent_start(bool may_speak)
{
    const char *verbose = getenv("BLOCKPIPE_VERBOSE");
    bool is_verbose = verbose && strcmp(verbose, "1") == 0;
    agent.may_speak = may_speak || is_verbose;
    int error = create_vm();
    bool is_started =
        !error && objects_prepare() && catalog_start(agent.vm) && (error = begin_serving()) == 0;
    agent.may_speak = is_verbose;
    if (is_started)
        return true;
    stop_servant();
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
    stop_servant();
    poll_vm();
    refresh_counters(NULL, true);
    if (!counting_finish()) {
        switch_off();
        destroy();
        return;
    }
    /* All is published, and the process is about to end: freeing each function would be waste. */
    stop_watching();
    bp_provider_finish(agent.provider);
}

void agent_abandon(void *unused)
{
    (void)unused;
    if (!agent_vm())
        return;
    agent.pid = 0;
    /* It cannot be joined: a thread that asks for the GIL now never returns. */
    agent.servant.running = false;
    memory_stop(NULL);
    ticker_stop();
    covering_stop_looking();
    catalog_stop();
    catalog_clear();
}

/* Python 3.12 aborts if it is asked for a thread state once it has none, as the servant may do
 * after the thread that forked has ended. Only the main thread's, whose id is 1, stays to the end.
 */
static void keep_a_thread_state(void)
{
#if PY_VERSION_HEX < 0x030D0000
    if (PyThreadState_GetID(PyThreadState_Get()) != 1)
        _PyThreadState_Prealloc(PyInterpreterState_Get());
#endif
}

void agent_before_fork(void)
{
    bool turn = agent_take_turn();
    bp_vm_before_fork(agent_vm());
    agent_end_turn(turn);
}

void agent_reset_in_child(bool attachable)
{
    if (!agent.vm || agent.pid == 0)
        return;
    /* What was in flight on the parent's other threads is gone, so counting starts afresh. */
    agent.servant.running = false;
    agent.has_turn = NULL;
    ticker_stop();
    agent.covers = COVERS_OF_PARENT;
    if (!attachable || !counting_can_pass_on())
        switch_off();
    if (!attachable)
        return;
    keep_a_thread_state();
    begin_serving();
}

void agent_before_exec(void)
{
    poll_vm();
    refresh_counters(NULL, true);
    switch_off();
    ticker_stop();
    bp_provider_before_exec(agent.provider);
}

void agent_after_failed_exec(void)
{
    bp_provider_after_failed_exec(agent.provider);
    poll_vm();
    ticker_start(agent.provider, watch_for_hangs);
}

bp_vm *agent_vm(void)
{
    return agent.pid == getpid() ? agent.vm : NULL;
}
