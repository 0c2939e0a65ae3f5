/* blockpipe-dotnet, and what the rewriter's probes give on both native runtimes. */
#include <signal.h>

#include "tests/pgo/workloads.h"

#define CASES "Cases/Cases.dll"
#define SPIN "Cases.Program.Spin()"
#define TICK "Cases.Program.Tick(int32)"

static const char *const launchers[] = {"blockpipe-mono", "blockpipe-dotnet"};

static char *lcov_of(const char *trace)
{
    return test_run_ok("blockpipe export %s --format lcov", trace);
}

/* The table of names is left out, since its hashes are random. */
START_TEST(a_real_library_counts_as_the_jit_itself_counts_it)
{
    cJSON *ours = record_blocks("ours.nettrace", "blockpipe-dotnet", "JsonApp/JsonApp.dll 2");
    cJSON *theirs = record_blocks("jit.nettrace", "dotnet", "JsonApp/JsonApp.dll 2");
    size_t compared = 0;
    const cJSON *expected;
    cJSON_ArrayForEach (expected, json_member(theirs, "functions")) {
        if (strcmp(json_text(expected, "module"), "Newtonsoft.Json") != 0 ||
            strstr(json_text(expected, "name"), "NameTable") ||
            cJSON_IsNull(json_member(expected, "blocks")))
            continue;
        const cJSON *own =
            report_find_method(ours, "Newtonsoft.Json", json_number(expected, "token"));
        ck_assert_msg(own && strcmp(block_counts(own), block_counts(expected)) == 0,
                      "%s: %s, not %s", json_text(expected, "name"), own ? block_counts(own) : "",
                      block_counts(expected));
        compared++;
    }
    ck_assert_uint_gt(compared, 600);
}
END_TEST

START_TEST(racing_threads_are_exact_in_optimised_and_inlined_code)
{
    cJSON *report = record_blocks("run.nettrace",
                                  "env DOTNET_JitDisasmSummary=1 DOTNET_JitStdOutFile=jit.txt "
                                  "blockpipe-dotnet",
                                  CASES " threads 4 20000000");
    ck_assert_uint_eq(calls_of(report, TICK), 80000000);
    ck_assert(cJSON_IsFalse(json_member(report_function(report, TICK), "approximate")));
    assert_contains(test_run_ok("grep '<Threads>' jit.txt"), "Tier1");
}
END_TEST

/* Stacks this small would lie side by side, and each round's threads get those of the last. */
START_TEST(threads_with_small_stacks_that_come_and_go_are_exact)
{
    compile_app(
        "using System.Linq; using System.Threading;\n"
        "class App { static void Tick() { }\n"
        "  static void Run() { for (int i = 0; i < 2000000; i++) Tick(); }\n"
        "  static void Main() { for (int round = 0; round < 3; round++) {\n"
        "    var all = Enumerable.Range(0, 8).Select(_ => new Thread(Run, 200000)).ToList();\n"
        "    all.ForEach(each => each.Start()); Run(); all.ForEach(each => each.Join()); } } }");
    cJSON *report = record_blocks("run.nettrace", "blockpipe-dotnet", "app.dll");
    ck_assert_uint_eq(calls_of(report, "App.Tick()"), 3ULL * 9 * 2000000);
    ck_assert(cJSON_IsFalse(json_member(report_function(report, "App.Tick()"), "approximate")));
}
END_TEST

static const char foreign_threads_source[] =
    "using System; using System.Runtime.InteropServices;\n"
    "class App { delegate int Start(IntPtr argument); static Start run = Run;\n"
    "  [DllImport(\"libc\")] static extern int thrd_create(out IntPtr id, Start run, IntPtr p);\n"
    "  [DllImport(\"libc\")] static extern int thrd_join(IntPtr id, IntPtr result);\n"
    "  static void Tick() { }\n"
    "  static int Run(IntPtr p) { for (int i = 0; i < 1000000; i++) Tick(); return 0; }\n"
    "  static void Main(string[] words) { var ids = new IntPtr[int.Parse(words[0])];\n"
    "    var own = new System.Threading.Thread(() => Run(IntPtr.Zero)); own.Start(); own.Join();\n"
    "    for (int i = 0; i < ids.Length; i++) thrd_create(out ids[i], run, IntPtr.Zero);\n"
    "    Run(IntPtr.Zero); foreach (IntPtr id in ids) thrd_join(id, IntPtr.Zero); } }\n";

