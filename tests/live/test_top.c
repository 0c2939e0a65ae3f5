/* `top`, on a real pseudo-terminal. */
#include <signal.h>

#include "server/support/units.h"
#include "server/top/view.h"
#include "tests/live/programs.h"
#include "tests/live/terminal.h"

#define ENTERED "\033[?1049h"
#define LEFT "\033[?25h\033[?1049l"

static test_process *start_top(const char *afterwards)
{
    test_process *worker = start_worker("", "spin");
    start_on_terminal(test_format("blockpipe top -p %d --refresh 100ms; echo status $?; %s; read x",
                                  worker->pid, afterwards));
    type_and_see("", "obey");
    ck_assert(!modes_are_restored());
    return worker;
}

START_TEST(the_terminal_is_restored_on_every_exit)
{
    static const struct {
        const char *keys;
        int signal_number;
        int status;
    } exits[] = {{"q", 0, 0},
                 {CTRL_C, 0, 0},
                 {"", SIGTERM, 0},
                 {CTRL_BACKSLASH, 0, 128 + SIGQUIT},
                 {"", SIGABRT, 128 + SIGABRT},
                 {"", 0, 0 /* the process dies */}};
    test_process *worker = start_top(":");
    if (exits[_i].signal_number != 0)
        kill(foreground_job(), exits[_i].signal_number);
    else if (!*exits[_i].keys)
        kill(worker->pid, SIGKILL);
    assert_contains(type_and_see(exits[_i].keys, test_format("status %d\r", exits[_i].status)),
                    LEFT);
    ck_assert(modes_are_restored());
}
END_TEST

START_TEST(it_suspends_resumes_and_follows_the_size)
{
    start_top("read x; fg; echo again $?");
    assert_contains(type_and_see(CTRL_Z, "status 148"), LEFT);
    ck_assert(modes_are_restored());
    type_and_see("\n", ENTERED);
    assert_lacks(type_and_see("p", "PAUSED"), "\033[33H");
    ck_assert(!modes_are_restored());
    resize_terminal(33, 60);
    type_and_see("", "\033[33H");
    type_and_see("c", "▼CALLS/S");
    type_and_see("/nothing\n", "No function matches");
    type_and_see("q", "again 0");
    ck_assert(modes_are_restored());
}
END_TEST

/* The wrapper kills the interpreter as soon as it gets a signal itself. */
START_TEST(an_interrupt_ends_a_launched_command_after_its_last_figures)
{
    test_write_file("wrapper",
                    test_format("trap 'kill -9 $!' INT TERM; %s spin & wait", worker_command()));
    start_on_terminal("blockpipe top --refresh 100ms -- sh wrapper; echo status $?; read x");
    type_and_see("", "obey");
    assert_lacks(type_and_see("/" CTRL_C, "status 0"), "warning");
}
END_TEST

START_TEST(off_a_terminal_it_prints_plain_lines)
{
    test_write_file("rude.lua", "load('for i = 1, 2e7 do end', '=\\27]0;x\\7\\n')() os.exit(3)");
    test_result result = test_run("blockpipe top --refresh 100ms -- blockpipe-lua rude.lua");
    ck_assert_int_eq(result.status, 3);
    assert_contains(result.out, "CALLS/S  FUNCTION\n");
    assert_contains(result.out, "\\x1b]0;x\\x07\\n");
    assert_lacks(result.out, "\033");
}
END_TEST

START_TEST(a_measure_that_is_not_recorded_does_not_pass_for_zero)
{
    test_write_file("app.lua", "kept = {} for i = 1, 2e5 do kept[i] = {} end");
    const char *table = test_run_ok("blockpipe top --measure alloc_bytes -- blockpipe-lua app.lua");
    assert_contains(table, " MiB");
    test_result result = test_run("blockpipe top --measure exceptions -- blockpipe-lua app.lua");
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.err, "no record of exceptions");
}
END_TEST

START_TEST(it_stops_quietly_when_its_reader_leaves)
{
    test_result result =
        test_run("blockpipe top -p %d --refresh 100ms | head -2", start_worker("", "")->pid);
    assert_contains(result.out, "FUNCTION");
    assert_lacks(result.err, "blockpipe:");
}
END_TEST

