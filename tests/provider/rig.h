/* A scripted VM around a real provider, in the test's own process. The test is its VM thread, and
 * moves its clock by hand. */
#ifndef TESTS_PROVIDER_RIG_H
#define TESTS_PROVIDER_RIG_H

#include <blockpipe/provider.h>
#include <stdatomic.h>

#include "server/profile/profile.h"
#include "tests/support/test.h"

#define MS UINT64_C(1000000)

typedef struct {
    bp_function *function;
    uint32_t offset;
} rig_frame;

typedef struct {
    bp_provider_options options; /* these two may be changed before rig_start() */
    bp_vm_options vm_options;
    bp_provider *provider;
    bp_vm *vm;
    bp_sampler *sampler;
    bp_module *module;
    bp_probes probes;
    BP_ARRAY(rig_frame) stack; /* outermost first */
    uint64_t coroutine;
    bool is_blocked; /* it does not answer interrupts */
    atomic_bool is_interrupted;
    atomic_uint_fast64_t now_ns;
    atomic_llong live_bytes;
    atomic_llong allocations;
    atomic_llong failing_allocation; /* its number, or 0 */
    char warning[1024];
    atomic_int warning_count; /* only the first is kept */
} rig_state;

extern rig_state rig;

/* Preparing resets the rig. Starting gives the first error, and may be followed by rig_stop(). */
void rig_prepare(bp_driver driver);
int rig_try_start(void);
void rig_start(void);
void rig_open(bp_driver driver); /* prepares and starts */

/* Destroys the provider, and asserts that it has freed everything. */
void rig_stop(void);

/* What an idle host does: pumps, and answers interrupts unless it is blocked. */
void rig_serve(void);

#define rig_serve_until(condition)                                                                 \
    for (uint64_t started_ms = test_now_ms(); rig_serve(), !(condition);)                          \
    rig_keep_waiting(started_ms, #condition, __FILE__, __LINE__)
void rig_keep_waiting(uint64_t started_ms, const char *condition, const char *file, int line);

/* Block i is at offset 10 * i and on line 100 + i. NULL if registering fails. */
bp_function *rig_function_in(bp_module *module, const char *name, size_t block_count);
bp_function *rig_function(const char *name, size_t block_count);

/* As probes would: `times` calls, each of which enters block i just i + 1 times. */
void rig_call(bp_function *function, size_t block_count, uint64_t times);

void rig_push(bp_function *function, uint32_t offset);
void rig_pop(void);

/* Runs the top frame for this long, with a sample point every 10 microseconds. */
void rig_run(uint64_t duration_ns);

/* The first of that name. */
const profile_function *find_function(const profile *result, const char *name); /* NULL if absent */
const profile_function *function_named(const profile *result, const char *name);

/* Asserts what rig_call() leads to. */
void assert_calls(const profile *result, const char *name, uint64_t times);

/* The profile in a trace file. It lives until the test ends. */
profile *read_trace(const char *path);
profile *keep_profile(profile *result);

#endif