/* The C library makes these threads without calling pthread_create() by its name. One alone
 * loses nothing, not even to the main thread or on the stack of one that has ended. */
START_TEST(counts_on_a_foreign_stack_are_marked)
{
    compile_app(foreign_threads_source);
    cJSON *report =
        record_blocks("run.nettrace", "blockpipe-dotnet", test_format("app.dll %d", _i));
    ck_assert_uint_eq(calls_of(report, "App.Tick()"), (2ULL + _i) * 1000000);
    ck_assert_int_eq(
        cJSON_IsTrue(json_member(report_function(report, "App.Tick()"), "approximate")), _i > 0);
}
END_TEST

/* Each access after the first is known to succeed, unless the variable has changed. */
START_TEST(a_block_that_throws_on_null_is_counted)
{
    compile_app(
        "class App { int size; App next;\n"
        "  static int Moved(App a, int n) { int s = a.size; a = a.next;\n"
        "    if (n > 0) s += a.size; return s; }\n"
        "  static int Walk(App a, int n) { int s = a.size;\n"
        "    while (n-- > 0) { if (n < 9) s += a.size; if (n == 1) a = null; } return s; }\n"
        "  static int Tested(App a, int n) { if (a == null) { if (n > 0) n += a.size; } return n; "
        "}\n"
        "  static void Clear(ref App a) { a = null; }\n"
        "  static int Lent(App a, int n) { int s = a.size; Clear(ref a);\n"
        "    if (n > 0) s += a.size; return s; }\n"
        "  static int Final(App a, int n) { try { n += a.size; } finally { a = null; }\n"
        "    if (n > 0) n += a.size; return n; }\n"
        "  static void Try(System.Func<App, int, int> f, App a) { try { f(a, 3); } catch { } }\n"
        "  static void Main() { Try(Moved, new App()); Try(Walk, new App()); Try(Tested, null);\n"
        "    Try(Lent, new App()); Try(Final, new App()); } }");
    cJSON *ours = record_blocks("ours.nettrace", "blockpipe-dotnet", "app.dll");
    cJSON *jits = record_blocks("jits.nettrace", "dotnet", "app.dll");
    static const char *const methods[] = {"Moved", "Walk", "Tested", "Lent", "Final"};
    for (size_t i = 0; i < BP_COUNT_OF(methods); i++) {
        char *name = test_format("App.%s(class App,int32)", methods[i]);
        ck_assert_str_eq(block_counts(report_function(ours, name)),
                         block_counts(report_function(jits, name)));
    }
}
END_TEST

START_TEST(shared_counters_are_right_on_one_thread_and_marked)
{
    cJSON *report = record_blocks("run.nettrace", "blockpipe-dotnet --shared", CASES " flow");
    const cJSON *count_down = report_function(report, "Cases.Flow.CountDown(int32)");
    ck_assert_str_eq(block_counts(count_down), "0:15 9:2");
    ck_assert(cJSON_IsTrue(json_member(count_down, "approximate")));
}
END_TEST

static const char accessors_source[] =
    "class Box<T> { public T Item { get; set; } }\n"
    "struct Point { public int X { get; set; } }\n"
    "class Node { public Node Next { get; set; } public virtual int Size { get; set; } }\n"
    "class Leaf : Node { public override int Size { get { return base.Size + 1; } } }\n"
    "class App { static void Main() {\n"
    "  Node node = new Node { Next = new Leaf() }; var point = new Point(); var box = new "
    "Box<long>();\n"
    "  for (int i = 0; i < 10; i++) try {\n"
    "    point.X += (i < 3 ? node.Next.Next.Next : node.Next).Size;\n"
    "    box.Item += point.X;\n"
    "  } catch (System.NullReferenceException) { }\n"
    "  typeof(Node).GetProperty(\"Next\").GetValue(node);\n"
    "  System.Console.Write(box.Item); } }\n";

