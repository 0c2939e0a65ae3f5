/* What the support files need of each other. */
#ifndef TESTS_SUPPORT_FIXTURE_H
#define TESTS_SUPPORT_FIXTURE_H

#include <stdarg.h>

char *test_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* Calls `release` when the test ends, however it ends, latest first. */
void *test_defer(void (*release)(void *), void *object);

/* The test's directory, wherever the test has moved since. */
const char *test_directory(void);

#endif
