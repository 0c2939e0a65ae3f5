#include "tests/pgo/workloads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"

static void copy_workloads(void)
{
    const char *built = test_deps_path("pgo-workloads");
    test_run_ok("cp -r '%s/Cases' '%s/JsonApp' .", built, built);
    setenv("BLOCKPIPE_CACHE", test_format("%s/cache", (char *)test_keep(getcwd(NULL, 0))), 1);
}

TCase *workload_case(Suite *suite, const char *name)
{
    test_require(test_file_exists(test_build_path("bin/blockpipe-mono")),
                 "blockpipe-mono was not built");
    test_require(test_file_exists(test_deps_path("pgo-workloads/sources")),
                 "the PGO workloads are not built");
    test_require_program("dotnet");
    TCase *tests = test_case(suite, name);
    tcase_add_checked_fixture(tests, copy_workloads, NULL);
    return tests;
}

void compile_app(const char *source)
{
    test_write_file("app.cs", source);
    test_run_ok("mcs -debug -optimize -out:app.dll app.cs && "
                "cp Cases/Cases.runtimeconfig.json app.runtimeconfig.json");
}

cJSON *record_blocks(const char *trace, const char *runtime, const char *command)
{
    test_run_ok("blockpipe collect --counts blocks -o %s -- %s %s", trace, runtime, command);
    return test_report(trace);
}

char *block_counts(const cJSON *function)
{
    bp_buffer text = {0};
    const cJSON *block;
    cJSON_ArrayForEach (block, json_member(function, "blocks"))
        bp_buffer_printf(&text, "%s%" PRIu64 ":%" PRIu64, text.size > 0 ? " " : "",
                         json_number(block, "offset"), json_number(block, "count"));
    return test_keep(bp_buffer_take_text(&text));
}

uint64_t block_executions(const cJSON *function)
{
    uint64_t sum = 0;
    const cJSON *block;
    cJSON_ArrayForEach (block, json_member(function, "blocks"))
        sum += json_number(block, "count");
    return sum;
}

cJSON *report_find_method(const cJSON *report, const char *module, uint64_t token)
{
    cJSON *function;
    cJSON_ArrayForEach (function, json_member(report, "functions")) {
        const cJSON *own = cJSON_GetObjectItem(function, "token");
        if (cJSON_IsNumber(own) && own->valuedouble == (double)token &&
            strcmp(json_text(function, "module"), module) == 0)
            return function;
    }
    return NULL;
}

char *precompile(const char *assembly, const char *profile, const char *output, const char *options)
{
    char *framework = test_run_ok("dotnet --list-runtimes | sed -n "
                                  "'s|^Microsoft.NETCore.App \\(10[^ ]*\\) .\\(.*\\).$|\\2/\\1|p'"
                                  " | tail -n 1 | tr -d '\\n'");
    return test_run_ok("crossgen2 %s -o %s -r '%s/*.dll' -r \"$(dirname %s)/*.dll\" -O --mibc %s "
                       "--partial --map %s",
                       assembly, output, framework, assembly, profile, options);
}

char *jit_listing(const char *profile, const char *setting, const char *command)
{
    unlink("listing.txt");
    test_run_ok("env DOTNET_ReadPGOData=1 DOTNET_PGODataPath=%s DOTNET_TieredCompilation=0 "
                "DOTNET_JitStdOutFile=listing.txt '%s' dotnet %s",
                profile, setting, command);
    return test_read_file("listing.txt", NULL);
}

size_t count_occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}
