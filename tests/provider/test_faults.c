/* Slow readers, scarce resources and heavy use. Tests that loop run under both drivers. */
#include <blockpipe/dotnet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/provider/tool.h"

#define MEGABYTE (1LL << 20)

START_TEST(a_stalled_reader_loses_samples_says_how_many_and_loses_no_count)
{
    enum { SECONDS = 600 };
    rig_open(_i);
    bp_function *work = rig_function("work", 3);
    tool *stalled = tool_collect("");
    tool *prompt = tool_collect("interval=100ms");
    rig_push(work, 0);
    for (int second = 0; second < SECONDS; second++) {
        rig_call(work, 3, 1000);
        rig.now_ns += 1000 * MS;
        bp_sampler_poll(rig.sampler);
    }
    tool_request_stop(stalled);
    ck_assert_int_lt(rig.live_bytes, 4 * MEGABYTE);
    rig_call(work, 3, 1);

    const profile *result = tool_read_to_end(stalled);
    ck_assert(result->complete);
    assert_calls(result, "work", 1000 * SECONDS);
    ck_assert_uint_gt(result->lost_events, 100000);
    ck_assert_double_eq_tol((double)(result->lost_events + result->time.samples), 1000 * SECONDS,
                            2);
    ck_assert_double_eq_tol((double)result->time.ns / MS, (double)result->time.samples, 2);
    result = tool_stop(prompt);
    ck_assert_uint_eq(result->lost_events, 0);
    ck_assert_double_eq_tol((double)result->time.samples, 10 * SECONDS, 2);
    rig_stop();
}
END_TEST

static void load_and_drop_chunk(uint64_t source_hash, size_t block_count)
{
    bp_module *module = NULL;
    bp_module_info info = {sizeof info, "=(load)", .source_hash = source_hash};
    if (bp_module_register(rig.vm, &info, &module) < 0)
        ck_abort_msg("could not register a module");
    bp_function *chunk = rig_function_in(module, "chunk", block_count);
    rig_call(chunk, block_count, 1);
    bp_function_release(chunk);
    bp_module_release(module);
}

START_TEST(a_reader_that_lags_past_the_retention_limit_is_cut)
{
    rig_open(_i);
    tool *stalled = tool_collect("");
    for (uint64_t chunk = 1; rig.probes.counts; chunk++) {
        load_and_drop_chunk(chunk, 2000);
        rig_serve();
        if (rig.live_bytes > 200 * MEGABYTE)
            ck_abort_msg("memory is not bounded");
    }
    rig_serve_until(rig.live_bytes < 8 * MEGABYTE);
    const profile *result = tool_read_to_end(stalled);
    ck_assert(!result->complete);
    assert_contains(result->cut_reason, "behind");
    rig_stop();
}
END_TEST

/* Final counts in .NET's form are written at the end, so their code would be kept until then. */
static tool *start_with_final_counts(void)
{
    rig_prepare(BP_DRIVER_HOST);
    rig.options.extension = bp_dotnet_extension();
    rig_start();
    bp_ipc_collect collect = {.buffer_megabytes = 256};
    bp_ipc_collect_add(&collect, "Microsoft-Windows-DotNETRuntime", UINT64_C(1) << 40, 5, "");
    bp_buffer message = {0};
    bp_ipc_put_collect(&message, &collect, 0);
    bp_ipc_collect_fini(&collect);
    tool *client = tool_connect();
    tool_send(client, &message);
    tool_await_session(client);
    return client;
}

START_TEST(code_that_a_session_kept_is_freed_in_slices)
{
    tool *client = start_with_final_counts();
    for (uint64_t chunk = 1; chunk <= 20000; chunk++)
        load_and_drop_chunk(chunk, 1);
    long long kept = rig.live_bytes;
    tool_close(client);
    rig_serve_until(!rig.probes.counts);
    rig_serve();
    ck_assert_int_gt(rig.live_bytes, kept / 2);
    rig_serve_until(rig.live_bytes < MEGABYTE);
    rig_stop();
}
END_TEST

START_TEST(a_session_for_final_counts_keeps_bounded_memory_too)
{
    tool *client = start_with_final_counts();
    for (uint64_t chunk = 1; rig.probes.counts; chunk++) {
        load_and_drop_chunk(chunk, 2000);
        rig_serve();
        if (rig.live_bytes > 200 * MEGABYTE)
            ck_abort_msg("memory is not bounded");
    }
    ck_assert(!tool_read_to_end(client)->complete);
    rig_serve_until(rig.live_bytes < MEGABYTE);
    rig_stop();
}
END_TEST

/* The bytes are thrown away, since a profile of a million versions would take far longer. */
START_TEST(a_million_chunks_leave_no_memory_behind)
{
    rig_open(_i);
    long long before = rig.live_bytes;
    tool *client = tool_collect("");
    long long most = 0;
    for (uint64_t chunk = 1; chunk <= 1000000; chunk++) {
        load_and_drop_chunk(chunk, 1);
        most = rig.live_bytes > most ? rig.live_bytes : most;
        if (chunk % 64 != 0)
            continue;
        rig_serve();
        ck_assert(!tool_receive(client));
        bp_buffer_clear(&client->received);
    }
    ck_assert_int_lt(most, 160 * MEGABYTE);
    tool_close(client);
    rig_serve_until(!rig.probes.counts && rig.live_bytes < before + MEGABYTE);
    rig_stop();
}
END_TEST

