#include "base/glob.h"
#include "base/text.h"
#include "tests/support/test.h"

#define REPLACED "\xEF\xBF\xBD"

static const struct {
    const char *bytes;
    size_t size;
    const char *repaired;
} damaged[] = {
    {"a\0b", 3, "a" REPLACED "b"},
    {"\xC0\xAF", 2, REPLACED REPLACED},                           /* overlong */
    {"\xED\xA0\x80", 3, REPLACED REPLACED REPLACED},              /* a surrogate */
    {"\xF4\x90\x80\x80", 4, REPLACED REPLACED REPLACED REPLACED}, /* past U+10FFFF */
    {"\xE2\x82", 2, REPLACED REPLACED},                           /* cut short */
    {"caf\xE9!", 5, "caf" REPLACED "!"},                          /* Latin-1 */
};

START_TEST(invalid_utf8_is_replaced)
{
    bp_buffer text = {0};
    bp_utf8_put_repaired(&text, damaged[_i].bytes, damaged[_i].size);
    ck_assert_str_eq(bp_buffer_text(&text), damaged[_i].repaired);
    ck_assert(bp_utf8_is_valid(text.bytes, text.size));
    bp_buffer_fini(&text);
}
END_TEST

START_TEST(utf16_carries_every_plane)
{
    bp_buffer units = {0};
    bp_buffer text = {0};
    bp_utf16_put(&units, "aé€😀");
    ck_assert_uint_eq(units.size, 12);
    ck_assert_mem_eq(units.bytes, "a\0\xE9\0\xAC\x20\x3D\xD8\x00\xDE\0", 12);
    bp_cursor cursor = bp_cursor_over(units.bytes, units.size);
    bp_utf16_read(&cursor, &text);
    ck_assert_str_eq(bp_buffer_text(&text), "aé€😀");
    ck_assert(!cursor.failed && cursor.left == 0);
    bp_buffer_fini(&units);
    bp_buffer_fini(&text);
}
END_TEST

START_TEST(a_lone_surrogate_is_replaced_and_a_missing_end_fails)
{
    bp_buffer text = {0};
    bp_cursor cursor = bp_cursor_over("\x3D\xD8x\0", 4);
    bp_utf16_read(&cursor, &text);
    ck_assert_str_eq(bp_buffer_text(&text), REPLACED "x");
    ck_assert(cursor.failed);
    bp_buffer_fini(&text);
}
END_TEST

static const struct {
    const char *pattern;
    const char *text;
    bool matches;
} globs[] = {
    {"*", "", true},
    {"*.lua", "a/b.lua", true},
    {"*.lua", "b.luac", false},
    {"gr??e", "größe", true},
    {"a*b*c", "abxbc", true},
    {"a*b*c", "acb", false},
    {"[host]", "[host]", true},
    {"[host]", "h", false},
    {"?", "", false},
};

START_TEST(globs_know_stars_and_question_marks_only)
{
    ck_assert(bp_glob_matches(globs[_i].pattern, globs[_i].text) == globs[_i].matches);
}
END_TEST

static const struct {
    const char *glob;
    bool selects;
} choices[] = {
    {"Cart.Add", true},
    {"*.Add(int)", true},
    {"Add", false},
    {"shop", true},
    {"cart.cs", true},
    {"art.cs", false},
    {"/srv/*", true},
    {"/srv/app/", true},
    {"/app/*", false},
    {"app/*", true},
    {"./app/bin/*.dll", true},
    {"../src/", true},
    {"pp/*", false},
    {"*/src/*", true},
    {"s*", true},
    {"a*", false},
    {"shop!Cart.Add", true},
    {"src/*!*.Add", true},
    {"src/*!*.Remove", false},
    {"lib/*!*.Add", false},
    {"sh*Add", true},
};

START_TEST(one_rule_chooses_functions_by_name_or_place)
{
    const bp_glob_function add = {.name = "Cart.Add(int)",
                                  .module_name = "shop",
                                  .module_path = "/srv/app/bin/Shop.dll",
                                  .source_path = "/srv/app/src/cart.cs"};
    ck_assert_msg(bp_glob_selects_function(choices[_i].glob, &add) == choices[_i].selects, "%s",
                  choices[_i].glob);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("text");
    TCase *tests = test_case(suite, "text");
    tcase_add_loop_test(tests, invalid_utf8_is_replaced, 0, BP_COUNT_OF(damaged));
    tcase_add_test(tests, utf16_carries_every_plane);
    tcase_add_test(tests, a_lone_surrogate_is_replaced_and_a_missing_end_fails);
    tcase_add_loop_test(tests, globs_know_stars_and_question_marks_only, 0, BP_COUNT_OF(globs));
    tcase_add_loop_test(tests, one_rule_chooses_functions_by_name_or_place, 0,
                        BP_COUNT_OF(choices));
    return suite;
}
