#include "tests/support/fixture.h"
#include "tests/support/test.h"

static void delete_json(void *json)
{
    cJSON_Delete(json);
}

cJSON *test_json(const char *text)
{
    cJSON *json = cJSON_ParseWithOpts(text, NULL, true);
    ck_assert_msg(json, "not JSON:\n%.4000s", text);
    return test_defer(delete_json, json);
}

/* These test before they assert, since every passing assertion of Check writes to a file. */
cJSON *json_member(const cJSON *object, const char *key)
{
    cJSON *member = cJSON_GetObjectItemCaseSensitive(object, key);
    if (!member)
        ck_abort_msg("no key \"%s\"", key);
    return member;
}

uint64_t json_number(const cJSON *object, const char *key)
{
    const cJSON *member = json_member(object, key);
    if (!cJSON_IsNumber(member) || member->valuedouble < 0)
        ck_abort_msg("\"%s\" is not a count", key);
    return (uint64_t)member->valuedouble;
}

const char *json_text(const cJSON *object, const char *key)
{
    const cJSON *member = json_member(object, key);
    if (!cJSON_IsString(member))
        ck_abort_msg("\"%s\" is not a string", key);
    return member->valuestring;
}

cJSON *report_of(const char *arguments)
{
    return test_json(test_run_ok("blockpipe report --json %s", arguments));
}

cJSON *test_report(const char *trace_path)
{
    return test_json(test_run_ok("blockpipe report --json '%s'", trace_path));
}

cJSON *report_find_function(const cJSON *report, const char *name)
{
    for (cJSON *function = json_member(report, "functions")->child; function;
         function = function->next)
        if (strcmp(json_text(function, "name"), name) == 0)
            return function;
    return NULL;
}

cJSON *report_function(const cJSON *report, const char *name)
{
    cJSON *function = report_find_function(report, name);
    ck_assert_msg(function, "the report has no function \"%s\"", name);
    return function;
}
