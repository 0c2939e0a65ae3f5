/* The NuGet package in a Blazor app outside the checkout, from adding it to the compiler's output.
 * Each build takes long, so one test goes the whole way. */
#include <stdlib.h>

#include "tests/pgo/workloads.h"

#define PUBLISH "dotnet publish shop -o site --disable-build-servers -p:CompressionEnabled=false"
#define TRIMMED "shop/obj/Release/net10.0/linked"
#define ADD_ORDER "Shop.Till.AddOrder()"

enum { TEST_SECONDS = 850, CLICKS = 7 };

/* The app also gets the library that the other runtimes' tests count, to be loaded lazily. */
static void create_app(void)
{
    /* The build's tools end before measuring their own methods would pay. */
    setenv("DOTNET_TieredPGO", "0", 1);
    setenv("RunAnalyzers", "false", 1);
    test_run_ok("bash -c '. \"$0/common.sh\" && . \"$0/browser-apps.sh\" && "
                "copy_app \"$ROOT/examples/blazor\" shop' '%s'",
                test_source_path("scripts"));
    test_run_ok("dotnet add shop package Blockpipe.Browser --version " BLOCKPIPE_VERSION
                " --no-restore");
    test_write_file("shop/Directory.Build.targets",
                    "<Project><ItemGroup><Reference Include='../Cases/Cases.dll' />"
                    "<BlazorWebAssemblyLazyLoad Include='Cases.wasm' /></ItemGroup></Project>");
    test_write_file(
        "shop/Extra.cs",
        "public static class Extra { public static IServiceProvider? Services;\n"
        "  [Microsoft.JSInterop.JSInvokable] public static async Task<int> RunCases() {\n"
        "    await Services!.GetRequiredService<Microsoft.AspNetCore.Components."
        "WebAssembly.Services.LazyAssemblyLoader>().LoadAssembliesAsync([\"Cases.wasm\"]);\n"
        "    return Run(); }\n"
        "  [System.Runtime.CompilerServices.MethodImpl(8)]\n"
        "  static int Run() { Days(); Fail(); return Cases.Flow.Run() + Cases.Generics.Run(); }\n"
        "  static int Small(string text) => int.Parse(text.Trim()) + text.Length;\n"
        "  class Broken { public static int Port = Small(\"x\");\n"
        "    public static int Next(int n) => n + 1; }\n"
        "  static int Use(int n) => Broken.Next(n) > 9 ? 1 : 2;\n"
        "  static void Fail() { try { Use(1); } catch (TypeInitializationException) { }\n"
        "    try { Small(\"x\"); _ = Broken.Port; }\n"
        "    catch (FormatException error) { Console.WriteLine(error.StackTrace); } }\n"
        "  static void Days() { Func<int, DateOnly> indirect = DateOnly.FromDayNumber;\n"
        "    for (int day = -3; day < 5000; day++) try {\n"
        "      _ = DateOnly.FromDayNumber(day).DayNumber + indirect(1).DayNumber;\n"
        "    } catch (ArgumentException) { } } }\n");
    test_run_ok("sed -i 's/await builder.Build()/var host = builder.Build(); "
                "Extra.Services = host.Services; await host/' shop/Program.cs");
}

/* The server prints its address. */
static void use_page(test_process *server, const char *trace)
{
    char *address = strstr(test_wait_for_out(server, "http://"), "http://");
    char *console =
        test_run_ok("node '%s' %.*s/ %s", test_source_path("tests/dotnet/drive_shop.cjs"),
                    (int)strcspn(address, "\n"), address, trace);
    assert_contains(console, "result 2");
    assert_contains(console, "at Extra.Small(");
    assert_lacks(console, "blockpipe:");
}

/* The published page has the collector's address, so the second collector listens at the same. */
static void record_published_app(void)
{
    test_process *collector =
        test_start("blockpipe collect --listen ws://127.0.0.1:0/diagnostics -o page.nettrace");
    char *text = strstr(test_wait_for_err(collector, "\n"), "ws://");
    char *address = test_format("%.*s", (int)strcspn(text, " \n"), text);
    test_run_ok(PUBLISH " -p:Blockpipe=%s -p:BlockpipeFramework=true -p:BlockpipeSamples=true",
                address);
    test_process *server =
        test_start("node '%s' site/wwwroot", test_source_path("hosts/browser/demo/server.js"));
    use_page(server, "");
    finish_collect(collector, 0);

    collector = test_start("blockpipe collect --listen %s -o firefox.nettrace", address);
    test_wait_for_err(collector, "\n");
    test_use_browser(TEST_FIREFOX);
    use_page(server, "");
    finish_collect(collector, 0);
    ck_assert_uint_eq(calls_of(complete_report("firefox.nettrace"), "Shop.Order.Sample(int32)"),
                      CLICKS + 2000);
}

