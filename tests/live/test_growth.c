/* The collector's memory follows what is alive in a process, and not what it has ever loaded. */
#include <glob.h>
#include <signal.h>
#include <sys/stat.h>

#include "tests/live/programs.h"

/* A profile takes over 1 KB for each chunk, so to remember them all would pass the limits. */
#ifdef TEST_SANITIZED /* sanitizers reserve terabytes of addresses, and are slow */
#define LIMIT(kilobytes) "unlimited"
#define CHUNKS 30000
#else
#define LIMIT(kilobytes) #kilobytes
#define CHUNKS 60000
#endif

/* It waits after each step until it is told to go on, so that no machine changes the amounts. */
static const char program[] =
    "local function survivor() end\n"
    "print('ready') io.stdout:flush()\n"
    "for step in io.lines() do\n"
    "  for number = 1, 5000 do load('return ' .. step .. number)() end\n"
    "  load(('local function at%s() end for _ = 1, 9 do at%s() end'):format(step, step))()\n"
    "  for _ = 1, 5 do survivor() end collectgarbage()\n"
    "  print('did ' .. step) io.stdout:flush()\n"
    "end\n";

enum { STEPS = CHUNKS / 5000 };

static test_process *start_program(void)
{
    test_write_file("churn.lua", program);
    test_process *churn = test_start("blockpipe-lua churn.lua");
    test_wait_for_out(churn, "ready");
    return churn;
}

static test_process *confine(const char *limit, const char *command, const test_process *churn)
{
    test_process *collector =
        test_start("sh -c 'ulimit -d %s && exec blockpipe %s -p %d'", limit, command, churn->pid);
    test_wait_for_err(collector, "Recording");
    return collector;
}

static size_t size_of(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? (size_t)file.st_size : 0;
}

/* A process keeps what is gone until its reader has caught up, so each step waits for `top`. */
static void load_chunks(test_process *churn, test_process *top)
{
    for (int step = 1; step <= STEPS; step++) {
        test_send(churn, test_format("%d\n", 100 + step));
        test_wait_for_out(churn, test_format("did %d\n", 100 + step));
        if (top)
            test_wait_for_out(top, test_format("at%d", 100 + step));
    }
}

static size_t newest_part(void)
{
    glob_t files = {0};
    glob("out.*.nettrace", 0, NULL, &files);
    size_t count = files.gl_pathc;
    globfree(&files);
    return count;
}

START_TEST(a_plain_recording_keeps_nothing_of_the_code)
{
    test_process *churn = start_program();
    test_process *collector = confine(LIMIT(39000), "collect -o /dev/null", churn);
    load_chunks(churn, NULL);
    assert_lacks(finish_collect(collector, SIGINT), "warning");
}
END_TEST

START_TEST(a_rotated_file_repeats_only_what_is_alive)
{
    test_process *churn = start_program();
    test_process *collector =
        confine(LIMIT(39000), "collect --rotate 250ms -o out.nettrace", churn);
    load_chunks(churn, NULL);
    size_t last_busy = newest_part();
    wait_until(newest_part() > last_busy + 1 &&
               size_of(test_format("out.%04zu.nettrace", newest_part() - 1)) < 10000);
    const char *small = test_format("out.%04zu.nettrace", newest_part() - 1);
    assert_lacks(finish_collect(collector, SIGINT), "warning");
    cJSON *report = complete_report(small);
    ck_assert_uint_eq(calls_of(report, "survivor"), 0);
    ck_assert_uint_eq(json_number(report, "unresolved_samples"), 0);
}
END_TEST

START_TEST(top_forgets_code_that_is_gone)
{
    test_process *churn = start_program();
    test_process *top = confine(LIMIT(80000), "top --refresh 100ms --sort calls --top 3", churn);
    load_chunks(churn, top);
    finish_collect(top, SIGINT);
    assert_contains(strstr(test_read_file(top->out_path, NULL), " all "), "survivor");
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("growth");
    TCase *tests = test_case(suite, "chunks");
    tcase_add_test(tests, a_plain_recording_keeps_nothing_of_the_code);
    tcase_add_test(tests, a_rotated_file_repeats_only_what_is_alive);
    tcase_add_test(tests, top_forgets_code_that_is_gone);
    return suite;
}
