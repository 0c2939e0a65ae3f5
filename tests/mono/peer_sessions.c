/* Stack samples, attaching, and stock dotnet-trace. */
#include "tests/pgo/workloads.h"

#define SPIN "Cases.Program.Spin()"
#define RECURSE "Cases!Cases.Program.Recurse(int32);"
#define PGO_PROVIDER "Microsoft-Windows-DotNETRuntime:0x1F000080018:5"

static char *folded(const char *trace)
{
    test_run_ok("blockpipe export %s --format folded -o stacks.txt", trace);
    return test_read_file("stacks.txt", NULL);
}

/* Spin runs after an exception has passed a filter at each of four levels of recursion. */
START_TEST(stacks_are_right_after_an_exception_and_in_a_native_call)
{
    test_run_ok(
        "blockpipe collect --counts %s -o run.nettrace -- blockpipe-mono Cases/Cases.dll work 50",
        _i ? "none" : "blocks");
    char *stacks = folded("run.nettrace");
    assert_contains(stacks, "Work();" RECURSE RECURSE RECURSE "Cases!" SPIN " ");
    ck_assert_uint_eq(count_occurrences(stacks, SPIN), 1);
    assert_contains(
        stacks,
        "Work();Cases!Cases.Program.Rest(int32);mscorlib!System.Threading.Thread.Sleep(int32);");
    cJSON *report = test_report("run.nettrace");
    const cJSON *sleep = report_function(report, "System.Threading.Thread.SleepInternal");
    ck_assert_uint_gt(json_number(sleep, "self_ns"), 0);
    ck_assert(cJSON_IsNull(json_member(sleep, "calls")));
    /* A thread that enters or leaves the call runs, or waits for a processor. */
    ck_assert_uint_gt(json_number(sleep, "self_waiting_ns"), json_number(sleep, "self_ns") / 2);
    ck_assert_uint_eq(json_number(report_function(report, SPIN), "self_waiting_ns"), 0);
}
END_TEST

/* Mono reports this internal call under its own name, and Sleep's under its wrapper's. */
START_TEST(time_in_a_wait_handle_is_waiting)
{
    test_write_file("wait.cs", "class App { static void Main() { "
                               "new System.Threading.AutoResetEvent(false).WaitOne(300); } }");
    test_run_ok("mcs wait.cs && blockpipe collect --counts none -o run.nettrace -- blockpipe-mono "
                "wait.exe");
    const cJSON *wait =
        report_function(test_report("run.nettrace"), "System.Threading.WaitHandle.Wait_internal");
    ck_assert_uint_gt(json_number(wait, "self_waiting_ns"), 0);
}
END_TEST

START_TEST(a_very_deep_stack_keeps_its_innermost_frames_and_is_marked)
{
    compile_app("class App { static void Leaf() { System.Threading.Thread.Sleep(300); }\n"
                "  static int Down(int n) { if (n == 0) Leaf(); else Down(n - 1); return n; }\n"
                "  static void After() { System.Threading.Thread.Sleep(300); }\n"
                "  static void Main() { Down(5000); After(); } }");
    test_run_ok("blockpipe collect -o run.nettrace -- blockpipe-mono app.dll");
    folded("run.nettrace");
    assert_contains(test_run_ok("grep 'Down(int32);app!App.Leaf()' stacks.txt | cut -c -80"),
                    "[truncated];app!App.Down(int32);");
    assert_contains(folded("run.nettrace"), "App.Main();app!App.After();");
}
END_TEST

static bool catches_a_whole_round(const test_process *server)
{
    test_run_ok("blockpipe collect -p %d --duration 300ms -o run.nettrace", server->pid);
    const cJSON *spin = report_function(test_report("run.nettrace"), SPIN);
    return json_number(spin, "calls") > 1 && json_number(spin, "self_samples") > 0;
}

START_TEST(a_running_program_can_be_attached_to_again_and_again)
{
    test_process *server = test_start("blockpipe-mono Cases/Cases.dll serve");
    test_wait_for_out(server, "ready");
    for (int i = 0; i < 2; i++) {
        wait_until(catches_a_whole_round(server));
        const cJSON *entry = report_function(test_report("run.nettrace"),
                                             "Cases.Program.Main(class System.String[])");
        ck_assert_uint_eq(json_number(entry, "calls"), 0);
        char *stacks = folded("run.nettrace");
        assert_contains(stacks,
                        "Cases.Program.ServeUntilInputEnds();Cases!Cases.Program.Work();" RECURSE);
        assert_lacks(stacks, "Work();Cases!" SPIN);
    }
    test_close_input(server);
    ck_assert_int_eq(test_finish(server).status, 0);
}
END_TEST

