#include "server/support/units.h"
#include "tests/support/test.h"

static const struct {
    const char *text;
    uint64_t ms;
} durations[] = {
    {"10", 10000},           {"10s", 10000},
    {"500ms", 500},          {"2000\xC2\xB5s", 2},
    {"2000\xCE\xBCs", 2},    {"2m", 120000},
    {"2 min", 120000},       {"1.5s", 1500},
    {"1,5s", 1500},          {"0,250", 250},
    {"10S", 10000},          {"1h30m", 5400000},
    {"00:00:10", 10000},     {"00:00:00:10", 10000},
    {"01:02:03.5", 3723500}, {"1:00:00:00", 86400000},
    {"10 seconds", 10000},   {"1 hour 2 Minutes", 3720000},
};

START_TEST(durations_are_read_as_people_type_them)
{
    uint64_t ns = 0;
    ck_assert_msg(units_parse_duration(durations[_i].text, &ns), "%s", durations[_i].text);
    ck_assert_uint_eq(ns, durations[_i].ms * NS_PER_MS);
}
END_TEST

static const char *const refused[] = {"",     "s",       "-1",  "ten", "10x",    "1e3",
                                      "1:30", "1,000ms", "1s2", "1.",  "1:2:3:", "99999999999999d"};

START_TEST(unclear_durations_are_refused)
{
    uint64_t ns = 0;
    ck_assert_msg(!units_parse_duration(refused[_i], &ns), "%s", refused[_i]);
}
END_TEST

START_TEST(sizes_counts_and_decimals_are_read)
{
    uint64_t value = 0;
    double decimal = 0;
    ck_assert(units_parse_size("1.5 MB", &value) && value == 1572864);
    ck_assert(units_parse_size("64k", &value) && value == 65536);
    ck_assert(units_parse_size("4096", &value) && value == 4096);
    ck_assert(!units_parse_size("5 parsecs", &value));
    ck_assert(units_parse_count("18446744073709551615", &value) && value == UINT64_MAX);
    ck_assert(!units_parse_count("18446744073709551616", &value));
    ck_assert(units_parse_decimal("99,5%", &decimal) && decimal == 99.5);
}
END_TEST

START_TEST(quantities_are_shown_with_three_digits)
{
    ck_assert_str_eq(units_count(1234567).text, "1,234,567");
    ck_assert_str_eq(units_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    ck_assert_str_eq(units_duration(1250000000).text, "1.25 s");
    ck_assert_str_eq(units_duration(999999999).text, "1.00 s");
    ck_assert_str_eq(units_duration(45600000).text, "45.6 ms");
    ck_assert_str_eq(units_size(3565158).text, "3.40 MiB");
    ck_assert_str_eq(units_percent(1, 8).text, "12.5%");
    ck_assert_str_eq(units_percent(0, 0).text, "0.0%");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("units");
    TCase *tests = test_case(suite, "units");
    tcase_add_loop_test(tests, durations_are_read_as_people_type_them, 0, BP_COUNT_OF(durations));
    tcase_add_loop_test(tests, unclear_durations_are_refused, 0, BP_COUNT_OF(refused));
    tcase_add_test(tests, sizes_counts_and_decimals_are_read);
    tcase_add_test(tests, quantities_are_shown_with_three_digits);
    return suite;
}
