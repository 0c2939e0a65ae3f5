/* Microsoft's released tools against blockpipe-lua. */
#include <signal.h>

#include "tests/provider/tool.h"

static const char *workload(void)
{
    return test_source_path("tests/provider/workload.lua");
}

static test_process *start_lua(const char *driver, const char *argument)
{
    test_process *lua =
        test_start("env BLOCKPIPE_DRIVER=%s blockpipe-lua %s %s", driver, workload(), argument);
    test_wait_for_out(lua, "ready");
    return lua;
}

START_TEST(dotnet_trace_attaches_converts_and_reports)
{
    test_process *lua = start_lua(_i ? "host" : "thread", "");
    test_run_ok("dotnet-trace collect -p %d --duration 00:00:01 -o t.nettrace </dev/null",
                lua->pid);
    kill(lua->pid, SIGKILL);

    const char *top = test_run_ok("dotnet-trace report t.nettrace topN -n 1");
    assert_contains(top, "workload.fib(line 3)");
    test_run_ok("dotnet-trace convert t.nettrace --format speedscope -o t");
    const char *speedscope = test_read_file("t.speedscope.json", NULL);
    assert_contains(speedscope, "workload.lua!workload.crunch(line 10)");
    assert_lacks(speedscope, "?!?");
    const profile *result = read_trace("t.nettrace");
    ck_assert(result->complete);
    ck_assert_uint_gt(function_named(result, "fib")->self.ns, result->time.ns / 10 * 8);
}
END_TEST

START_TEST(dotnet_trace_launches_and_carries_our_records)
{
    test_run_ok("dotnet-trace collect -o t.nettrace --providers " SAMPLE_PROVIDER
                ",Blockpipe:0:4:counts=blocks -- blockpipe-lua %s 100 </dev/null",
                workload());
    const profile *result = read_trace("t.nettrace");
    ck_assert(result->complete);
    ck_assert_uint_eq(function_named(result, "crunch")->calls, 100);
    ck_assert_uint_eq(function_named(result, "fib")->calls, 100 * 57313);
    test_run_ok("dotnet-trace convert t.nettrace --format chromium -o t");
    assert_contains(test_read_file("t.chromium.json", NULL), "workload.fib(line 3)");
}
END_TEST

static void walk_sleeper(void *function, bp_stack *stack)
{
    bp_stack_push(stack, function, 0);
}

static void sleep_on_thread_seven(bp_function *function, uint64_t duration_ns)
{
    bp_sampler *sleeper = NULL;
    bp_sampler_options thread = {sizeof thread, "sleeper", 7, walk_sleeper, .user = function};
    ck_assert_int_eq(bp_sampler_create(rig.vm, &thread, &sleeper), 0);
    rig_run(duration_ns);
    bp_sampler_native_returned(sleeper);
    bp_sampler_destroy(sleeper);
}

/* The time from each opening of the frame to its closing, in all threads. */
static double milliseconds_in(const cJSON *speedscope, const char *name)
{
    const cJSON *frames = json_member(json_member(speedscope, "shared"), "frames");
    const cJSON *thread = NULL;
    const cJSON *event = NULL;
    double total = 0;
    cJSON_ArrayForEach (thread, json_member(speedscope, "profiles")) {
        cJSON_ArrayForEach (event, json_member(thread, "events")) {
            const cJSON *frame = cJSON_GetArrayItem(frames, (int)json_number(event, "frame"));
            double at = json_member(event, "at")->valuedouble;
            if (strstr(json_text(frame, "name"), name))
                total += strcmp(json_text(event, "type"), "C") == 0 ? at : -at;
        }
    }
    return total;
}

/* Each sleep is written after the samples of the main thread that came later, and flagged as sorted
 * all the same. The second sleeper has the thread id of the first. */
START_TEST(dotnet_trace_weighs_threads_whose_samples_come_late)
{
    rig_open(BP_DRIVER_HOST);
    tool *client = tool_collect(NULL);
    rig_push(rig_function("busy", 1), 0);
    sleep_on_thread_seven(rig_function("first_sleep", 0), 300 * MS);
    rig_run(100 * MS);
    sleep_on_thread_seven(rig_function("second_sleep", 0), 200 * MS);
    tool_request_stop(client);
    rig_serve_until(tool_receive(client));
    test_write_bytes("t.nettrace", client->received.bytes, client->received.size);
    rig_stop();

    assert_lacks(test_run_ok("dotnet-trace convert t.nettrace --format speedscope -o t"), "WARN");
    const cJSON *speedscope = test_json(test_read_file("t.speedscope.json", NULL));
    ck_assert_double_eq_tol(milliseconds_in(speedscope, ".busy("), 600, 3);
    ck_assert_double_eq_tol(milliseconds_in(speedscope, ".first_sleep("), 300, 3);
    ck_assert_double_eq_tol(milliseconds_in(speedscope, ".second_sleep("), 200, 3);
    ck_assert_uint_eq(read_trace("t.nettrace")->lost_events, 0);
}
END_TEST

START_TEST(dotnet_stack_shows_a_busy_and_a_blocked_vm)
{
    test_process *lua = start_lua("thread", "");
    const char *report = NULL;
    /* It looks for 10 ms, and on a loaded machine the VM may not get to run in them. */
    wait_until(strstr(report = test_run_ok("dotnet-stack report -p %d", lua->pid), "crunch"));
    assert_contains(report, "workload.lua!workload.fib(line 3)");
    kill(lua->pid, SIGKILL);
    lua = start_lua("thread", "idle");
    assert_contains(test_run_ok("dotnet-stack report -p %d", lua->pid), "io.read");
}
END_TEST

static double largest_value(const cJSON *counters, const char *name)
{
    double largest = -1;
    const cJSON *event = NULL;
    cJSON_ArrayForEach (event, json_member(counters, "Events"))
        if (strstr(json_text(event, "name"), name) &&
            json_member(event, "value")->valuedouble > largest)
            largest = json_member(event, "value")->valuedouble;
    return largest;
}

START_TEST(dotnet_counters_shows_gauges_with_its_default_options)
{
    test_process *lua = start_lua("thread", "");
    const cJSON *counters = NULL;
    wait_until((test_run_ok("dotnet-counters collect -p %d --format json -o c.json "
                            "--duration 00:00:03 </dev/null",
                            lua->pid),
                largest_value(counters = test_json(test_read_file("c.json", NULL)),
                              "blockpipe.calls ({call} / 1 sec)") > 0));
    ck_assert_double_gt(largest_value(counters, "blockpipe.heap.size (By)"), 10000);
    ck_assert_double_gt(largest_value(counters, "blockpipe.blocks"),
                        largest_value(counters, "blockpipe.calls"));
    ck_assert_double_eq(largest_value(counters, "blockpipe.samples.lost"), 0);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    test_require_program("dotnet-trace");
    test_require_program("dotnet-stack");
    test_require_program("dotnet-counters");
    Suite *suite = suite_create("provider and .NET's tools");
    tcase_add_loop_test(test_case(suite, "attach"), dotnet_trace_attaches_converts_and_reports, 0,
                        2);
    tcase_add_test(test_case(suite, "launch"), dotnet_trace_launches_and_carries_our_records);
    tcase_add_test(test_case(suite, "order"), dotnet_trace_weighs_threads_whose_samples_come_late);
    tcase_add_test(test_case(suite, "stack"), dotnet_stack_shows_a_busy_and_a_blocked_vm);
    tcase_add_test(test_case(suite, "counters"),
                   dotnet_counters_shows_gauges_with_its_default_options);
    return suite;
}