/* Three turns read Next twice, and then throw as they would call it again. */
START_TEST(accessors_are_counted_where_they_are_called_unless_the_call_throws)
{
    compile_app(accessors_source);
    ck_assert_str_eq(test_run_ok("blockpipe collect --counts blocks -o run.nettrace -- %s app.dll",
                                 launchers[_i]),
                     "28");
    cJSON *report = test_report("run.nettrace");
    ck_assert_uint_eq(calls_of(report, "Node.get_Next()"), 3 * 2 + 7 + 1);
    ck_assert_uint_eq(calls_of(report, "Node.get_Size()"), 7);
    ck_assert_uint_eq(calls_of(report, "Leaf.get_Size()"), 7);
    ck_assert_uint_eq(calls_of(report, "Point.get_X()"), 10 + 7);
    ck_assert_uint_eq(calls_of(report, "Point.set_X(int32)"), 7);
    ck_assert_uint_eq(calls_of(report, "Box`1.get_Item()"), 7 + 1);
}
END_TEST

static bool has_both(const test_process *server)
{
    test_run_ok("blockpipe collect -p %d --duration 300ms -o run.nettrace", server->pid);
    const cJSON *spin = report_function(complete_report("run.nettrace"), SPIN);
    return json_number(spin, "calls") > 1 && json_number(spin, "self_samples") > 0;
}

static bool second_file_has_both(const test_process *server)
{
    test_run_ok(
        "rm -f part.* && blockpipe collect -p %d --duration 2500ms --rotate 1s -o part.nettrace",
        server->pid);
    if (!test_file_exists("part.0002.nettrace"))
        return false;
    const cJSON *work =
        report_find_function(test_report("part.0002.nettrace"), "Cases.Program.Work()");
    return work && cJSON_GetNumberValue(json_member(work, "calls")) > 0 &&
           json_number(work, "total_samples") > 0;
}

/* `top` reads such files too. */
START_TEST(a_rotated_file_has_samples_and_counts_on_the_same_function)
{
    test_process *server = test_start("blockpipe-dotnet " CASES " serve");
    test_wait_for_out(server, "ready");
    wait_until(second_file_has_both(server));
}
END_TEST

START_TEST(attaching_gives_the_runtimes_samples_and_our_counts_beside_dotnet_trace)
{
    test_process *server = test_start("blockpipe-dotnet " CASES " serve");
    test_wait_for_out(server, "ready");
    wait_until(has_both(server));
    cJSON *report = test_report("run.nettrace");
    ck_assert_uint_eq(calls_of(report, "Cases.Program.Main(class System.String[])"), 0);
    ck_assert_uint_gt(json_number(report_function(report, "System.Threading.Thread.Sleep(int32)"),
                                  "total_samples"),
                      0);
    assert_contains(test_run_ok("dotnet-trace report run.nettrace topN -n 1000"), "Program.Spin()");
    test_run_ok("dotnet-trace collect -p %d --duration 00:00:01 -o stock.nettrace", server->pid);
    ck_assert(report_find_function(complete_report("stock.nettrace"), "Cases.Program.Work()"));
    ck_assert_uint_eq(
        count_occurrences(test_run_ok("blockpipe ps --json"), test_format("-%d-", server->pid)), 1);
    test_close_input(server);
    ck_assert_int_eq(test_finish(server).status, 0);
    ck_assert_str_eq(test_run("ls | grep socket").out, "");
}
END_TEST

static bool finds_cold_blocks(const test_process *server)
{
    return test_run("blockpipe validate base.nettrace -p %d --duration 300ms --csv cold.csv",
                    server->pid)
               .status == 3;
}