static void assert_counts_of_other_runtimes(const cJSON *page)
{
    static const char *const launchers[] = {"blockpipe-mono", "blockpipe-dotnet"};
    static const char *const cases[][2] = {{"flow", "Cases.Flow."},
                                           {"generics", "Cases.Generics."}};
    size_t compared = 0;
    for (size_t i = 0; i < BP_COUNT_OF(launchers) * BP_COUNT_OF(cases); i++) {
        const char *const *one = cases[i % BP_COUNT_OF(cases)];
        cJSON *native = record_blocks("native.nettrace", launchers[i / BP_COUNT_OF(cases)],
                                      test_format("Cases/Cases.dll %s", one[0]));
        const cJSON *function;
        cJSON_ArrayForEach (function, json_member(native, "functions")) {
            const char *name = json_text(function, "name");
            if (strncmp(name, one[1], strlen(one[1])) != 0)
                continue;
            ck_assert_str_eq(block_counts(report_function(page, name)), block_counts(function));
            compared += block_executions(function) > 0;
        }
    }
    ck_assert_uint_ge(compared, 16);
}

/* The app counts its own calls of these, of which three throw. The delegate's are the library's. */
static void assert_calls_of_the_core_library(const cJSON *report)
{
    ck_assert_uint_eq(calls_of(report, "System.DateOnly.FromDayNumber(int32)"), 3 + 2 * 5000);
    ck_assert_uint_eq(calls_of(report, "System.DateOnly..ctor(unsigned int32)"), 2 * 5000);
    ck_assert_uint_eq(calls_of(report, "System.DateOnly.get_DayNumber()"), 2 * 5000);
}

static void assert_what_the_page_did(void)
{
    cJSON *report = complete_report("page.nettrace");
    ck_assert_uint_eq(calls_of(report, ADD_ORDER), CLICKS);
    ck_assert_uint_eq(calls_of(report, "Shop.Order.Sample(int32)"), CLICKS + 2000);
    ck_assert_uint_eq(calls_of(report, "Program.<Main>$(class System.String[])"), 1);
    assert_contains(test_run_ok("blockpipe annotate page.nettrace | grep 'orders.Add(Order'"),
                    " 7 ");
    assert_counts_of_other_runtimes(report);
    assert_calls_of_the_core_library(report);
    ck_assert_uint_eq(calls_of(report, "Extra.Use(int32)"), 1);
    char *stacks = test_run_ok("blockpipe export page.nettrace --format folded");
    assert_contains(stacks, "Shop!Shop.Till.Synchronize();Shop!Shop.Order.ThroughJson(");
    ck_assert_uint_gt(json_number(report_function(report, "[host]"), "self_ns"), 0);
}

/* Gives what the compiler printed. */
static char *compile(const char *assembly, const char *profile_option)
{
    return test_run_ok(
        "MONO_PATH=" TRIMMED " mono-aot-cross --wasm-exceptions --llvm "
        "--aot=no-opt,static,direct-icalls,deterministic,mattr=simd,nodebug,llvmonly,"
        "interp,asmonly,outfile=out.s,llvm-outfile=out.bc,profile-only,%s " TRIMMED
        "/%s.dll && llvm-nm-19 out.bc >symbols.txt",
        profile_option, assembly);
}

static void assert_compiler_follows(const char *assembly, size_t least_instantiations)
{
    compile(assembly, "profile=page.aotprofile");
    char *text = test_run_ok("node '%s' page.aotprofile %s symbols.txt",
                             test_source_path("tests/dotnet/check_aot.cjs"), assembly);
    cJSON *outcome = test_json(text);
    uint64_t missing = (uint64_t)cJSON_GetArraySize(json_member(outcome, "missing"));
    ck_assert_msg(missing * 50 <= json_number(outcome, "listed"), "%.2000s", text);
    ck_assert_msg(cJSON_GetArraySize(json_member(outcome, "unlisted")) == 0, "%.2000s", text);
    ck_assert_uint_ge(json_number(outcome, "instantiations"), least_instantiations);
}

static void assert_profiles_fit_the_next_build(void)
{
    test_run_ok("blockpipe export page.nettrace -o page.aotprofile");
    assert_compiler_follows("System.Text.Json", 100);
    assert_compiler_follows("Cases", 6);
    char *symbols = test_read_file("symbols.txt", NULL);
    assert_contains(symbols, "Cases_Generics_Pick_Cases_Point");
    assert_contains(symbols, "Cases_Generics_Awkward");
    assert_lacks(symbols, "NeverCalled");

    test_result hot = test_run("blockpipe export page.nettrace --hot 90 -o hot.aotprofile");
    assert_contains(hot.err, "--hot left out ");
    compile("Cases", "profile=hot.aotprofile");
    assert_lacks(test_read_file("symbols.txt", NULL), "Awkward");

    test_run_ok("blockpipe export page.nettrace --mono -o page.mibc");
    compile("Cases", "mibc-profile=page.mibc");
    assert_contains(test_read_file("symbols.txt", NULL), "Cases_Flow_CountDown");
}

