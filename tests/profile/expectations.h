#ifndef TESTS_PROFILE_EXPECTATIONS_H
#define TESTS_PROFILE_EXPECTATIONS_H

#include "server/profile/store.h"
#include "tests/support/test.h"

/* Compares `report --json` with what TraceEvent found. With `whole_lists`, the report may name no
 * function that TraceEvent's lists lack. */
void assert_report_agrees(const cJSON *report, const cJSON *expected, bool whole_lists);

/* The profile of bytes that must be a valid trace. `selection` may be NULL. */
profile *profile_of(const void *bytes, size_t size, const profile_selection *selection);

/* Fails unless exactly one function has the name. */
const profile_function *function_named(const profile *source, const char *name);

/* The report's JSON and every stack, to compare profiles by. */
char *profile_as_text(const profile *source);

/* Fails if an index leads nowhere, or sums disagree. */
void assert_profile_is_sound(const profile *source);

#endif
