/* What every suite uses. A suite is one program that defines test_suite(); main() is here.
 *
 * Each test runs in a process of its own, in a fresh directory that is also its TMPDIR, with the
 * built programs and the installed peers first on PATH. Text that these helpers return lives until
 * the test ends. They fail the test themselves when something goes wrong. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <cJSON.h>
#include <check.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"

Suite *test_suite(void);

/* Adds a case whose tests get the fresh directory and a generous time limit. */
TCase *test_case(Suite *suite, const char *name);

/* ---- Skipping: call these from test_suite() ---- */

/* Each skips the whole suite, with the reason, when the peer is missing. With
 * BLOCKPIPE_REQUIRE_PEERS set, as `./dev test --all` does, that is a failure instead. */
void test_require(bool present, const char *reason);
void test_require_program(const char *name);

/* Also lets node scripts use tests/support/chromium.cjs. */
void test_require_chromium(void);

/* Chromium and Firefox. Inside a test, the second chooses which tests/support/browser.cjs starts.
 */
enum { TEST_CHROMIUM, TEST_FIREFOX, TEST_BROWSER_COUNT };
void test_require_browsers(void);
void test_use_browser(int browser);

/* The path of a public sample file in the folder `shared` beside the project, or wherever
 * BLOCKPIPE_SAMPLES points. Skips the suite if it is absent, since nothing can install it. */
const char *test_require_sample(const char *relative_path);

/* ---- Text and files ---- */

char *test_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *test_source_path(const char *relative_path);
const char *test_build_path(const char *relative_path);
const char *test_deps_path(const char *relative_path);

bool test_file_exists(const char *path);
char *test_read_file(const char *path, size_t *size); /* `size` may be NULL */
void test_write_file(const char *path, const char *text);
void test_write_bytes(const char *path, const void *bytes, size_t size);

/* Frees `memory` when the test ends, and gives it back. */
void *test_keep(void *memory);

/* A deterministic random number; `state` is the seed at first. */
uint64_t test_random(uint64_t *state);

#define assert_contains(text, part) test_assert_contains((text), (part), true, __FILE__, __LINE__)
#define assert_lacks(text, part) test_assert_contains((text), (part), false, __FILE__, __LINE__)
void test_assert_contains(const char *text, const char *part, bool wanted, const char *file,
                          int line);

/* ---- Waiting ---- */

/* Polls until the condition holds, and fails the test if that takes over a minute. */
#define wait_until(condition)                                                                      \
    for (uint64_t started_ms = test_now_ms(); !(condition);)                                       \
    test_keep_waiting(started_ms, #condition, __FILE__, __LINE__)
uint64_t test_now_ms(void);
void test_keep_waiting(uint64_t started_ms, const char *condition, const char *file, int line);

/* ---- Programs. Commands are formatted, then read by /bin/sh. ---- */

typedef struct {
    int status; /* 128 + the signal if one ended it */
    char *out;
    char *err;
} test_result;

test_result test_run(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Fails unless the status is 0. Gives the standard output. */
char *test_run_ok(const char *format, ...) __attribute__((format(printf, 1, 2)));

typedef struct {
    pid_t pid;
    int input; /* a pipe to its standard input, or -1 once closed */
    const char *out_path;
    const char *err_path;
} test_process;

/* Starts one command with `exec`, so that the pid is the program's; use `env` to set variables.
 * It is killed, with its process group, if it outlives the test. */
test_process *test_start(const char *format, ...) __attribute__((format(printf, 1, 2)));
void test_send(test_process *process, const char *text);
void test_close_input(test_process *process);

/* Wait until the output so far contains the text, and give that output. */
char *test_wait_for_out(test_process *process, const char *text);
char *test_wait_for_err(test_process *process, const char *text);

/* Waits for it to end by itself, with its input still open. */
test_result test_finish(test_process *process);

/* Asserts the status, and that standard error is one line that contains `part`. */
void assert_one_line_error(test_result result, int status, const char *part);

/* ---- JSON ---- */

cJSON *test_json(const char *text);

/* These fail if the key is absent or of another type. */
cJSON *json_member(const cJSON *object, const char *key);
uint64_t json_number(const cJSON *object, const char *key);
const char *json_text(const cJSON *object, const char *key);

/* `blockpipe report --json` of a trace, and its first function of that name. */
cJSON *test_report(const char *trace_path);
cJSON *report_of(const char *arguments); /* a trace and options, as the shell takes them */
cJSON *report_find_function(const cJSON *report, const char *name); /* NULL if absent */
cJSON *report_function(const cJSON *report, const char *name);

/* ---- Recording ---- */

/* Starts `blockpipe collect` with these arguments, and waits until it is recording. */
test_process *start_collect(const char *arguments);

/* Signals it, unless the number is 0, and asserts that it succeeds. Gives its standard error. */
const char *finish_collect(test_process *collector, int signal_number);

/* Ends the session as Ctrl-C does. */
void detach(test_process *collector);

/* The report of a trace, which must be complete. */
cJSON *complete_report(const char *trace_path);

uint64_t calls_of(const cJSON *report, const char *function);

#endif
