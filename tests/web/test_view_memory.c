/* A live view takes at most twice the memory of `report`, and 16 bytes for each sample. It does
 * not grow with code that is gone. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "schema/event_writer.h"
#include "tests/web/client.h"

#define CHOSEN_VIEW "GET /api/view?recording=1&name=App.M7()&path=App.dll"

enum { METHODS = 40, DEPTH = 25, FIRST_ADDRESS = 0x1000, SAMPLES = 60000, STEPS = 3 };

#ifdef TEST_SANITIZED /* sanitizers take memory of their own */
static const bool is_limited = false;
#else
static const bool is_limited = true;
#endif

static const unsigned different_stacks[] = {SAMPLES / 20, SAMPLES};

static void make_trace(bp_writer *writer, unsigned stacks)
{
    bp_writer_init(writer, NULL, &(bp_writer_header){.ticks_per_second = 1000});
    bp_write_module(writer, 1, BP_WRITER_AT_LOAD, &(bp_writer_module){.id = 1, .path = "App.dll"});
    for (unsigned index = 0; index < METHODS; index++)
        bp_write_method(writer, 1, BP_WRITER_AT_LOAD,
                        &(bp_writer_method){index + 1, 1, FIRST_ADDRESS + index, 1, 0, "App",
                                            test_format("M%u", index), "()"});
    uint64_t state = 1;
    for (uint64_t ticks = 2; ticks < 2 + SAMPLES; ticks++) {
        uint64_t addresses[DEPTH];
        if (ticks % stacks == 0)
            state = 1;
        for (int level = 0; level < DEPTH; level++) {
            state = state * 48271 % 2147483647;
            addresses[level] = FIRST_ADDRESS + state % METHODS;
        }
        uint32_t stack = bp_writer_stack(writer, addresses, DEPTH);
        bp_write_sample(writer, &(bp_writer_sample){.thread = 1, .ticks = ticks, .stack = stack});
        if (ticks % 1000 == 0)
            bp_writer_flush(writer);
    }
    ck_assert_int_eq(bp_writer_finish(writer), 0);
}

static uint64_t status_bytes(pid_t pid, const char *key)
{
    const char *line = test_run_ok("grep %s /proc/%d/status", key, pid);
    return 1024 * strtoull(strchr(line, ':') + 1, NULL, 10);
}

START_TEST(a_growing_file_stays_within_the_allowance)
{
    bp_writer writer;
    make_trace(&writer, different_stacks[_i]);
    test_write_bytes("whole", writer.output.bytes, writer.output.size);
    test_write_bytes("growing", writer.output.bytes, writer.output.size / 100);
    size_t size = writer.output.size;
    bp_writer_fini(&writer); /* a child's peak begins at its parent's size */
    test_run_ok("blockpipe report whole");
    struct rusage report;
    getrusage(RUSAGE_CHILDREN, &report);
    uint64_t allowance = (uint64_t)report.ru_maxrss * 1024 * 2 + (uint64_t)SAMPLES * 16;

    served server = serve_start("growing");
    pid_t pid = server.process->pid;
    serve_json(&server, "GET /api/view?recording=1"); /* starts its threads, with their stacks */
    rlim_t most = status_bytes(pid, "VmData") + 2 * allowance; /* arrays reserve up to twice */
    if (is_limited)
        ck_assert_int_eq(prlimit(pid, RLIMIT_DATA, &(struct rlimit){most, most}, NULL), 0);
    const cJSON *view = NULL;
    for (size_t step = 1; step <= STEPS; step++) {
        test_run_ok("tail -c +$(($(wc -c <growing) + 1)) whole | head -c %zu >>growing",
                    size / STEPS + 1);
        view = serve_json(&server, CHOSEN_VIEW);
    }
    served fresh = serve_start("whole");
    const cJSON *detail = json_member(serve_json(&fresh, CHOSEN_VIEW), "detail");
    for (int side = 0; side < 2; side++) {
        const char *key = side ? "callers" : "callees";
        const cJSON *first = json_member(json_member(view, "detail"), key)->child;
        ck_assert(first && cJSON_Compare(first, json_member(detail, key)->child, true));
    }
    serve_stop(&fresh);
    ck_assert_uint_eq(json_number(view, "samples"), SAMPLES);
    if (is_limited)
        ck_assert_uint_le(status_bytes(pid, "VmHWM"), allowance);
    serve_stop(&server);
}
END_TEST

