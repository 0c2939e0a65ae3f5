#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/support/output_file.h"
#include "tests/export/made_trace.h"

static bool hides_proc;

/* Without /proc a file cannot be named after it was written, as on some file systems. */
int access(const char *name, int type)
{
    return hides_proc && strncmp(name, "/proc/", 6) == 0 ? -1 : faccessat(AT_FDCWD, name, type, 0);
}

static output_file *start_output(const char *path)
{
    output_file *file = NULL;
    bp_error error;
    ck_assert_msg(output_file_open(path, NULL, 0, &file, &error) == 0, "%s", error.message);
    fputs("new", output_file_stream(file));
    fflush(output_file_stream(file));
    return file;
}

static void make_old_output(void)
{
    ck_assert_int_eq(mkdir("folder", 0777), 0);
    test_write_file("folder/out", "old");
}

static void assert_only_output(const char *content)
{
    ck_assert_str_eq(test_run_ok("ls -A folder"), "out\n");
    ck_assert_str_eq(test_read_file("folder/out", NULL), content);
}

START_TEST(appears_only_when_committed)
{
    hides_proc = _i;
    make_old_output();
    chmod("folder/out", 0640);
    output_file_discard(start_output("folder/out"));
    assert_only_output("old");
    output_file *file = start_output("folder/out");
    ck_assert_str_eq(test_read_file("folder/out", NULL), "old");
    ck_assert_int_eq(output_file_commit(file, NULL), 0);
    assert_only_output("new");
    ck_assert_str_eq(test_run_ok("stat -c %%a folder/out"), "640\n");
}
END_TEST

START_TEST(a_signal_leaves_nothing)
{
    static const int signals[] = {SIGTERM, SIGHUP, SIGPIPE};
    hides_proc = _i % 2;
    make_old_output();
    pid_t child = fork();
    if (child == 0) {
        signal(signals[_i / 2], SIG_DFL);
        start_output("folder/out");
        raise(signals[_i / 2]);
        _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == signals[_i / 2]);
    assert_only_output("old");
}
END_TEST

START_TEST(an_early_exit_leaves_nothing)
{
    hides_proc = _i;
    make_old_output();
    pid_t child = fork();
    if (child == 0) {
        start_output("folder/out");
        output_file_remove_unfinished();
        _exit(0);
    }
    waitpid(child, NULL, 0);
    assert_only_output("old");
}
END_TEST

START_TEST(links_are_followed)
{
    test_run_ok("mkdir folder other && ln -s ../folder/out other/link");
    ck_assert_int_eq(output_file_commit(start_output("other/link"), NULL), 0);
    assert_only_output("new");
    test_run_ok("test -L other/link");
}
END_TEST

START_TEST(never_replaces_an_input)
{
    static const char *const commands[] = {
        "export in -f folded -o in",      "export in -f folded -o ./soft",
        "export in -f folded -o hard",    "export - -f folded -o in < in",
        "export in -f folded -o - >> in", "merge copy in -o in",
        "diff copy in --flamegraph soft", "validate in copy --csv hard"};
    make_hostile_trace("in", false);
    test_run_ok("ln -s in soft && ln in hard && cp in copy");
    for (size_t index = 0; index < BP_COUNT_OF(commands); index++)
        assert_one_line_error(test_run("blockpipe %s", commands[index]), 1, "is also an input");
    test_run_ok("cmp in copy");
}
END_TEST

START_TEST(streams_and_devices_are_written_in_place)
{
    make_hostile_trace("in", false);
    char *folded = test_run_ok("blockpipe export in -f folded -o -");
    assert_contains(folded, "app.lua!main 21\n");
    ck_assert_str_eq(test_run_ok("blockpipe export - -f folded < in"), folded);
    ck_assert_str_eq(
        test_run_ok("mkfifo pipe; cat pipe & blockpipe export in -f folded -o pipe; wait"), folded);
    test_run_ok("echo first > log; blockpipe export in -f folded -o /dev/stdout >> log");
    ck_assert_str_eq(test_read_file("log", NULL), test_format("first\n%s", folded));
}
END_TEST

START_TEST(failures_name_the_cause_and_keep_the_old_file)
{
    static const made_function functions[] = {{"main", .block_count = 1}};
    static const made_samples samples[] = {{"0", .count = 1}};
    make_trace("in", &(made_trace){MADE_FUNCTIONS(functions), MADE_SAMPLES(samples)});
    make_old_output();
    assert_one_line_error(test_run("blockpipe export in -o missing/x.html"), 1,
                          "create its folder");
    assert_one_line_error(test_run("blockpipe export in -f folded -o folder"), 1, "directory");
    assert_one_line_error(test_run("blockpipe export in -f folded > /dev/full"), 1, "No space");
    assert_one_line_error(test_run("blockpipe export absent -f folded -o folder/out"), 1, "absent");
    assert_one_line_error(
        test_run("trap '' XFSZ; ulimit -f 4; blockpipe export in -f flamegraph -o folder/out"), 1,
        "too large");
    assert_only_output("old");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("output_file");
    TCase *library = test_case(suite, "library");
    tcase_add_loop_test(library, appears_only_when_committed, 0, 2);
    tcase_add_loop_test(library, a_signal_leaves_nothing, 0, 6);
    tcase_add_loop_test(library, an_early_exit_leaves_nothing, 0, 2);
    tcase_add_test(library, links_are_followed);
    TCase *commands = test_case(suite, "commands");
    tcase_add_test(commands, never_replaces_an_input);
    tcase_add_test(commands, streams_and_devices_are_written_in_place);
    tcase_add_test(commands, failures_name_the_cause_and_keep_the_old_file);
    return suite;
}
