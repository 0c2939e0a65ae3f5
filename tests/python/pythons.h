/* What the Python suites share. Each test is a loop test, run once with each Python. */
#ifndef TESTS_PYTHON_PYTHONS_H
#define TESTS_PYTHON_PYTHONS_H

#include "tests/support/test.h"

enum { OLDEST_PYTHON, NEWEST_PYTHON, PYTHON_COUNT };

/* For test_suite(): skips unless the Pythons are installed and the host is built. */
void require_pythons(void);

#define add_python_test(tests, test) tcase_add_loop_test(tests, test, 0, PYTHON_COUNT)

/* Makes `python` that interpreter, and blockpipe-python run it. Both can import the built package
 * and the files of programs/, whose folder is $PROGRAMS. */
void use_python(int which);

/* Starts a program that prints "ready" once it is attachable, and waits for that. */
test_process *start_when_ready(const char *command);

/* Attaches with these options, and returns once the session counts. */
test_process *attach(const test_process *program, const char *options);

bool is_approximate(const cJSON *function);

/* The part of a trace's lcov export that is about one file. */
char *lcov_record(const char *trace_path, const char *file_name);

/* -1 if the record does not list the line. */
long lcov_line_count(const char *record, int line);

/* The number of the first line that contains `part`. */
int line_with(const char *source, const char *part);

#endif
