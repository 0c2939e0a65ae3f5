#include "tests/support/test.h"

START_TEST(the_public_headers_are_strict_cplusplus_with_c_linkage)
{
    test_write_file("host.cpp", "#include <blockpipe/dotnet.h>\n"
                                "#include <blockpipe/lua.h>\n"
                                "#include <blockpipe/memory.h>\n"
                                "#include <blockpipe/observer.h>\n"
                                "bool f() { return bp_version() && bp_dotnet_extension() &&\n"
                                "                  bp_lua_provider(); }\n");
    test_run_ok("c++ -std=c++11 -pedantic-errors -Wall -Wextra -Wold-style-cast -Wconversion "
                "-Werror -I'%s' -I'%s' -c host.cpp",
                test_source_path("provider/include"), test_source_path("hosts/lua/include"));
    ck_assert_str_eq(test_run_ok("nm --undefined-only -j host.o | grep bp_"),
                     "bp_dotnet_extension\nbp_lua_provider\nbp_version\n");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("c++");
    Suite *suite = suite_create("compatibility with C++");
    tcase_add_test(test_case(suite, "headers"),
                   the_public_headers_are_strict_cplusplus_with_c_linkage);
    return suite;
}