START_TEST(unloaded_chunks_lose_no_count)
{
    rig_open(_i);
    tool *client = tool_collect("");
    for (uint64_t chunk = 0; chunk < 30000; chunk++) {
        load_and_drop_chunk(1 + chunk % 10007, 3);
        if (chunk % 64 == 0) {
            rig_serve();
            tool_receive(client);
        }
    }
    const profile *result = tool_stop(client);
    uint64_t calls = 0;
    for (size_t index = 0; index < result->functions.count; index++)
        calls += result->functions.items[index].calls;
    ck_assert_uint_eq(calls, 30000);
    rig_stop();
}
END_TEST

START_TEST(many_sessions_at_once_are_each_exact)
{
    enum { MOST = 128 };
    rig_open(_i);
    bp_function *work = rig_function("work", 3);
    tool *clients[MOST];
    for (size_t index = 0; index < MOST; index++) {
        clients[index] = tool_collect("");
        rig_call(work, 3, 1);
    }
    tool *surplus = tool_connect();
    tool_ask(surplus, "");
    assert_refusal(surplus, BP_IPC_GENERAL_FAILURE);
    for (size_t index = 0; index < MOST; index++)
        assert_calls(tool_stop(clients[index]), "work", MOST - index);
    rig_stop();
}
END_TEST

static void mark_more_than_a_turn_takes(void)
{
    for (int frame = 0; frame < 1000; frame++)
        bp_frame_begin(rig.sampler, "frame");
}

START_TEST(a_session_ends_while_another_keeps_the_pump_behind)
{
    rig_open(BP_DRIVER_HOST);
    tool *other = tool_collect("");
    tool *client = tool_collect("");
    rig_call(rig_function("work", 3), 3, 5);
    bp_buffer stop = {0};
    bp_ipc_put_u64(&stop, BP_IPC_STOP, client->session_id);
    tool_send(tool_connect(), &stop);
    mark_more_than_a_turn_takes();
    rig_serve_until((mark_more_than_a_turn_takes(), tool_receive(client)));
    assert_calls(tool_read_to_end(client), "work", 5);
    tool_close(other);
    rig_stop();
}
END_TEST

static int lowest_free_descriptor(void)
{
    int probe = dup(0);
    close(probe);
    return probe;
}

START_TEST(a_thousand_attachments_leak_nothing)
{
    rig_open(_i);
    bp_function *work = rig_function("work", 3);
    long long before = rig.live_bytes;
    int free_before = lowest_free_descriptor();
    for (uint64_t cycle = 1; cycle <= 1000; cycle++) {
        tool *client = tool_collect("");
        rig_call(work, 3, cycle);
        if (cycle % 2)
            assert_calls(tool_stop(client), "work", cycle);
        else
            tool_close(client);
    }
    rig_serve_until(!rig.probes.counts && rig.live_bytes <= before &&
                    lowest_free_descriptor() == free_before);
    rig_stop();
}
END_TEST

/* Whatever arrives must be readable, and a trace that calls itself complete must be exact. */
static void use_everything(void)
{
    bp_function *work = rig_function_in(rig.module, "work", 3);
    if (!work || !endpoint_path(getpid()))
        return;
    tool *client = tool_connect();
    tool_ask(client, "filter=w*");
    bp_ipc_message reply;
    bool is_open = tool_try_reply(client, &reply) && reply.command == BP_IPC_SUCCESS;
    rig_call(work, 3, 5);
    bp_function_left_early(work, 12);
    rig_push(work, 0);
    bp_frame_begin(rig.sampler, "frame");
    rig_run(2 * MS);
    bp_provider_finish(rig.provider);
    rig_serve_until(tool_receive(client));
    if (is_open && tool_progress(client).started && tool_peek(client)->complete)
        assert_calls(tool_peek(client), "work", 5);
    tool_close(client);
}

START_TEST(each_allocation_may_fail)
{
    long long failing = 0;
    do {
        rig_prepare(_i);
        rig.options.output = "out.nettrace";
        rig.options.ports = "nobody.sock,nosuspend";
        rig.failing_allocation = ++failing;
        int status = rig_try_start();
        ck_assert(status == 0 || status == -ENOMEM);
        if (status == 0)
            use_everything();
        rig_stop();
    } while (rig.allocations >= failing);
    ck_assert_int_gt(failing, 100);
    assert_calls(read_trace("out.nettrace"), "work", 5);
}
END_TEST