START_TEST(validate_finds_cold_blocks_in_a_running_server)
{
    record_blocks("base.nettrace", "blockpipe-dotnet", CASES " flow");
    test_process *server = test_start("blockpipe-dotnet " CASES " serve");
    test_wait_for_out(server, "ready");
    wait_until(finds_cold_blocks(server) && strstr(test_read_file("cold.csv", NULL), SPIN));
    assert_lacks(test_read_file("cold.csv", NULL), "Cases.Flow");
}
END_TEST

static uint64_t spins_so_far(void)
{
    test_result result = test_run("blockpipe report run.nettrace --json");
    const cJSON *spin =
        result.status == 0 ? report_find_function(test_json(result.out), SPIN) : NULL;
    return spin && !cJSON_IsNull(json_member(spin, "calls")) ? json_number(spin, "calls") : 0;
}

START_TEST(a_killed_process_leaves_its_counts)
{
    test_process *server = test_start("blockpipe-dotnet " CASES " serve");
    test_wait_for_out(server, "ready");
    test_process *collector = start_collect(test_format("-p %d -o run.nettrace", server->pid));
    uint64_t before = 0;
    wait_until((before = spins_so_far()) > 0);
    kill(server->pid, SIGKILL);
    test_finish(collector);
    ck_assert_uint_ge(spins_so_far(), before);
    ck_assert(cJSON_IsFalse(json_member(test_report("run.nettrace"), "complete")));
}
END_TEST

START_TEST(an_unhandled_exception_keeps_its_lines_its_status_and_the_counts)
{
    test_result plain = test_run("dotnet " CASES " unknown");
    test_result result =
        test_run("BLOCKPIPE_OUTPUT=run.nettrace blockpipe-dotnet " CASES " unknown");
    ck_assert_int_eq(result.status, plain.status);
    assert_contains(plain.err, "Program.cs:line ");
    ck_assert_str_eq(result.err, plain.err);
    cJSON *report = complete_report("run.nettrace");
    ck_assert_uint_eq(calls_of(report, "Cases.Flow.Filtered(int32)"), 6);
    ck_assert(cJSON_IsNull(json_member(report_function(report, SPIN), "self_ns")));
}
END_TEST

/* .NET leaves a method that is marked for inlining out of a stack trace, inlined or not. */
START_TEST(a_stack_trace_keeps_its_small_methods)
{
    compile_app("class App { static int At(int[] items, int index) { return items[index]; }\n"
                "  static int Last(int[] items) { return At(items, items.Length); }\n"
                "  static void Main() { try { Last(new int[1]); }\n"
                "    catch (System.Exception error) { System.Console.Write(error); } } }\n");
    char *plain = test_run_ok("rm app.dll.mdb && dotnet app.dll");
    assert_contains(plain, "at App.Last(");
    ck_assert_str_eq(test_run_ok("blockpipe-dotnet app.dll"), plain);
    ck_assert_str_eq(test_run_ok("blockpipe-dotnet --counts=covered app.dll"), plain);
}
END_TEST

static const char two_files_source[] = "class App { static int zero;\n"
                                       "  static void Render(int rows) {\n"
                                       "#line 1 \"page.tpl\"\n"
                                       "    System.Console.Write(6 / rows);\n"
                                       "    System.Console.Write(\"head\");\n"
                                       "#line default\n"
                                       "    if (rows > 5)\n"
                                       "#line 3 \"page.tpl\"\n"
                                       "      System.Console.Write(\"row\");\n"
                                       "#line 10 \"app.cs\"\n"
                                       "    System.Console.Out.Flush(); }\n"
                                       "  static void Main() { Render(1); Render(2);\n"
                                       "    try { Render(zero);\n"
                                       "      zero++;\n"
                                       "    } catch (System.Exception) { } } }\n";