/* Each thread first leaves frames behind that have returned. A signal would cut `pause` short. */
static const char hung_program[] =
    "using System; using System.Threading; using System.Runtime.InteropServices;\n"
    "class App { static volatile bool stop; static object gate = new object(), made;\n"
    "  static CountdownEvent ready = new CountdownEvent(6);\n"
    "  [DllImport(\"libc\")] static extern int pause();\n"
    "  static int Gone(int n) { try { return n > 0 ? Gone(n - 1) + 1 : 0; } finally { } }\n"
    "  static void Begin() { ready.Signal(); Gone(30); }\n"
    "  static void Spin() { Begin(); while (!stop) { } }\n"
    "  static void Allocate() { Begin(); while (!stop) made = new byte[2000]; }\n"
    "  static void Work() { Begin(); while (!stop) Leaf(); }\n"
    "  static void Leaf() { for (int i = 0; i < 100000; i++) { } }\n"
    "  static void Pause() { Begin(); pause(); Console.WriteLine(\"disturbed\"); }\n"
    "  static void Lock() { Begin(); lock (gate) { } }\n"
    "  public static void Sleep() { Begin(); Thread.Sleep(-1); }\n"
    "  static void Reflect() { typeof(App).GetMethod(\"Sleep\").Invoke(null, null); }\n"
    "  static void Nest(int n, Action body) { if (n > 0) Nest(n - 1, body); else body(); }\n"
    "  static void Main(string[] words) { Monitor.Enter(gate);\n"
    "    foreach (var body in new Action[] { Spin, words.Length > 0 ? Allocate : (Action)Spin,\n"
    "                                        Work, Pause, Lock, Reflect })\n"
    "      new Thread(() => Nest(1, body)) { IsBackground = true, Name = \"job\" }.Start();\n"
    "    ready.Wait(); Console.WriteLine(\"ready\"); Console.In.Read(); stop = true; } }\n";

/* Gives a line for each thread, with the program's own methods. */
static char *own_frames(const test_process *program)
{
    cJSON *all = test_json(test_run_ok("blockpipe stack -p %d --json", program->pid));
    char *text = "\n";
    const cJSON *thread;
    cJSON_ArrayForEach (thread, json_member(json_member(all, "processes")->child, "threads")) {
        const cJSON *frame;
        cJSON_ArrayForEach (frame, json_member(thread, "frames")) {
            const char *name = json_text(frame, "name");
            if (strncmp(name, "App.", 4) == 0 || name[0] == '[')
                text = test_format("%s%.*s ", text, (int)strcspn(name, "("), name);
        }
        text = test_format("%s\n", text);
    }
    return text;
}

static bool shows_each_thread(const test_process *program, bool allocates)
{
    const char *const stacks[] = {
        "\nApp.Spin App.Nest App.Nest \n",
        "\nApp.Leaf App.Work App.Nest App.Nest \n",
        "\nApp.Lock App.Nest App.Nest \n",
        "\nApp.Sleep App.Reflect App.Nest App.Nest \n",
        "\nApp.Main \n",
        allocates ? "\nApp.Allocate App.Nest App.Nest \n"
                  : "\nApp.pause App.Pause App.Nest App.Nest \n",
    };
    char *text = own_frames(program);
    for (size_t i = 0; i < BP_COUNT_OF(stacks); i++) {
        if (!strstr(text, stacks[i]))
            return false;
    }
    return true;
}

START_TEST(stack_names_the_methods_that_were_running_before_it)
{
    bool allocates = _i; /* and then Mono's collector sends signals of its own */
    test_write_file("hung.cs", hung_program);
    test_run_ok("mcs hung.cs");
    test_process *program = test_start("blockpipe-mono hung.exe %s", allocates ? "allocate" : "");
    test_wait_for_out(program, "ready");
    for (int i = 0; i < 2; i++)
        wait_until(shows_each_thread(program, allocates));
    assert_contains(test_run_ok("blockpipe stack -p %d", program->pid), " job: waiting");
    test_close_input(program);
    test_result result = test_finish(program);
    ck_assert_int_eq(result.status, 0);
    if (!allocates)
        assert_lacks(result.out, "disturbed");
}
END_TEST

static bool is_reading(const test_process *program)
{
    return strstr(own_frames(program), "App.Read ") != NULL;
}

