/* Builds for aarch64, musl and WASI, without optimising so that it is quick, and runs each. */
#include <signal.h>
#include <stdlib.h>

#include "tests/support/test.h"

enum { FIB_22_CALLS = 57313, BUILD_SECONDS = 850 };

typedef struct {
    const char *name;
    const char *compiler;
    const char *emulator;
} linux_port;

static const linux_port ports[] = {
    {"aarch64", "aarch64-linux-gnu-gcc", "qemu-aarch64 -L /usr/aarch64-linux-gnu"},
    {"musl", "musl-gcc", ""},
};

/* Gives the folder. test_run() would not wait long enough. */
static const char *build(const char *port)
{
    const char *folder = test_build_path(test_format("smoke/%s", port));
    const char *command = test_format("bash '%s' %s '%s' -DCMAKE_BUILD_TYPE=None >build.log 2>&1",
                                      test_source_path("scripts/build-port.sh"), port, folder);
    if (system(command) != 0) /* NOLINT(cert-env33-c) */
        ck_abort_msg("%s", test_run_ok("grep -A8 -m3 'FAILED\\|Error' build.log | cut -c-300"));
    test_run_ok("cp '%s' .", test_source_path("tests/ports/workload.lua"));
    return folder;
}

static void assert_exact_counts(const cJSON *report)
{
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
    ck_assert_uint_eq(calls_of(report, "fib"), FIB_22_CALLS);
    ck_assert_uint_eq(calls_of(report, "fail"), 3);
}

static void assert_equal_blocks(const cJSON *report)
{
    test_run_ok("BLOCKPIPE_OUTPUT=native.nettrace blockpipe-lua workload.lua");
    const cJSON *native = test_report("native.nettrace");
    static const char *const functions[] = {"fib", "fail", "count_up"};
    for (size_t index = 0; index < BP_COUNT_OF(functions); index++) {
        const cJSON *blocks = json_member(report_function(report, functions[index]), "blocks");
        ck_assert_int_gt(cJSON_GetArraySize(blocks), 0);
        ck_assert(cJSON_Compare(
            blocks, json_member(report_function(native, functions[index]), "blocks"), true));
    }
}

static void check_attaching(const linux_port *port, const char *folder)
{
    test_process *lua =
        test_start("%s %s/bin/blockpipe-lua workload.lua on", port->emulator, folder);
    test_wait_for_out(lua, "17711");
    const cJSON *fib = NULL;
    wait_until((test_run_ok("%s %s/bin/blockpipe collect -p %d -d 0.2 -o attached.nettrace",
                            port->emulator, folder, lua->pid),
                (fib = report_find_function(complete_report("attached.nettrace"), "fib")) &&
                    json_number(fib, "calls") > 0 && json_number(fib, "self_ns") > 0));
    kill(lua->pid, SIGKILL);
}

static void check_stock_module(const linux_port *port, const char *folder)
{
    test_run_ok(
        "cd '%s' && %s -DLUA_USE_LINUX -I'%s/generated/lua' $(ls l*.c | grep -v 'luac\\|ltests') "
        "-Wl,-E -lm -o \"$OLDPWD/lua\"",
        test_deps_path("lua/src"), port->compiler, folder);
    test_run_ok(
        "LUA_CPATH='%s/lib/lua/?.so' BLOCKPIPE_COUNTS=calls BLOCKPIPE_OUTPUT=stock.nettrace "
        "%s ./lua -l blockpipe workload.lua",
        folder, port->emulator);
    assert_exact_counts(test_report("stock.nettrace"));
}

START_TEST(a_linux_port_records_attaches_and_reports)
{
    const linux_port *port = &ports[_i];
    const char *folder = build(port->name);
    assert_contains(test_run_ok("%s %s/bin/blockpipe collect -o launched.nettrace -- %s "
                                "%s/bin/blockpipe-lua workload.lua",
                                port->emulator, folder, port->emulator, folder),
                    "17711\t6");
    const char *report =
        test_run_ok("%s %s/bin/blockpipe report --json launched.nettrace", port->emulator, folder);
    ck_assert_str_eq(report, test_run_ok("blockpipe report --json launched.nettrace"));
    assert_exact_counts(test_json(report));
    assert_equal_blocks(test_json(report));
    check_attaching(port, folder);
    check_stock_module(port, folder);
    const char *headers = test_run_ok("readelf --program-headers %s/bin/blockpipe", folder);
    assert_lacks(headers, "INTERP");
    assert_lacks(headers, "DYNAMIC");
}
END_TEST

START_TEST(wasi_programs_record_to_files)
{
    const char *folder = build("wasi");
    const char *run =
        test_format("node --no-warnings '%s'", test_source_path("hosts/wasi/run.mjs"));
    assert_contains(
        test_run_ok("BLOCKPIPE_OUTPUT=lua.nettrace %s %s/bin/blockpipe-lua.wasm workload.lua", run,
                    folder),
        "17711\t6");
    const cJSON *report = test_report("lua.nettrace");
    assert_exact_counts(report);
    assert_equal_blocks(report);
    ck_assert_uint_gt(json_number(report_function(report, "fib"), "self_ns"), 0);
    assert_contains(test_run_ok("blockpipe annotate lua.nettrace fib"), "return fib(n - 1)");

    test_result exited = test_run("BLOCKPIPE_OUTPUT=exit.nettrace %s %s/bin/blockpipe-lua.wasm -e "
                                  "'local function last() os.exit(3) end last()'",
                                  run, folder);
    ck_assert_int_eq(exited.status, 3);
    ck_assert_uint_eq(calls_of(complete_report("exit.nettrace"), "last"), 1);

    test_result tiny =
        test_run("BLOCKPIPE_OUTPUT=tiny.nettrace DOTNET_DiagnosticPorts=tool.sock %s "
                 "%s/examples/tiny-vm.wasm 1000",
                 run, folder);
    ck_assert_int_eq(tiny.status, 0);
    ck_assert_int_gt(cJSON_GetArraySize(json_member(complete_report("tiny.nettrace"), "functions")),
                     0);
}
END_TEST

static TCase *building_case(Suite *suite, const char *name)
{
    TCase *tests = test_case(suite, name);
    tcase_set_timeout(tests, BUILD_SECONDS);
    return tests;
}

Suite *test_suite(void)
{
    test_require(test_file_exists(test_deps_path("port-aarch64")) &&
                     test_file_exists(test_deps_path("port-musl")) &&
                     test_file_exists(test_deps_path("port-wasi")),
                 "the compilers for other machines are missing");
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("ports");
    tcase_add_loop_test(building_case(suite, "aarch64"), a_linux_port_records_attaches_and_reports,
                        0, 1);
    tcase_add_loop_test(building_case(suite, "musl"), a_linux_port_records_attaches_and_reports, 1,
                        2);
    tcase_add_test(building_case(suite, "wasi"), wasi_programs_record_to_files);
    return suite;
}
