/* Recording with `blockpipe collect`, and reading what it wrote. */
#include <signal.h>

#include "tests/support/test.h"

test_process *start_collect(const char *arguments)
{
    test_process *collector = test_start("blockpipe collect %s", arguments);
    test_wait_for_err(collector, "Recording process");
    return collector;
}

const char *finish_collect(test_process *collector, int signal_number)
{
    if (signal_number != 0)
        kill(collector->pid, signal_number);
    test_result result = test_finish(collector);
    ck_assert_msg(result.status == 0, "status %d:\n%s", result.status, result.err);
    return result.err;
}

void detach(test_process *collector)
{
    finish_collect(collector, SIGINT);
}

cJSON *complete_report(const char *trace_path)
{
    cJSON *report = test_report(trace_path);
    ck_assert_msg(cJSON_IsTrue(json_member(report, "complete")), "%s is cut", trace_path);
    return report;
}

uint64_t calls_of(const cJSON *report, const char *function)
{
    return json_number(report_function(report, function), "calls");
}
