#include "tests/live/programs.h"

#include <inttypes.h>
#include <unistd.h>

#define WORKLOAD "dotnet-workload/Workload.dll"

const char *worker_command(void)
{
    return test_format("blockpipe-lua '%s'", test_source_path("tests/live/worker.lua"));
}

test_process *start_worker(const char *prefix, const char *arguments)
{
    test_process *worker = test_start("%s %s %s", prefix, worker_command(), arguments);
    test_wait_for_out(worker, "ready");
    return worker;
}

void make_worker_work(test_process *worker, unsigned count)
{
    test_send(worker, test_format("%u\n", count));
    test_wait_for_out(worker, test_format("did %u\n", count));
}

void require_workload(void)
{
    test_require_program("dotnet");
    test_require(test_file_exists(test_deps_path(WORKLOAD)), "the .NET workload is not built");
}

const char *workload_command(void)
{
    return test_format("dotnet '%s'", test_deps_path(WORKLOAD));
}

test_process *start_workload(const char *prefix, const char *name)
{
    test_process *process = test_start("%s %s spin %s", prefix, workload_command(), name);
    test_wait_for_out(process, "ready");
    return process;
}

uint64_t figure_in(const char *trace, const char *function, const char *key)
{
    const cJSON *found = report_find_function(test_report(trace), function);
    return found && cJSON_IsNumber(json_member(found, key)) ? json_number(found, key) : 0;
}

bool is_complete(const char *trace)
{
    return cJSON_IsTrue(json_member(test_report(trace), "complete"));
}

const char *unique_name(void)
{
    return test_format("live-test-%d-%" PRIu64, (int)getpid(), test_now_ms());
}

cJSON *listed_process(const char *text)
{
    const cJSON *listing = test_json(test_run_ok("blockpipe ps --json"));
    for (cJSON *entry = listing->child; entry; entry = entry->next)
        if (strstr(json_text(entry, "command"), text))
            return entry;
    return NULL;
}
