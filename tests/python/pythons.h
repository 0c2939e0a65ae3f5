/* What the Python suites share. Each test is a loop test, run once with each Python. */
#ifndef TESTS_PYTHON_PYTHONS_H
#define TESTS_PYTHON_PYTHONS_H

#include "tests/support/test.h"

enum { OLDEST_PYTHON, NEWEST_PYTHON, PYTHON_COUNT };
enum { PYTHON_3_13 = PYTHON_COUNT, PYTHON_3_14, RELEASE_COUNT };
/* Its thread states are smaller than those of the headers that the host is built with. */
enum { PYTHON_3_14_0 = RELEASE_COUNT, INSTALLED_COUNT };

/* For test_suite(): skips unless the Pythons are installed and the host is built. */
void require_pythons(void);

#define add_python_test(tests, test) tcase_add_loop_test(tests, test, 0, PYTHON_COUNT)

/* For what depends on the layout of the interpreter's objects. */
#define add_test_of_every_release(tests, test) tcase_add_loop_test(tests, test, 0, RELEASE_COUNT)

/* Makes `python` that interpreter, and blockpipe-python run it. Both can import the built package
 * and the files of programs/, whose folder is $PROGRAMS. */
void use_python(int which);

/* Starts a program that prints "ready" once it is attachable, and waits for that. */
test_process *start_when_ready(const char *command);

/* Attaches with these options, and returns once the session counts. */
test_process *attach(const test_process *program, const char *options);

bool is_approximate(const cJSON *function);

/* 0 if the report does not list the function. */
uint64_t figure_of(const cJSON *report, const char *function, const char *key);

/* Asserts that they differ by less than that share of what is expected. */
void assert_near(uint64_t measured, uint64_t expected, double share);

/* The part of a trace's lcov export that is about one file. */
char *lcov_record(const char *trace_path, const char *file_name);

/* -1 if the record does not list the line. */
long lcov_line_count(const char *record, int line);

/* The number of the first line that contains `part`. */
int line_with(const char *source, const char *part);

#endif