/* The third call throws in the template's first line. */
START_TEST(every_file_of_a_method_has_its_lines_and_none_runs_after_a_throw)
{
    compile_app(two_files_source);
    test_write_file("page.tpl", "rows\nhead\nrow\n");
    record_blocks("run.nettrace", launchers[_i], "app.dll");
    char *page = strstr(lcov_of("run.nettrace"), "page.tpl\n");
    ck_assert_ptr_nonnull(page);
    *strstr(page, "end_of_record") = '\0';
    assert_contains(page, "DA:1,3\nDA:2,2\nDA:3,0\n");
    assert_contains(lcov_of("run.nettrace"), "DA:10,2\n");
    assert_contains(lcov_of("run.nettrace"), "DA:12,1\nDA:13,0\n");
}
END_TEST

static const char branching_source[] = "class App { static int sum;\n"
                                       "  static void Add(int n) {\n"
                                       "    if (n % 3 == 0)\n"
                                       "      sum += n;\n"
                                       "    if (n >= 0)\n"
                                       "      sum++;\n"
                                       "    sum *= 2; }\n"
                                       "  static void Main() {\n"
                                       "    for (int n = 0; n < 10; n++)\n"
                                       "      Add(n);\n"
                                       "    sum = 0; }\n"
                                       "  static int Unused() {\n"
                                       "    return sum; } }\n";

START_TEST(each_arm_has_its_count_and_coverage_names_the_missing_one)
{
    compile_app(branching_source);
    record_blocks("run.nettrace", launchers[_i], "app.dll");
    ck_assert_str_eq(test_run_ok("blockpipe export run.nettrace --format lcov | "
                                 "sed -n 's/^BRDA:\\([0-9]*\\),.*,/\\1:/p' | xargs"),
                     "3:4 3:6 5:10 5:0 9:10 9:1\n");
    cJSON *summary = test_json(
        test_run_ok("blockpipe coverage --json -- %s app.dll", _i ? "dotnet" : launchers[_i]));
    const cJSON *file = json_member(summary, "files")->child;
    ck_assert_str_eq(test_keep(cJSON_PrintUnformatted(json_member(file, "missing_lines"))), "[13]");
    ck_assert_str_eq(test_keep(cJSON_PrintUnformatted(json_member(file, "missing_branches"))),
                     "[[5,7]]");
}
END_TEST

/* Mono sees each instantiation that it runs. */
START_TEST(derived_instantiations_include_all_that_ran)
{
    for (size_t i = 0; i < BP_COUNT_OF(launchers); i++) {
        record_blocks("run.nettrace", launchers[i], CASES " generics");
        test_run_ok("blockpipe export run.nettrace --format pgo-text | grep @@@ | sort >%s.txt",
                    launchers[i]);
    }
    ck_assert_uint_eq(count_occurrences(test_read_file("blockpipe-mono.txt", NULL), "@@@"), 22);
    ck_assert_str_eq(test_run_ok("comm -23 blockpipe-mono.txt blockpipe-dotnet.txt"), "");
    /* The shared bodies of Pair.Size, Box.Convert, and Lid's two, which reflection could ask for.
     */
    ck_assert_str_eq(test_run_ok("comm -13 blockpipe-mono.txt blockpipe-dotnet.txt | wc -l"),
                     "4\n");
}
END_TEST

START_TEST(a_program_finds_its_neighbours_with_or_without_a_cache)
{
    compile_app(
        "using System.IO; class App { static void Main() { System.Console.Write("
        "File.ReadAllText(Path.GetDirectoryName(typeof(App).Assembly.Location) + \"/data\")); "
        "} }");
    test_write_file("data", "found");
    ck_assert_str_eq(test_run_ok("blockpipe-dotnet app.dll"), "found");
    ck_assert_str_eq(test_run_ok("BLOCKPIPE_CACHE=/dev/null blockpipe-dotnet app.dll"), "found");
    ck_assert_str_eq(test_run_ok("BLOCKPIPE_CACHE=relative blockpipe-dotnet app.dll"), "found");
    ck_assert_str_eq(test_run_ok("BLOCKPIPE_CACHE=/dev/null TMPDIR=. blockpipe-dotnet app.dll"),
                     "found");
    test_run_ok("mv app.runtimeconfig.json other.json");
    ck_assert_str_eq(test_run_ok("blockpipe-dotnet exec --runtimeconfig other.json app.dll"),
                     "found");
    ck_assert_str_eq(test_run("ls | grep blockpipe-dotnet-").out, "");
    ck_assert_str_eq(test_read_file("data", NULL), "found");
}
END_TEST

