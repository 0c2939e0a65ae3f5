#include "lua_test.h"

#include <stdlib.h>
#include <string.h>

void use_driver(int driver)
{
    setenv("BLOCKPIPE_DRIVER", driver == 0 ? "thread" : "host", 1);
}

const char *lua_program(const char *name)
{
    return test_source_path(test_format("tests/lua/programs/%s.lua", name));
}

const char *test_program(const char *name)
{
    return test_build_path(test_format("tests/bin/%s", name));
}

void use_built_modules(void)
{
    setenv("LUA_CPATH",
           test_format("%s;%s", test_program("?.so"), test_build_path("lib/lua/5.4/?.so")), 1);
}

const char *lua_build(int build)
{
    use_built_modules();
    return build == OWN_BUILD ? "blockpipe-lua"
                              : test_format("'%s' -l blockpipe", test_program("plain-lua"));
}

char *folded_stacks(const char *trace)
{
    return test_run_ok("blockpipe export %s --format folded -o stacks && cat stacks", trace);
}

char *record(const char *options, const char *command)
{
    return test_run_ok("BLOCKPIPE_LUA_SEED=1 blockpipe collect -o " TRACE " %s -- %s", options,
                       command);
}

test_process *attach(const test_process *target, const char *trace, const char *options)
{
    return start_collect(test_format("-p %d -o %s %s", target->pid, trace, options));
}

test_process *start_console(const char *interpreter)
{
    test_process *console = test_start("%s '%s'", interpreter, lua_program("console"));
    test_wait_for_out(console, "ready\n");
    return console;
}

char *run_line(test_process *console, const char *statements)
{
    static int lines_sent;
    size_t before = strlen(test_read_file(console->out_path, NULL));
    char *mark = test_format("done %d\n", ++lines_sent);
    test_send(console, test_format("%s; print('done %d')\n", statements, lines_sent));
    char *output = test_wait_for_out(console, mark) + before;
    *strstr(output, mark) = '\0';
    return output;
}

uint64_t count_at_line(const cJSON *report, const char *name, unsigned line)
{
    const cJSON *block;
    cJSON_ArrayForEach (block, json_member(report_function(report, name), "blocks")) {
        if (cJSON_GetNumberValue(json_member(block, "line")) == line)
            return json_number(block, "count");
    }
    ck_abort_msg("no block of %s starts on line %u", name, line);
    return 0;
}

char *run_oracle(const char *arguments)
{
    return test_run_ok("BLOCKPIPE_LUA_SEED=1 '%s' %s", test_program("lua-oracle"), arguments);
}

/* Code that no block reaches never runs, and the oracle gives -1 where it cannot tell. */
static bool blocks_match(const cJSON *function, const cJSON *observed, bool has_early_exits)
{
    const cJSON *next = json_member(function, "blocks")->child;
    const cJSON *times;
    double entries = 0;
    uint64_t offset = 0;
    cJSON_ArrayForEach (times, json_member(observed, "counts")) {
        if (next && json_number(next, "offset") == offset) {
            entries = (double)json_number(next, "count");
            next = next->next;
            if (times->valuedouble != entries)
                return false;
        } else if (times->valuedouble > entries ||
                   (!has_early_exits && times->valuedouble > 0 && times->valuedouble != entries)) {
            return false;
        }
        offset++;
    }
    return !next;
}

static bool is_same_function(const cJSON *function, const cJSON *observed, bool has_early_exits)
{
    double line = cJSON_GetNumberValue(json_member(function, "line"));
    return (line > 0 ? (uint64_t)line : 0) == json_number(observed, "line") &&
           strcmp(json_text(function, "module"), json_text(observed, "module")) == 0 &&
           json_number(function, "calls") == json_number(observed, "calls") &&
           blocks_match(function, observed, has_early_exits);
}

static size_t count_blocks_that_ran(const cJSON *function)
{
    const cJSON *block;
    size_t count = 0;
    cJSON_ArrayForEach (block, json_member(function, "blocks"))
        count += json_number(block, "count") > 0;
    return count;
}

static void take_match(cJSON *oracle, const cJSON *function, bool has_early_exits)
{
    cJSON *observed;
    cJSON_ArrayForEach (observed, oracle) {
        if (is_same_function(function, observed, has_early_exits)) {
            cJSON_Delete(cJSON_DetachItemViaPointer(oracle, observed));
            return;
        }
    }
    ck_abort_msg("the oracle disagrees with %.1500s", cJSON_PrintUnformatted(function));
}

size_t assert_counts_match_oracle(const cJSON *report, bool has_early_exits)
{
    cJSON *oracle = test_json(test_read_file("oracle.json", NULL));
    const cJSON *function;
    size_t block_count = 0;
    ck_assert(cJSON_IsTrue(json_member(report, "complete")));
    cJSON_ArrayForEach (function, json_member(report, "functions")) {
        size_t ran = count_blocks_that_ran(function);
        if (ran > 0)
            take_match(oracle, function, has_early_exits);
        else
            ck_assert(!(cJSON_GetNumberValue(json_member(function, "calls")) > 0));
        block_count += ran;
    }
    if (oracle->child)
        ck_abort_msg("the report lacks %.1500s", cJSON_PrintUnformatted(oracle->child));
    return block_count;
}