START_TEST(descriptors_may_run_out_at_any_point)
{
    struct rlimit plenty;
    getrlimit(RLIMIT_NOFILE, &plenty);
    int failures = 0;
    for (int spare = 0; spare < 20; spare++) {
        rig_prepare(_i);
        rig.options.output = "out.nettrace";
        rlim_t limit = (rlim_t)lowest_free_descriptor() + (rlim_t)spare;
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, plenty.rlim_max});
        int status = rig_try_start();
        setrlimit(RLIMIT_NOFILE, &plenty);
        ck_assert(status == 0 || status == -EMFILE);
        failures += status < 0;
        rig_stop();
    }
    ck_assert(failures < 20 && (failures > 0 || _i == BP_DRIVER_THREAD)); /* which has its own */

    rig_open(BP_DRIVER_HOST);
    bp_provider *provider = rig.provider;
    rig.provider = NULL;
    tool *starved = tool_connect();
    tool_ask(starved, "");
    rig.provider = provider;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free_descriptor(), plenty.rlim_max});
    for (int turn = 0; turn < 10; turn++)
        rig_serve();
    setrlimit(RLIMIT_NOFILE, &plenty);
    ck_assert(tool_stop(tool_collect(""))->complete);
    rig_stop();
}
END_TEST

/* ---- VMs on threads of their own, in real time ---- */

typedef struct {
    pthread_t thread;
    bp_function *function;
    atomic_bool is_interrupted;
    bp_probes probes;
    uint64_t calls;
} worker;

static atomic_bool workers_must_end;

static void interrupt_worker(void *user)
{
    ((worker *)user)->is_interrupted = true;
}

static void switch_worker(void *user, const bp_probes *probes)
{
    ((worker *)user)->probes = *probes;
}

static void walk_worker(void *user, bp_stack *stack)
{
    bp_stack_push(stack, ((worker *)user)->function, 0);
}

static void live_one_vm(worker *self)
{
    bp_vm *vm = NULL;
    bp_sampler *sampler = NULL;
    bp_module *module = NULL;
    bp_vm_options hooks = {sizeof hooks, NULL, interrupt_worker, switch_worker, .user = self};
    bp_sampler_options thread = {sizeof thread, .walk_stack = walk_worker, .user = self};
    bp_module_info source = {sizeof source, .path = "worker.lua"};
    if (bp_vm_create(rig.provider, &hooks, &vm) || bp_sampler_create(vm, &thread, &sampler) ||
        bp_module_register(vm, &source, &module))
        ck_abort_msg("could not set up a VM");
    self->function = rig_function_in(module, "spin", 0);
    bp_vm_poll(vm);
    for (int round = 0; round < 50000; round++, self->calls++) {
        if (atomic_exchange(&self->is_interrupted, false))
            bp_vm_poll(vm);
        bp_count(bp_function_counters(self->function));
        if (self->probes.sample_points)
            bp_sample_point(sampler);
    }
    bp_vm_destroy(vm);
}

static void *run_worker(void *self)
{
    do
        live_one_vm(self);
    while (!workers_must_end);
    return NULL;
}

START_TEST(vms_come_and_go_on_several_threads_while_tools_do)
{
    rig_prepare(_i);
    rig.options.clock_ns = NULL;
    rig_start();
    tool *throughout = tool_collect("");
    static worker workers[3];
    for (size_t index = 0; index < BP_COUNT_OF(workers); index++)
        pthread_create(&workers[index].thread, NULL, run_worker, &workers[index]);
    for (int cycle = 0; cycle < 10 || tool_progress(throughout).samples < 20; cycle++)
        ck_assert(tool_stop(tool_collect("interval=100us"))->complete);
    workers_must_end = true;
    uint64_t calls = 0;
    for (size_t index = 0; index < BP_COUNT_OF(workers); index++) {
        pthread_join(workers[index].thread, NULL);
        calls += workers[index].calls;
    }
    const profile_function *spin = function_named(tool_stop(throughout), "spin");
    ck_assert_uint_eq(spin->calls, calls);
    ck_assert_uint_gt(spin->self.samples, 0);
    rig_stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("provider faults");
    TCase *tests = test_case(suite, "readers");
    tcase_add_loop_test(tests, a_stalled_reader_loses_samples_says_how_many_and_loses_no_count, 0,
                        2);
    tcase_add_loop_test(tests, a_reader_that_lags_past_the_retention_limit_is_cut, 0, 2);
    tcase_add_test(tests, code_that_a_session_kept_is_freed_in_slices);
    tcase_add_test(tests, a_session_for_final_counts_keeps_bounded_memory_too);
    tests = test_case(suite, "chunks");
    tcase_add_test(tests, a_million_chunks_leave_no_memory_behind);
    tcase_add_loop_test(tests, unloaded_chunks_lose_no_count, 0, 2);
    tests = test_case(suite, "sessions");
    tcase_add_loop_test(tests, many_sessions_at_once_are_each_exact, 0, 2);
    tcase_add_test(tests, a_session_ends_while_another_keeps_the_pump_behind);
    tcase_add_loop_test(tests, a_thousand_attachments_leak_nothing, 0, 2);
    tcase_add_loop_test(tests, vms_come_and_go_on_several_threads_while_tools_do, 0, 2);
    tests = test_case(suite, "resources");
    tcase_add_loop_test(tests, each_allocation_may_fail, 0, 2);
    tcase_add_loop_test(tests, descriptors_may_run_out_at_any_point, 0, 2);
    return suite;
}
