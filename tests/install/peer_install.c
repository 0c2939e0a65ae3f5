/* Blockpipe as somebody else gets it: installed, packaged or fetched, outside the checkout. */
#include <stdlib.h>

#include "tests/support/test.h"

#define FIB                                                                                        \
    "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end print(fib(20))\n"

/* Leaves nothing of the build on PATH. */
static void use_prefix(const char *prefix)
{
    const char *root = test_format("%s/%s", getenv("TMPDIR"), prefix);
    setenv("PATH", test_format("%s/bin:/usr/local/bin:/usr/bin:/bin", root), 1);
    setenv("CMAKE_PREFIX_PATH", root, 1);
    const char *library =
        test_run_ok("dirname $(find '%s' -name libblockpipe.a) | tr -d '\\n'", root);
    setenv("PKG_CONFIG_PATH", test_format("%s/pkgconfig", library), 1);
    setenv("LD_LIBRARY_PATH", library, 1);
}

static void install(void)
{
    test_run_ok("cmake --install '%s' --prefix first && mv first moved", test_build_path(""));
    use_prefix("moved");
}

static void copy_consumer(void)
{
    test_run_ok("cp -r '%s' consumer && cp '%s' consumer",
                test_source_path("tests/install/consumer"), test_source_path("examples/tiny_vm.c"));
}

static void expect_lua_profile(const char *interpreter)
{
    test_write_file("fib.lua", FIB);
    ck_assert_str_eq(
        test_run_ok("blockpipe collect --counts calls -o lua.nettrace -- %s fib.lua", interpreter),
        "6765\n");
    ck_assert_uint_eq(json_number(report_function(test_report("lua.nettrace"), "fib"), "calls"),
                      21891);
}

static void expect_tiny_profile(const char *program)
{
    test_run_ok("blockpipe collect -o tiny.nettrace -- %s 100", program);
    ck_assert_uint_eq(
        json_number(report_function(test_report("tiny.nettrace"), "collatz"), "calls"), 100);
}

START_TEST(the_debian_package_profiles_a_lua_program)
{
    test_run_ok("cpack --config '%s' -D CPACK_COMPONENTS_ALL=core -B packages",
                test_build_path("CPackConfig.cmake"));
    assert_contains(test_run_ok("dpkg-deb --field packages/blockpipe_*.deb Depends"), "libuv1");
    test_run_ok("dpkg-deb --extract packages/blockpipe_*.deb root");
    use_prefix("root/usr");
    expect_lua_profile("blockpipe-lua");
    expect_lua_profile("env LUA_CPATH=\"$LD_LIBRARY_PATH/lua/5.4/?.so\" lua5.4 -l blockpipe");
}
END_TEST

START_TEST(a_project_finds_the_cmake_package)
{
    install();
    copy_consumer();
    test_run_ok("cmake -S consumer -B out -G Ninja && cmake --build out");
    expect_tiny_profile("out/with_shared");
    expect_tiny_profile("out/with_static");
    expect_lua_profile("out/with_lua");
    assert_contains(test_run_ok("readelf -d out/with_shared"), "[libblockpipe.so.1]");
    assert_lacks(test_run_ok("readelf -d out/with_static"), "libblockpipe");
}
END_TEST

START_TEST(pkg_config_gives_all_the_flags)
{
    install();
    copy_consumer();
    test_run_ok("cc consumer/tiny_vm.c -o tiny $(pkg-config --cflags --libs blockpipe)");
    expect_tiny_profile("./tiny");
    test_run_ok("cc consumer/with_lua.c -o embedded $(pkg-config --cflags --libs blockpipe-lua)");
    expect_lua_profile("./embedded");
    test_run_ok("rm $LD_LIBRARY_PATH/*.so* && "
                "cc consumer/tiny_vm.c -o tiny $(pkg-config --static --cflags --libs blockpipe)");
    expect_tiny_profile("./tiny");
    test_run_ok("cc consumer/with_lua.c -o embedded "
                "$(pkg-config --static --cflags --libs blockpipe-lua)");
    expect_lua_profile("./embedded");
}
END_TEST

START_TEST(a_project_fetches_the_source)
{
    copy_consumer();
    test_run_ok("mkdir origin && cd '%s' && "
                "cp -r CMakeLists.txt cmake base schema transport provider $TMPDIR/origin",
                test_source_path(""));
    test_run_ok("cd origin && git init -q -b main && git add . && "
                "git -c user.name=test -c user.email=test@example.invalid commit -qm source");
    test_run_ok("cmake -S consumer -B out -G Ninja -DBLOCKPIPE_URL=file://$TMPDIR/origin && "
                "cmake --build out");
    expect_tiny_profile("out/with_shared");
    expect_tiny_profile("out/with_static");
}
END_TEST

START_TEST(the_shared_library_exports_exactly_the_public_functions)
{
    install();
    const char *declared =
        test_run_ok("cat '%s'/*.h | sed -n 's/^BP_API[^(]*[ *]\\(bp_[a-z_0-9]*\\)(.*/\\1/p' | sort",
                    test_source_path("provider/include/blockpipe"));
    assert_contains(declared, "bp_provider_create\n");
    ck_assert_str_eq(test_run_ok("nm -D --defined-only $LD_LIBRARY_PATH/libblockpipe.so | "
                                 "sed -n 's/^.* [^A] \\([^@]*\\).*/\\1/p' | sort"),
                     declared);
}
END_TEST

static const char *complete(const char *words, int current)
{
    return test_run_ok(
        "bash -c '. moved/share/bash-completion/completions/blockpipe; "
        "COMP_WORDS=(blockpipe %s); COMP_CWORD=%d; _blockpipe; echo ${COMPREPLY[*]}'",
        words, current);
}

START_TEST(the_manual_page_and_completion_work)
{
    install();
    test_result page = test_run("MANWIDTH=200 man --warnings -M moved/share/man blockpipe");
    ck_assert_str_eq(page.err, "");
    assert_contains(page.out, "--duration TIME");
    ck_assert_str_eq(complete("col", 1), "collect\n");
    ck_assert_str_eq(complete("collect --dur", 2), "--duration\n");
    ck_assert_str_eq(complete("collect --counts b", 3), "blocks\n");
    assert_contains(test_run_ok("fish --no-config -c 'source moved/share/fish/*/blockpipe.fish; "
                                "complete -C \"blockpipe report --to\"'"),
                    "--top");
}
END_TEST

Suite *test_suite(void)
{
    static const char *const programs[] = {"git",   "man", "fish", "file", "dpkg-shlibdeps",
                                           "lua5.4"};
    for (size_t index = 0; index < BP_COUNT_OF(programs); index++)
        test_require_program(programs[index]);
    Suite *suite = suite_create("install");
    TCase *tests = test_case(suite, "install");
    tcase_add_test(tests, the_debian_package_profiles_a_lua_program);
    tcase_add_test(tests, a_project_finds_the_cmake_package);
    tcase_add_test(tests, pkg_config_gives_all_the_flags);
    tcase_add_test(tests, a_project_fetches_the_source);
    tcase_add_test(tests, the_shared_library_exports_exactly_the_public_functions);
    tcase_add_test(tests, the_manual_page_and_completion_work);
    return suite;
}
