#include "tests/profile/expectations.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/hash.h"
#include "server/report/report_json.h"

#define LARGEST_SEED_BYTES 16384

static bool is_displayed_as(const cJSON *function, const char *displayed)
{
    const char *module = json_text(function, "module");
    const char *name = json_text(function, "name");
    size_t size = strlen(module);
    if (strcmp(displayed, "?") == 0)
        return strcmp(name, "?") == 0;
    return strncasecmp(displayed, module, size) == 0 && displayed[size] == '!' &&
           strcmp(displayed + size + 1, name) == 0;
}

static void assert_list_agrees(const cJSON *functions, const char *key, const cJSON *list,
                               bool whole)
{
    const cJSON *entry = NULL;
    const cJSON *function = NULL;
    uint64_t least = UINT64_MAX;
    cJSON_ArrayForEach (entry, list) {
        const char *displayed = json_text(entry, "method");
        uint64_t found = 0;
        for (function = functions->child; function && !found; function = function->next)
            if (is_displayed_as(function, displayed))
                found = json_number(function, key);
        uint64_t wanted = json_number(entry, "samples");
        ck_assert_msg(found == wanted, "%s of %s: %" PRIu64 ", not %" PRIu64, key, displayed, found,
                      wanted);
        least = wanted < least ? wanted : least;
    }
    int above = 0;
    cJSON_ArrayForEach (function, functions)
        above += json_number(function, key) > (whole || least == UINT64_MAX ? 0 : least);
    ck_assert_int_le(above, cJSON_GetArraySize(list));
}

void assert_report_agrees(const cJSON *report, const cJSON *expected, bool whole_lists)
{
    static const char *const keys[] = {"event_count", "lost_events", "sample_count"};
    for (size_t index = 0; index < BP_COUNT_OF(keys); index++)
        ck_assert_uint_eq(json_number(report, keys[index]), json_number(expected, keys[index]));
    ck_assert(
        cJSON_Compare(json_member(report, "complete"), json_member(expected, "complete"), true));
    ck_assert_int_eq(cJSON_GetArraySize(json_member(report, "threads")),
                     json_number(expected, "sampled_threads"));
    if (json_number(expected, "sample_count") > 0)
        ck_assert_uint_eq(json_number(report, "unresolved_samples"),
                          json_number(expected, "samples_with_unresolved_frame"));
    const cJSON *functions = json_member(report, "functions");
    assert_list_agrees(functions, "self_samples", json_member(expected, "top_exclusive"),
                       whole_lists);
    assert_list_agrees(functions, "total_samples", json_member(expected, "top_inclusive"),
                       whole_lists);
}

/* The fuzzer starts from the traces that the tests make. */
static void keep_as_seed(const void *bytes, size_t size)
{
    const char *folder = getenv("BLOCKPIPE_SEED_FOLDER");
    if (folder && size < LARGEST_SEED_BYTES)
        test_write_bytes(test_format("%s/%016" PRIx64, folder, bp_fingerprint(0, bytes, size)),
                         bytes, size);
}

profile *profile_of(const void *bytes, size_t size, const profile_selection *selection)
{
    keep_as_seed(bytes, size);
    profile_store *store = profile_store_create(selection != NULL);
    bp_error error;
    ck_assert_msg(profile_store_feed(store, bytes, size, &error) == 0, "%s", error.message);
    profile *built = profile_store_query(store, selection);
    profile_store_destroy(store);
    assert_profile_is_sound(built);
    return built;
}

const profile_function *function_named(const profile *source, const char *name)
{
    const profile_function *found = NULL;
    for (size_t index = 0; index < source->functions.count; index++)
        if (strcmp(source->functions.items[index].name, name) == 0) {
            ck_assert_msg(!found, "two functions are named %s", name);
            found = &source->functions.items[index];
        }
    ck_assert_msg(found, "no function is named %s", name);
    return found;
}

char *profile_as_text(const profile *source)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    report_put_json(&(json_writer){.stream = stream}, source);
    for (size_t index = 0; index < source->stacks.count; index++) {
        const profile_stack *stack = &source->stacks.items[index];
        fprintf(stream, "\n%" PRIu32 " %d %" PRIu64 " %" PRIu64 ":", stack->thread, stack->waiting,
                stack->samples, stack->ns);
        for (uint32_t depth = 0; depth < stack->depth; depth++) {
            const profile_location *location = &source->locations.items[stack->locations[depth]];
            fprintf(stream, " %" PRIu32 "+%" PRIu32, location->function, location->offset);
        }
    }
    fclose(stream);
    return test_keep(text);
}

void assert_profile_is_sound(const profile *source)
{
    bool sound = true;
    profile_sum time = {0};
    uint64_t unclaimed = 0;
    for (size_t index = 0; index < source->stacks.count; index++) {
        const profile_stack *stack = &source->stacks.items[index];
        sound &= stack->thread < source->threads.count;
        for (uint32_t depth = 0; depth < stack->depth; depth++)
            sound &= stack->locations[depth] < source->locations.count;
        profile_sum_add(&time, stack);
        unclaimed += stack->depth > 0 ? stack->samples : 0;
    }
    for (size_t index = 0; index < source->locations.count; index++)
        sound &= source->locations.items[index].function < source->functions.count;
    for (size_t index = 0; index < source->functions.count; index++) {
        const profile_function *function = &source->functions.items[index];
        sound &= function->module < source->modules.count;
        sound &= function->self.samples <= function->total.samples;
        sound &= function->total.samples <= time.samples;
        unclaimed -= function->self.samples;
    }
    ck_assert(sound && unclaimed == 0 && memcmp(&time, &source->time, sizeof time) == 0);
}
