/* Which labels, such as tests, ran some lines. */
#ifndef SERVER_COVERAGE_TESTS_H
#define SERVER_COVERAGE_TESTS_H

#include <stdio.h>

#include "server/coverage/coverage.h"

/* The coverage is settled, and has kept its labels. */
typedef struct {
    const coverage *result;
    bool *chosen; /* for each label */
} test_choice;

void test_choice_init(test_choice *choice, const coverage *result);
void test_choice_fini(test_choice *choice);

/* Adds those that ran FILE, FILE:LINE or FILE:FIRST-LAST. */
int test_choice_add_place(test_choice *choice, const char *place, bp_error *error);

/* Adds those that a unified diff needs, whose old side is the code that was recorded. Where a
 * change is to no listed line, the lines on both sides of it stand in. Where it is to a line that
 * ran outside every test, or only in those that loaded its file, all that ran some line of its file
 * are needed. The path may be "-". */
int test_choice_add_diff(test_choice *choice, const char *path, bp_error *error);

/* In order, one a line or as JSON. */
void test_choice_print(const test_choice *choice, bool as_json, FILE *stream);

#endif
