/* Traces that release 1.0 wrote, each beside what its `report --json` printed. */
#include "tests/support/test.h"

static const char *const names[] = {"lua", "stock-lua", "python", "mono", "browser", "merged"};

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

static const char *path_of(const char *name, const char *extension)
{
    return test_source_path(test_format("tests/compatibility/1.0/traces/%s.%s", name, extension));
}

START_TEST(an_old_trace_gives_the_report_that_it_gave)
{
    const cJSON *expected = test_json(test_read_file(path_of(names[_i], "json"), NULL));
    ck_assert_int_gt(cJSON_GetArraySize(json_member(expected, "functions")), 0);
    const char *difference = find_difference(expected, test_report(path_of(names[_i], "nettrace")));
    ck_assert_msg(!difference, "%s differs at %s", names[_i], difference);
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
    tcase_add_loop_test(tests, an_old_trace_gives_the_report_that_it_gave, 0, BP_COUNT_OF(names));
    tcase_add_test(tests, only_an_added_key_is_no_difference);
    return suite;
}