START_TEST(a_precompiled_assembly_of_the_framework_can_be_counted)
{
    cJSON *report = record_blocks("run.nettrace", "blockpipe-dotnet --probe=System.Linq",
                                  CASES " magnitude 1 2 3");
    ck_assert_uint_eq(calls_of(report, "System.Linq.Enumerable.Skip(class "
                                       "System.Collections.Generic.IEnumerable`1<!!0>,int32)"),
                      1);
}
END_TEST

START_TEST(a_wrong_program_or_option_gets_one_clear_line)
{
    assert_one_line_error(test_run("blockpipe-dotnet"), 2, "name a program");
    assert_one_line_error(test_run("blockpipe-dotnet absent.dll"), 1, "cannot read absent.dll");
    assert_one_line_error(test_run("blockpipe-dotnet --counts=all " CASES), 2, "not a count mode");
    assert_one_line_error(test_run("blockpipe-dotnet --probe=Nothing " CASES), 1, "neither a file");
}
END_TEST

START_TEST(dotnet_6_counts_methods_with_loops)
{
    test_run_ok("sed -i s/10.0.0/6.0.0/ Cases/Cases.runtimeconfig.json");
    cJSON *report = record_blocks("run.nettrace", test_deps_path("dotnet-6/dotnet"), CASES " flow");
    ck_assert_str_eq(block_counts(report_function(report, "Cases.Flow.CountDown(int32)")),
                     "0:15 9:2");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("coreclr");
    test_require(test_file_exists(test_build_path("bin/blockpipe-dotnet")),
                 "blockpipe-dotnet was not built");
    test_require(test_file_exists(test_deps_path("dotnet-6/dotnet")), ".NET 6 is not installed");
    test_require_program("dotnet-trace");
    TCase *tests = workload_case(suite, "counts");
    tcase_add_test(tests, a_real_library_counts_as_the_jit_itself_counts_it);
    tcase_add_test(tests, racing_threads_are_exact_in_optimised_and_inlined_code);
    tcase_add_test(tests, threads_with_small_stacks_that_come_and_go_are_exact);
    tcase_add_loop_test(tests, counts_on_a_foreign_stack_are_marked, 0, 2);
    tcase_add_test(tests, a_block_that_throws_on_null_is_counted);
    tcase_add_test(tests, a_stack_trace_keeps_its_small_methods);
    tcase_add_test(tests, shared_counters_are_right_on_one_thread_and_marked);
    tcase_add_loop_test(tests, accessors_are_counted_where_they_are_called_unless_the_call_throws,
                        0, 2);
    tcase_add_test(tests, an_unhandled_exception_keeps_its_lines_its_status_and_the_counts);
    tcase_add_loop_test(tests, every_file_of_a_method_has_its_lines_and_none_runs_after_a_throw, 0,
                        2);
    tcase_add_loop_test(tests, each_arm_has_its_count_and_coverage_names_the_missing_one, 0, 2);
    tcase_add_test(tests, derived_instantiations_include_all_that_ran);
    tcase_add_test(tests, dotnet_6_counts_methods_with_loops);
    tests = workload_case(suite, "attach");
    tcase_add_test(tests, a_rotated_file_has_samples_and_counts_on_the_same_function);
    tcase_add_test(tests, attaching_gives_the_runtimes_samples_and_our_counts_beside_dotnet_trace);
    tcase_add_test(tests, validate_finds_cold_blocks_in_a_running_server);
    tcase_add_test(tests, a_killed_process_leaves_its_counts);
    tests = workload_case(suite, "launch");
    tcase_add_test(tests, a_program_finds_its_neighbours_with_or_without_a_cache);
    tcase_add_test(tests, a_precompiled_assembly_of_the_framework_can_be_counted);
    tcase_add_test(tests, a_wrong_program_or_option_gets_one_clear_line);
    return suite;
}