START_TEST(a_published_app_is_counted_exactly_and_then_compiled_from_its_profile)
{
    create_app();
    record_published_app();
    assert_what_the_page_did();

    /* This changes what is trimmed, and so the tokens. */
    test_run_ok("echo 'Console.WriteLine(System.Text.Json.JsonDocument.Parse(\"1\").RootElement"
                ".GetDecimal());' >>shop/Program.cs && " PUBLISH " --no-restore");
    ck_assert_str_eq(test_run("grep -rl Blockpipe site; find site -ipath '*blockpipe*'").out, "");
    assert_profiles_fit_the_next_build();
}
END_TEST

static void assert_download_has_calls(test_process *server, const char *trace)
{
    use_page(server, trace);
    cJSON *report = complete_report(trace);
    ck_assert_uint_eq(calls_of(report, ADD_ORDER), CLICKS);
    ck_assert_uint_eq(calls_of(report, "Cases.Flow.CountDown(int32)"), 2);
    ck_assert(cJSON_IsNull(json_member(report_function(report, ADD_ORDER), "blocks")));
    ck_assert(cJSON_IsNull(json_member(report_function(report, ADD_ORDER), "self_ns")));
    ck_assert(!report_find_function(report, "System.Object..ctor()"));
}

/* What `dotnet run` starts, without its evaluating the project again. */
static test_process *build_and_serve(const char *counts)
{
    test_run_ok("dotnet build shop --disable-build-servers -p:CompressionEnabled=false "
                "-p:Blockpipe=download -p:BlockpipeCounts=%s",
                counts);
    return test_start("dotnet '%s'/*.devserver/*/tools/blazor-devserver.dll --applicationpath "
                      "\"$PWD/shop/bin/Debug/net10.0/Shop.dll\" --urls http://127.0.0.1:0",
                      test_deps_path("blazor-packages"));
}

static void assert_download_tells_what_ran(test_process *server)
{
    test_use_browser(TEST_CHROMIUM);
    use_page(server, "covered.nettrace");
    cJSON *report = complete_report("covered.nettrace");
    ck_assert_str_eq(block_counts(report_function(report, "Cases.Flow.CountDown(int32)")),
                     "0:1 9:1");
    ck_assert_uint_eq(calls_of(report, ADD_ORDER), 1);
    ck_assert_uint_eq(calls_of(report, "Shop.Till.Synchronize()"), 0);
}

START_TEST(a_debug_build_records_its_own_code_to_a_download)
{
    create_app();
    test_process *server = build_and_serve("calls");
    for (int browser = 0; browser < TEST_BROWSER_COUNT; browser++) {
        test_use_browser(browser);
        assert_download_has_calls(server, test_format("saved-%d.nettrace", browser));
    }
    assert_download_tells_what_ran(build_and_serve("covered"));
    assert_contains(test_run("dotnet build shop --no-restore --disable-build-servers "
                             "-p:Blockpipe=yes")
                        .out,
                    "use true, download, or an address");
}
END_TEST

START_TEST(a_page_with_dotnets_own_diagnostics_is_not_asked_for_what_would_kill_it)
{
    test_process *collector = test_start("blockpipe collect --listen ./port -o page.nettrace");
    test_wait_for_err(collector, "Listening");
    char *command = test_run_ok("node '%s' port %s", test_source_path("tests/dotnet/runtime.cjs"),
                                _i ? "linux-x64" : "browser-wasm");
    assert_contains(command, "Microsoft-DotNETCore-SampleProfiler");
    ck_assert_int_eq(strstr(command, "Microsoft-Windows-DotNETRuntime") != NULL, _i);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dotnet in a browser");
    test_require(test_file_exists(test_build_path(
                     "browser/nuget/Blockpipe.Browser." BLOCKPIPE_VERSION ".nupkg")),
                 "the NuGet package was not built");
    test_require(test_file_exists(test_deps_path("blazor-packages")), "Blazor is not installed");
    test_require_program("mono-aot-cross");
    test_require_program("llvm-nm-19");
    test_require_browsers();
    TCase *tests = workload_case(suite, "publish");
    tcase_set_timeout(tests, TEST_SECONDS);
    tcase_add_test(tests, a_published_app_is_counted_exactly_and_then_compiled_from_its_profile);
    tests = workload_case(suite, "build");
    tcase_set_timeout(tests, TEST_SECONDS);
    tcase_add_test(tests, a_debug_build_records_its_own_code_to_a_download);
    tests = test_case(suite, "diagnostics");
    tcase_add_loop_test(
        tests, a_page_with_dotnets_own_diagnostics_is_not_asked_for_what_would_kill_it, 0, 2);
    return suite;
}
