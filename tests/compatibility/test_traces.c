/* Traces that each release wrote, beside the JSON that it printed for them. */
#include "tests/support/test.h"

static const struct {
    const char *release;
    const char *expected;
    const char *arguments;
} questions[] = {
    {"1.0", "lua", "report lua.nettrace"},
    {"1.0", "stock-lua", "report stock-lua.nettrace"},
    {"1.0", "python", "report python.nettrace"},
    {"1.0", "mono", "report mono.nettrace"},
    {"1.0", "browser", "report browser.nettrace"},
    {"1.0", "merged", "report merged.nettrace"},
    {"1.1", "lua", "report lua.nettrace"},
    {"1.1", "luajit", "report luajit.nettrace"},
    {"1.1", "covered", "report covered.nettrace"},
    {"1.1", "merged", "report merged.nettrace"},
    {"1.1", "python", "report python.nettrace.gz --function '*rders*' --top 12"},
    {"1.1", "dotnet", "report dotnet.nettrace.gz --function '*rders*' --top 12"},
    {"1.1", "heap", "heap heap.nettrace"},
    {"1.1", "lua.coverage", "coverage lua.nettrace --loaded-only --path-map /srv/app=\"$PWD\""},
    {"1.1", "covered.coverage",
     "coverage covered.nettrace --loaded-only --path-map /srv/app=\"$PWD\""},
};

/* Gives the path of the first value that `actual` lacks or has otherwise, or NULL. An object may
 * have gained keys. */
static const char *find_difference(const cJSON *expected, const cJSON *actual)
{
    bool is_array = cJSON_IsArray(expected);
    if (!is_array && !cJSON_IsObject(expected))
        return cJSON_Compare(expected, actual, true) ? NULL : "";
    if (!actual || actual->type != expected->type ||
        (is_array && cJSON_GetArraySize(actual) != cJSON_GetArraySize(expected)))
        return "";
    int index = 0;
    for (const cJSON *member = expected->child; member; member = member->next, index++) {
        const char *rest = find_difference(
            member, is_array ? cJSON_GetArrayItem(actual, index)
                             : cJSON_GetObjectItemCaseSensitive(actual, member->string));
        if (rest)
            return is_array ? test_format("[%d]%s", index, rest)
                            : test_format(".%s%s", member->string, rest);
    }
    return NULL;
}

START_TEST(an_old_trace_gives_the_answers_that_it_gave)
{
    const char *folder =
        test_source_path(test_format("tests/compatibility/%s/traces", questions[_i].release));
    const char *path = test_format("%s/%s.json", folder, questions[_i].expected);
    const cJSON *expected = test_json(test_read_file(path, NULL));
    ck_assert_int_gt(cJSON_GetArraySize(expected), 0);
    const char *actual =
        test_run_ok("cd '%s' && blockpipe %s --json", folder, questions[_i].arguments);
    const char *difference = find_difference(expected, test_json(actual));
    ck_assert_msg(!difference, "%s differs at %s", path, difference);
}
END_TEST

START_TEST(only_an_added_key_is_no_difference)
{
    const cJSON *old = test_json("{\"a\": [{\"b\": null}]}");
    ck_assert_ptr_null(find_difference(old, test_json("{\"a\": [{\"b\": null, \"c\": 1}]}")));
    ck_assert_str_eq(find_difference(old, test_json("{\"a\": [{\"b\": 0}]}")), ".a[0].b");
    ck_assert_str_eq(find_difference(old, test_json("{\"a\": [{}]}")), ".a[0].b");
    ck_assert_str_eq(find_difference(old, test_json("{\"a\": [{\"b\": null}, 1]}")), ".a");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("compatibility of traces");
    TCase *tests = test_case(suite, "traces");
    tcase_add_loop_test(tests, an_old_trace_gives_the_answers_that_it_gave, 0,
                        BP_COUNT_OF(questions));
    tcase_add_test(tests, only_an_added_key_is_no_difference);
    return suite;
}
