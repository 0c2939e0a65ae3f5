#include "server/support/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/array.h"

#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)
#define LARGEST_QUANTITY 9e18

typedef struct {
    const char *name;
    uint64_t factor;
} unit;

static const unit time_units[] = {{"ns", 1},
                                  {"us", 1000},
                                  {"µs", 1000}, /* the micro sign */
                                  {"μs", 1000}, /* the Greek letter */
                                  {"ms", NS_PER_MS},
                                  {"s", NS_PER_SECOND},
                                  {"sec", NS_PER_SECOND},
                                  {"secs", NS_PER_SECOND},
                                  {"second", NS_PER_SECOND},
                                  {"seconds", NS_PER_SECOND},
                                  {"m", NS_PER_MINUTE},
                                  {"min", NS_PER_MINUTE},
                                  {"mins", NS_PER_MINUTE},
                                  {"minute", NS_PER_MINUTE},
                                  {"minutes", NS_PER_MINUTE},
                                  {"h", NS_PER_HOUR},
                                  {"hour", NS_PER_HOUR},
                                  {"hours", NS_PER_HOUR},
                                  {"d", NS_PER_DAY},
                                  {"day", NS_PER_DAY},
                                  {"days", NS_PER_DAY},
                                  {NULL, 0}};

static const unit size_units[] = {{"", 1},         {"b", 1},         {"k", 1 << 10},
                                  {"kb", 1 << 10}, {"kib", 1 << 10}, {"m", 1 << 20},
                                  {"mb", 1 << 20}, {"mib", 1 << 20}, {"g", 1 << 30},
                                  {"gb", 1 << 30}, {"gib", 1 << 30}, {NULL, 0}};

static bool is_digit(char character)
{
    return isdigit((unsigned char)character) != 0;
}

bool units_parse_count(const char *text, uint64_t *count)
{
    uint64_t value = 0;
    const char *next = text;
    for (; is_digit(*next); next++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *next - '0', &value))
            return false;
    if (next == text || *next)
        return false;
    *count = value;
    return true;
}

/* A comma is a decimal mark, except in "1,000", which could mean two things and is refused. */
static bool read_decimal(const char **text, double *value)
{
    const char *next = *text;
    double digits = 0;
    double scale = 1;
    for (; is_digit(*next); next++)
        digits = digits * 10 + (*next - '0');
    if (*next == ',' && digits > 0 && strspn(next + 1, "0123456789") == 3)
        return false;
    if ((*next == '.' || *next == ',') && is_digit(next[1]))
        for (next++; is_digit(*next); next++, scale *= 10)
            digits = digits * 10 + (*next - '0');
    if (next == *text || !(digits / scale < LARGEST_QUANTITY))
        return false;
    *value = digits / scale;
    *text = next;
    return true;
}

static bool read_quantity(const char **text, const unit *units, double *value)
{
    if (!read_decimal(text, value))
        return false;
    const char *name = *text + strspn(*text, " ");
    size_t length = strcspn(name, "0123456789 ");
    for (; units->name; units++) {
        if (strlen(units->name) == length && strncasecmp(units->name, name, length) == 0) {
            *value *= (double)units->factor;
            *text = name + length + strspn(name + length, " ");
            return true;
        }
    }
    return false;
}

static bool round_quantity(double value, uint64_t *rounded)
{
    if (value >= LARGEST_QUANTITY)
        return false;
    *rounded = (uint64_t)(value + 0.5);
    return true;
}

/* Two fields are refused: .NET reads them as hours and minutes, and people as minutes and seconds.
 */
static bool parse_clock_time(const char *text, uint64_t *ns)
{
    static const uint64_t factors[] = {NS_PER_DAY, NS_PER_HOUR, NS_PER_MINUTE, NS_PER_SECOND};
    size_t colons = 0;
    for (const char *next = text; *next; next++)
        colons += *next == ':';
    if (colons != 2 && colons != 3)
        return false;
    double total = 0;
    for (size_t field = 3 - colons; field < 4; field++) {
        double value = 0;
        if (!read_decimal(&text, &value) || *text++ != (field < 3 ? ':' : 0))
            return false;
        total += value * (double)factors[field];
    }
    return round_quantity(total, ns);
}

bool units_parse_duration(const char *text, uint64_t *ns)
{
    if (strchr(text, ':'))
        return parse_clock_time(text, ns);
    double value = 0;
    const char *rest = text;
    if (read_decimal(&rest, &value) && !*rest)
        return round_quantity(value * (double)NS_PER_SECOND, ns);
    double total = 0;
    do {
        if (!read_quantity(&text, time_units, &value))
            return false;
        total += value;
    } while (*text);
    return round_quantity(total, ns);
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
    double value = 0;
    return read_quantity(&text, size_units, &value) && !*text && round_quantity(value, bytes);
}

bool units_parse_decimal(const char *text, double *value)
{
    return read_decimal(&text, value) && (!*text || strcmp(text, "%") == 0);
}

units_text units_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    units_text result = {{0}};
    char *next = result.text;
    for (int index = 0; index < length; index++) {
        if (index > 0 && (length - index) % 3 == 0)
            *next++ = ',';
        *next++ = digits[index];
    }
    return result;
}

units_text units_format(const char *format, ...)
{
    units_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

/* The program never sets LC_NUMERIC, so printf's decimal mark is always a point. */
static units_text with_three_digits(double value, const char *name)
{
    return units_format("%.*f %s", (value < 99.95) + (value < 9.995), value, name);
}

units_text units_duration(uint64_t ns)
{
    if (ns < 1000)
        return units_format("%" PRIu64 " %s", ns, ns == 0 ? "s" : "ns");
    if (ns < 999500)
        return with_three_digits((double)ns / 1e3, "us");
    if (ns < 999500000)
        return with_three_digits((double)ns / 1e6, "ms");
    return with_three_digits((double)ns / 1e9, "s");
}

units_text units_size(uint64_t bytes)
{
    static const char *const names[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < 1024)
        return units_format("%" PRIu64 " B", bytes);
    double value = (double)bytes / 1024;
    size_t index = 0;
    for (; value >= 1024 && index + 1 < BP_COUNT_OF(names); index++)
        value /= 1024;
    return with_three_digits(value, names[index]);
}

units_text units_percent(uint64_t part, uint64_t whole)
{
    return units_format("%.1f%%", whole ? 100.0 * (double)part / (double)whole : 0.0);
}

units_text units_counted(uint64_t count, const char *noun)
{
    return units_format("%s %s%s", units_count(count).text, noun, count == 1 ? "" : "s");
}