enum { CHUNKS = 60000, CHUNK_ROOM_BYTES = 24 << 20 }; /* to keep them all takes 120 MB */

/* Each is described, called once, and gone. */
static void save_chunks(const char *path)
{
    bp_writer writer;
    bp_writer_init(&writer, NULL, &(bp_writer_header){.ticks_per_second = 1000});
    for (uint64_t id = 1; id <= CHUNKS; id++) {
        char name[24];
        snprintf(name, sizeof name, "=%u", (unsigned)id);
        Bp__Session session = BP__SESSION__INIT;
        Bp__Module module = BP__MODULE__INIT;
        Bp__Function function = BP__FUNCTION__INIT;
        Bp__Snapshot snapshot = BP__SNAPSHOT__INIT;
        Bp__Record record = BP__RECORD__INIT;
        session.counts = function.counts = BP__COUNTS__COUNTS_CALLS;
        module.id = function.id = function.module = id;
        module.path = module.name = function.name = name;
        function.address = 16 * id;
        snapshot.changes = (ProtobufCBinaryData){2, (uint8_t[]){0, 1}};
        record.session = id == 1 ? &session : NULL;
        record.n_modules = record.n_functions = record.n_gone_modules = record.n_gone_functions = 1;
        record.modules = (Bp__Module *[]){&module};
        record.functions = (Bp__Function *[]){&function};
        record.snapshot = &snapshot;
        record.gone_modules = record.gone_functions = &function.id;
        bp_write_module(&writer, id, BP_WRITER_AT_LOAD,
                        &(bp_writer_module){.id = id, .path = name});
        bp_write_record(&writer, id, &record);
    }
    ck_assert_int_eq(bp_writer_finish(&writer), 0);
    test_write_bytes(path, writer.output.bytes, writer.output.size);
    bp_writer_fini(&writer);
}

START_TEST(code_that_is_gone_is_forgotten)
{
    save_chunks("whole");
    test_run_ok("head -c 2000 whole >growing");
    served server = serve_start("growing");
    pid_t pid = server.process->pid;
    serve_json(&server, "GET /api/view?recording=1");
    rlim_t most = status_bytes(pid, "VmData") + CHUNK_ROOM_BYTES;
    if (is_limited)
        ck_assert_int_eq(prlimit(pid, RLIMIT_DATA, &(struct rlimit){most, RLIM_INFINITY}, NULL), 0);
    test_run_ok("tail -c +2001 whole >>growing");
    const cJSON *view = serve_json(&server, "GET /api/view?recording=1");
    ck_assert_uint_eq(json_number(view, "calls"), CHUNKS);
    assert_contains(json_member(view, "notices")->child->valuestring, "added up as [unloaded]");
    view = serve_json(&server, "GET /api/view?recording=1&until_ns=20000000000");
    ck_assert_uint_eq(json_number(view, "calls"), 20000);

    ck_assert_int_eq(
        prlimit(pid, RLIMIT_DATA, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}, NULL), 0);
    view = serve_json(&server, "GET /api/view?recording=1&base=1&until_ns=9000000000");
    ck_assert_uint_eq(json_number(view, "function_count"), CHUNKS);
    client_response file =
        serve_ask(&server, "GET /api/download?recording=1&format=pprof-executions");
    test_write_bytes("download", file.body, file.size);
    test_run_ok("gzip -dc <download | grep -aq =30000");
    serve_stop(&server);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("view_memory");
    tcase_add_loop_test(test_case(suite, "serve"), a_growing_file_stays_within_the_allowance, 0, 2);
    tcase_add_test(test_case(suite, "gone"), code_that_is_gone_is_forgotten);
    return suite;
}
