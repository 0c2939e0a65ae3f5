/* `dotnet-trace ps` fails if any process of the machine ends while it looks, so it runs in a pid
 * namespace in which none does. */
#include <stdlib.h>

#include "tests/support/test.h"

#define UNSHARE "unshare --user --map-root-user --pid --kill-child --mount-proc"

START_TEST(dotnet_trace_lists_a_provider)
{
    test_write_file("list", "mkfifo ready\n"
                            "blockpipe-lua \"$1\" >ready &\n"
                            "exec 3<ready && read -r line <&3\n"
                            "echo $! >pid\n"
                            "dotnet-trace ps\n");
    const char *listing =
        test_run_ok("BLOCKPIPE_DRIVER=%s " UNSHARE " sh list %s", _i ? "host" : "thread",
                    test_source_path("tests/provider/workload.lua"));
    assert_contains(listing,
                    test_format(" %s  blockpipe-lua", strtok(test_read_file("pid", NULL), "\n")));
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    test_require_program("dotnet-trace");
    test_require(system(UNSHARE " true") == 0, "unshare cannot make namespaces here");
    Suite *suite = suite_create("provider and dotnet-trace ps");
    tcase_add_loop_test(test_case(suite, "ps"), dotnet_trace_lists_a_provider, 0, 2);
    return suite;
}
