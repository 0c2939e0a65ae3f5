#include "tests/provider/rig.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/profile/store.h"
#include "tests/support/fixture.h"

rig_state rig;

static void *reallocate(void *user, void *memory, size_t size)
{
    (void)user;
    if (size > 0 && ++rig.allocations == rig.failing_allocation)
        return NULL;
    rig.live_bytes -= (long long)malloc_usable_size(memory);
    if (size == 0) {
        free(memory);
        return NULL;
    }
    void *moved = realloc(memory, size);
    rig.live_bytes += (long long)malloc_usable_size(moved);
    return moved;
}

static uint64_t read_clock(void *user)
{
    (void)user;
    return rig.now_ns;
}

static void warn(void *user, const char *message)
{
    (void)user;
    if (rig.warning_count == 0)
        snprintf(rig.warning, sizeof rig.warning, "%s", message);
    rig.warning_count++;
}

static void interrupt(void *user)
{
    (void)user;
    rig.is_interrupted = true;
}

static void switch_probes(void *user, const bp_probes *probes)
{
    (void)user;
    rig.probes = *probes;
}

static void walk_stack(void *user, bp_stack *stack)
{
    (void)user;
    bp_stack_set_coroutine(stack, rig.coroutine);
    for (size_t index = rig.stack.count; index-- > 0;)
        if (!bp_stack_push(stack, rig.stack.items[index].function, rig.stack.items[index].offset))
            return;
}

void rig_prepare(bp_driver driver)
{
    rig = (rig_state){
        .options = {sizeof rig.options, "Rig", "1.0", driver, BP_COUNTS_BLOCKS, BP_COUNTS_BLOCKS,
                    .reallocate = reallocate, .clock_ns = read_clock, .warn = warn},
        .vm_options = {sizeof rig.vm_options, .interrupt = interrupt,
                       .switch_probes = switch_probes, .answer_timeout_ms = 60000},
        .now_ns = 1000 * MS,
    };
}

int rig_try_start(void)
{
    bp_sampler_options thread = {sizeof thread, "main", .walk_stack = walk_stack};
    bp_module_info source = {sizeof source, .path = "/app/rig.lua"};
    int status = bp_provider_create(&rig.options, &rig.provider);
    if (status == 0)
        status = bp_vm_create(rig.provider, &rig.vm_options, &rig.vm);
    if (status == 0)
        status = bp_sampler_create(rig.vm, &thread, &rig.sampler);
    if (status == 0)
        status = bp_module_register(rig.vm, &source, &rig.module);
    if (status == 0)
        bp_vm_poll(rig.vm);
    return status;
}

void rig_start(void)
{
    ck_assert_int_eq(rig_try_start(), 0);
}

void rig_open(bp_driver driver)
{
    rig_prepare(driver);
    rig_start();
}

void rig_stop(void)
{
    bp_provider_destroy(rig.provider);
    rig.provider = NULL;
    rig.vm = NULL;
    bp_array_fini(&rig.stack);
    ck_assert_int_eq(rig.live_bytes, 0);
}

void rig_serve(void)
{
    if (rig.provider)
        bp_provider_pump(rig.provider);
    if (rig.vm && !rig.is_blocked && atomic_exchange(&rig.is_interrupted, false))
        bp_vm_poll(rig.vm);
}

void rig_keep_waiting(uint64_t started_ms, const char *condition, const char *file, int line)
{
    if (test_now_ms() - started_ms > 10000)
        test_keep_waiting(started_ms, condition, file, line);
    else
        usleep(20);
}

bp_function *rig_function_in(bp_module *module, const char *name, size_t block_count)
{
    bp_block *blocks = bp_reallocate(NULL, NULL, block_count, sizeof *blocks);
    bp_line *lines = bp_reallocate(NULL, NULL, block_count, sizeof *lines);
    for (uint32_t index = 0; index < block_count; index++) {
        blocks[index] = (bp_block){10 * index, index ? BP_BLOCK_OTHER : BP_BLOCK_ENTRY};
        lines[index] = (bp_line){10 * index, 100 + index};
    }
    bp_function_info info = {sizeof info,
                             name,
                             .line = 99,
                             .code_hash = 1 + block_count,
                             .code_size = (uint32_t)(10 * block_count),
                             .flags = block_count ? 0 : BP_FUNCTION_NATIVE,
                             .blocks = blocks,
                             .block_count = block_count,
                             .lines = lines,
                             .line_count = block_count};
    bp_function *function = NULL;
    bp_function_register(module, &info, &function);
    free(blocks);
    free(lines);
    return function;
}

bp_function *rig_function(const char *name, size_t block_count)
{
    bp_function *function = rig_function_in(rig.module, name, block_count);
    if (!function)
        ck_abort_msg("could not register %s", name);
    return function;
}

void rig_call(bp_function *function, size_t block_count, uint64_t times)
{
    uint64_t *counters = bp_function_counters(function);
    for (size_t index = 0; index <= block_count; index++)
        __atomic_fetch_add(&counters[index], times * (index ? index : 1), __ATOMIC_RELAXED);
}

void rig_push(bp_function *function, uint32_t offset)
{
    *bp_array_push(&rig.stack) = (rig_frame){function, offset};
}

void rig_pop(void)
{
    rig.stack.count--;
}

/* The thread driver's timer runs on real time, so there the rig looks at each point. */
void rig_run(uint64_t duration_ns)
{
    for (uint64_t done_ns = 0; done_ns < duration_ns; done_ns += MS / 100) {
        rig.now_ns += MS / 100;
        if (rig.options.driver == BP_DRIVER_HOST)
            bp_sample_point(rig.sampler);
        else
            bp_sampler_poll(rig.sampler);
    }
}

const profile_function *find_function(const profile *result, const char *name)
{
    for (size_t index = 0; index < result->functions.count; index++)
        if (strcmp(result->functions.items[index].name, name) == 0)
            return &result->functions.items[index];
    return NULL;
}

const profile_function *function_named(const profile *result, const char *name)
{
    const profile_function *function = find_function(result, name);
    if (!function)
        ck_abort_msg("the profile has no function %s", name);
    return function;
}

void assert_calls(const profile *result, const char *name, uint64_t times)
{
    const profile_function *function = function_named(result, name);
    ck_assert_uint_eq(function->calls, times);
    ck_assert_int_eq(function->counts, PROFILE_COUNTS_BLOCKS);
    for (size_t index = 0; index < function->blocks.count; index++)
        if (function->blocks.items[index].count != times * (index + 1))
            ck_abort_msg("block %zu of %s has a wrong count", index, name);
}

static void destroy_profile(void *result)
{
    profile_destroy(result);
}

profile *keep_profile(profile *result)
{
    return test_defer(destroy_profile, result);
}

profile *read_trace(const char *path)
{
    size_t size = 0;
    const char *bytes = test_read_file(path, &size);
    bp_error error = {0};
    profile_store *store = profile_store_create(false);
    ck_assert_msg(profile_store_feed(store, bytes, size, &error) == 0, "%s", error.message);
    ck_assert_msg(profile_store_progress(store).started, "%s has no header", path);
    profile *result = profile_store_query(store, NULL);
    profile_store_destroy(store);
    return keep_profile(result);
}