START_TEST(methods_that_were_running_end_when_an_exception_leaves_them)
{
    test_write_file("throw.cs",
                    "using System; class App {\n"
                    "  static void Read() { Console.In.Read(); throw new Exception(); }\n"
                    "  static void Pass() { try { Read(); } finally { Console.WriteLine(); } }\n"
                    "  static void Rest() { System.Threading.Thread.Sleep(500); }\n"
                    "  static void Catch() { try { Pass(); } catch { } Rest(); }\n"
                    "  static void Main() { Console.WriteLine(\"ready\"); Catch(); Rest(); } }");
    test_run_ok("mcs throw.cs");
    test_process *program = test_start("blockpipe-mono throw.exe");
    test_wait_for_out(program, "ready");
    wait_until(is_reading(program));
    test_process *collector = test_start("blockpipe collect -p %d -o run.nettrace", program->pid);
    test_wait_for_err(collector, "Recording");
    test_close_input(program);
    finish_collect(collector, 0);
    char *stacks = folded("run.nettrace");
    assert_contains(stacks, "throw!App.Main();throw!App.Catch();throw!App.Rest();");
    assert_contains(stacks, "throw!App.Main();throw!App.Rest();");
    assert_lacks(stacks, "Pass();throw!App.Rest()");
}
END_TEST

START_TEST(asking_for_more_than_the_launch_allows_says_how_to_get_it)
{
    test_process *server = test_start("blockpipe-mono --counts=calls Cases/Cases.dll serve");
    test_wait_for_out(server, "ready");
    test_result result = test_run(
        "blockpipe collect -p %d --counts blocks --duration 100ms -o run.nettrace", server->pid);
    assert_contains(result.err, "--counts=blocks");
}
END_TEST

static void trace_with_stock_tool(const char *providers, const char *command)
{
    test_run_ok("dotnet-trace collect --providers %s -o stock.nettrace -- blockpipe-mono %s",
                providers, command);
}

START_TEST(dotnet_trace_gets_the_counts_in_dotnets_form)
{
    trace_with_stock_tool(PGO_PROVIDER, "Cases/Cases.dll generics");
    record_blocks("own.nettrace", "blockpipe-mono", "Cases/Cases.dll generics");
    test_run_ok("blockpipe export own.nettrace -o own.pgo.txt && blockpipe export stock.nettrace "
                "-o stock.pgo.txt");
    char *expected = test_run_ok("sort own.pgo.txt");
    ck_assert_uint_eq(count_occurrences(expected, "@@@"), 22);
    ck_assert_str_eq(test_run_ok("sort stock.pgo.txt"), expected);
    ck_assert_uint_eq(test_run("grep -qa 'B.l.o.c.k.p.i.p.e' stock.nettrace").status, 1);
}
END_TEST

START_TEST(dotnet_trace_names_the_sampled_methods)
{
    trace_with_stock_tool("Microsoft-DotNETCore-SampleProfiler," PGO_PROVIDER,
                          "Cases/Cases.dll work 50");
    assert_contains(test_run_ok("dotnet-trace report stock.nettrace topN -n 20"), "Program.Spin()");
    const cJSON *spin = report_function(test_report("stock.nettrace"), SPIN);
    ck_assert_uint_eq(json_number(spin, "calls"), 50);
    ck_assert_uint_gt(json_number(spin, "self_samples"), 0);
}
END_TEST

/* Sanitizers do not see into Mono, which frees its side before the last session ends. */
START_TEST(the_end_of_a_session_touches_nothing_that_mono_has_freed)
{
    test_run_ok("blockpipe-mono Cases/Cases.dll flow");
    test_result result =
        test_run("blockpipe collect --interval 20ms -o run.nettrace -- valgrind "
                 "--undef-value-errors=no --fair-sched=yes --smc-check=all-non-file "
                 "blockpipe-mono Cases/Cases.dll flow");
    ck_assert_int_eq(result.status, 0);
    assert_contains(result.err, "ERROR SUMMARY");
    assert_lacks(result.err, "free'd");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("dotnet-trace");
    test_require_program("valgrind");
    Suite *suite = suite_create("mono sessions");
    TCase *tests = workload_case(suite, "sessions");
    tcase_add_loop_test(tests, stacks_are_right_after_an_exception_and_in_a_native_call, 0, 2);
    tcase_add_test(tests, a_very_deep_stack_keeps_its_innermost_frames_and_is_marked);
    tcase_add_test(tests, time_in_a_wait_handle_is_waiting);
    tcase_add_test(tests, a_running_program_can_be_attached_to_again_and_again);
    tcase_add_loop_test(tests, stack_names_the_methods_that_were_running_before_it, 0, 2);
    tcase_add_test(tests, methods_that_were_running_end_when_an_exception_leaves_them);
    tcase_add_test(tests, asking_for_more_than_the_launch_allows_says_how_to_get_it);
    tcase_add_test(tests, dotnet_trace_gets_the_counts_in_dotnets_form);
    tcase_add_test(tests, dotnet_trace_names_the_sampled_methods);
    tcase_add_test(tests, the_end_of_a_session_touches_nothing_that_mono_has_freed);
    return suite;
}