/* ---- The table, from profiles with known figures ---- */

static top_table table;

static void add_second(uint64_t calls, uint64_t counted_until_seconds)
{
    profile_function functions[] = {
        {.name = "outer", .self = {1, {250 * NS_PER_MS}, 0}, .total = {4, {NS_PER_SECOND}, 0}},
        {.name = "sleep", .self = {3, {750 * NS_PER_MS}, 750 * NS_PER_MS}},
        {.name = "tiny\033[2J", .counts = PROFILE_COUNTS_CALLS, .calls = calls}};
    functions[1].total = functions[1].self;
    profile_module nameless = {.path = "", .name = ""};
    profile interval = {.whole = {4, {NS_PER_SECOND}, 750 * NS_PER_MS},
                        .modules = {.items = &nameless, .count = 1},
                        .functions = {.items = functions, .count = BP_COUNT_OF(functions)}};
    top_table_add(&table, &interval, NS_PER_SECOND, counted_until_seconds * NS_PER_SECOND);
}

static const char *first_row_after(const char *keys)
{
    top_view view = {0};
    bp_buffer text = {0};
    ck_assert(top_view_press(&view, keys, strlen(keys)));
    top_view_put_lines(&view, &table, 1, &text);
    return strstr(test_keep(bp_buffer_take_text(&text)), "FUNCTION\n") + strlen("FUNCTION\n");
}

START_TEST(keys_choose_the_rows)
{
    add_second(10, 1);
    assert_contains(first_row_after(""), "75.0%    750 ms            -  sleep");
    assert_contains(first_row_after("t"), "outer");
    assert_contains(first_row_after("c"), " 10  tiny\\x1b[2J");
    assert_contains(first_row_after("w"), "100.0%    250 ms");
    assert_contains(first_row_after("/OUq\177\n"), "outer");
    assert_contains(first_row_after("/out\033"), "sleep");
    top_table_fini(&table);
}
END_TEST

START_TEST(the_call_rate_does_not_beat_with_the_snapshots)
{
    add_second(1000, 1);
    add_second(0, 1);
    assert_contains(first_row_after("c"), " 1,000  tiny");
    add_second(2000, 3);
    assert_contains(first_row_after("c"), " 1,000  tiny");
    add_second(5000, 4);
    assert_contains(first_row_after("c"), " 5,000  tiny");
    assert_contains(first_row_after("ca"), " 2,000  tiny");
    for (int second = 0; second < 3; second++)
        add_second(0, 4);
    assert_lacks(first_row_after("c"), "tiny");
    add_second(3000, 8);
    assert_contains(first_row_after("c"), " 3,000  tiny");
    top_table_fini(&table);
}
END_TEST

START_TEST(any_screen_size_and_scroll_position_can_be_painted)
{
    add_second(10, 1);
    top_view view = {.title = "title\033[2J", .notice = "notice\033[2J"};
    for (size_t size = 1; size < 100; size += 1 + size / 8) {
        bp_buffer screen = {0};
        top_view_press(&view, "\033[F\033[6~\033[", 9);
        top_view_put_screen(&view, &table, size, size, &screen);
        assert_lacks(bp_buffer_text(&screen), "\033[2J");
        ck_assert_uint_le(view.first_row, 3);
        bp_buffer_fini(&screen);
    }
    top_table_fini(&table);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("top");
    TCase *tests = test_case(suite, "terminal");
    tcase_add_loop_test(tests, the_terminal_is_restored_on_every_exit, 0, 6);
    tcase_add_test(tests, it_suspends_resumes_and_follows_the_size);
    tcase_add_test(tests, an_interrupt_ends_a_launched_command_after_its_last_figures);
    tests = test_case(suite, "table");
    tcase_add_test(tests, off_a_terminal_it_prints_plain_lines);
    tcase_add_test(tests, it_stops_quietly_when_its_reader_leaves);
    tcase_add_test(tests, a_measure_that_is_not_recorded_does_not_pass_for_zero);
    tcase_add_test(tests, keys_choose_the_rows);
    tcase_add_test(tests, the_call_rate_does_not_beat_with_the_snapshots);
    tcase_add_test(tests, any_screen_size_and_scroll_position_can_be_painted);
    return suite;
}
