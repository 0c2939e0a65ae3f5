/* What functions, modules and stacks are called. */
#include <string.h>

#include "support/lua_test.h"

static const char *name_at_line(const cJSON *report, unsigned line)
{
    const cJSON *function;
    cJSON_ArrayForEach (function, json_member(report, "functions")) {
        if (cJSON_GetNumberValue(json_member(function, "line")) == line &&
            strcmp(json_text(function, "module"), "names.lua") == 0)
            return json_text(function, "name");
    }
    return "(missing)";
}

START_TEST(functions_have_their_authors_names_without_running)
{
    record("--counts calls", test_format("%s '%s'", lua_build(_i), lua_program("names")));
    cJSON *report = test_report(TRACE);
    char *text = test_read_file(lua_program("names"), NULL);
    unsigned line = 1;
    unsigned checked = 0;
    for (char *next; (next = strsep(&text, "\n")); line++) {
        const char *mark = strstr(next, "--> ");
        if (mark)
            ck_assert_str_eq(name_at_line(report, line), mark + strlen("--> "));
        checked += mark != NULL;
    }
    ck_assert_uint_ge(checked, 30);
}
END_TEST

START_TEST(names_outlive_the_chunk_that_gave_them)
{
    test_write_file("library.lua", "local M = {}\nfunction M.used() end\n"
                                   "function M.unused() end\nreturn M\n");
    test_run_ok("%s -e 'local M = require(\"library\") collectgarbage() collectgarbage() "
                "local _ <close> = require(\"blockpipe\").record(\"" TRACE
                "\", {counts = \"calls\"}) "
                "M.used()'",
                lua_build(_i));
    ck_assert_uint_eq(calls_of(test_report(TRACE), "M.used"), 1);
    ck_assert_uint_eq(calls_of(test_report(TRACE), "M.unused"), 0);
}
END_TEST

START_TEST(names_survive_more_constants_than_an_instruction_can_address)
{
    record("", "blockpipe-lua -e 'local lines = {\"Big = {}\"} for n = 1, 300 do "
               "lines[n + 1] = (\"function Big.f%d() end function g%d() end\"):format(n, n) end "
               "load(table.concat(lines, \"\\n\"))()'");
    cJSON *report = test_report(TRACE);
    ck_assert_uint_eq(json_number(report_function(report, "Big.f300"), "line"), 301);
    ck_assert_str_eq(json_text(report_function(report, "g300"), "module"),
                     "[string \"Big = {}...\"]");
}
END_TEST

START_TEST(a_stack_runs_through_c_functions_and_coroutines)
{
    test_write_file("app.lua", "local rep = string.rep\n"
                               "local function compare() rep('x', 1 << 23) return false end\n"
                               "local function inner() table.sort({1, 2}, compare) end\n"
                               "local function outer() coroutine.wrap(inner)() end\n"
                               "coroutine.resume(coroutine.create(outer))\n");
    record("", test_format("%s app.lua", lua_build(_i)));
    test_run_ok("sed -E 's/ \\([^;]*\\)//g; s/[^;]*!//g' >plain <<'END'\n%sEND",
                folded_stacks(TRACE));
    assert_contains(test_read_file("plain", NULL),
                    "main chunk;coroutine.resume;outer;coroutine.wrap;inner;table.sort;compare;"
                    "string.rep");
}
END_TEST

START_TEST(a_source_that_changed_since_it_was_loaded_is_pointed_out)
{
    test_write_file("app.lua", "#!/usr/bin/env lua\nlocal function f() end\nf()\n");
    record("--counts calls", test_format("%s ./app.lua", lua_build(_i)));
    test_result same = test_run("blockpipe annotate " TRACE);
    assert_contains(same.out, "local function f() end");
    assert_lacks(test_format("%s%s", same.out, same.err), "changed");
    test_write_file("app.lua", "#!/usr/bin/env lua\nlocal function g() end\ng()\n");
    test_result changed = test_run("blockpipe annotate " TRACE);
    assert_contains(test_format("%s%s", changed.out, changed.err), "changed");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lua.names");
    TCase *cases = test_case(suite, "names");
    tcase_add_loop_test(cases, functions_have_their_authors_names_without_running, 0, BUILD_COUNT);
    tcase_add_loop_test(cases, names_outlive_the_chunk_that_gave_them, 0, BUILD_COUNT);
    tcase_add_test(cases, names_survive_more_constants_than_an_instruction_can_address);
    tcase_add_loop_test(cases, a_stack_runs_through_c_functions_and_coroutines, 0, BUILD_COUNT);
    tcase_add_loop_test(cases, a_source_that_changed_since_it_was_loaded_is_pointed_out, 0,
                        BUILD_COUNT);
    return suite;
}
