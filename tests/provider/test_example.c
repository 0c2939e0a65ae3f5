#include "tests/provider/rig.h"

START_TEST(the_example_vm_is_counted_exactly)
{
    uint64_t halvings = 0;
    uint64_t triplings = 0;
    for (uint64_t start = 1; start <= 30000; start++)
        for (uint64_t value = start; value != 1; value = value % 2 ? 3 * value + 1 : value / 2)
            *(value % 2 ? &triplings : &halvings) += 1;

    const char *printed =
        test_run_ok("BLOCKPIPE_DRIVER=%s blockpipe collect -o t.nettrace -- %s 30000",
                    _i ? "host" : "thread", test_build_path("examples/tiny-vm"));
    ck_assert_str_eq(printed, test_format("%ju\n", (uintmax_t)(halvings + triplings)));
    const profile *result = read_trace("t.nettrace");
    const profile_function *collatz = function_named(result, "collatz");
    ck_assert(result->complete);
    ck_assert_uint_eq(collatz->calls, 30000);
    ck_assert_uint_eq(collatz->blocks.items[2].count, halvings);
    ck_assert_uint_eq(collatz->blocks.items[3].count, triplings);
    ck_assert_uint_eq(collatz->blocks.items[0].count, 30000 + halvings + triplings);
}
END_TEST

START_TEST(a_tool_attaches_to_the_running_example)
{
    test_process *vm = test_start("env BLOCKPIPE_DRIVER=%s %s 100000000000", _i ? "host" : "thread",
                                  test_build_path("examples/tiny-vm"));
    wait_until(test_run("ls dotnet-diagnostic-%d-*", vm->pid).status == 0);
    const profile *result = NULL;
    do {
        test_run_ok("blockpipe collect -p %d -o t.nettrace --duration 100ms", vm->pid);
        result = read_trace("t.nettrace");
    } while (function_named(result, "collatz")->self.samples == 0);
    ck_assert_uint_gt(function_named(result, "collatz")->calls, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("provider example");
    TCase *tests = test_case(suite, "example");
    tcase_add_loop_test(tests, the_example_vm_is_counted_exactly, 0, 2);
    tcase_add_loop_test(tests, a_tool_attaches_to_the_running_example, 0, 2);
    return suite;
}
