/* A real program against the oracle: luacheck linting all of Penlight. */
#include "support/lua_test.h"

START_TEST(counts_and_output_are_those_of_plain_lua)
{
    const char *arguments =
        test_format("'%s' '%s' 1000", test_source_path("bench/lua/workload.lua"),
                    test_source_path("bench/lua/programs/luacheck.lua"));
    const char *expected = run_oracle(arguments);
    assert_contains(expected, " warnings, 0 errors");
    for (int driver = 0; driver < DRIVER_COUNT; driver++) {
        use_driver(driver);
        const char *command = test_format("'%s' %s", test_program("lua-embedded"), arguments);
        ck_assert_str_eq(record("", command), expected);
        ck_assert_uint_ge(assert_counts_match_oracle(test_report(TRACE), false), 1500);
    }
}
END_TEST

START_TEST(finds_the_modules_that_the_systems_lua_finds)
{
    const char *script = "-e 'print(package.path, package.cpath, require(\"lfs\")._VERSION)'";
    ck_assert_str_eq(test_run_ok("blockpipe-lua %s", script), test_run_ok("lua5.4 %s", script));
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("lua5.4");
    test_require(test_file_exists("/usr/share/lua/5.1/luacheck/init.lua") &&
                     test_file_exists("/usr/share/lua/5.1/pl/List.lua"),
                 "luacheck or Penlight is not installed");
    Suite *suite = suite_create("lua.luacheck");
    TCase *cases = test_case(suite, "luacheck");
    tcase_add_test(cases, counts_and_output_are_those_of_plain_lua);
    tcase_add_test(cases, finds_the_modules_that_the_systems_lua_finds);
    return suite;
}
