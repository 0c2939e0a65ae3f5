/* Quantities as people type and read them, whatever the locale. */
#ifndef SERVER_SUPPORT_UNITS_H
#define SERVER_SUPPORT_UNITS_H

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

/* Digits only. */
bool units_parse_count(const char *text, uint64_t *count);

/* "10" (seconds), "1.5s", "500ms", "2m", "1h30m", or [days:]hours:minutes:seconds. */
bool units_parse_duration(const char *text, uint64_t *ns);

/* "4096", "64K", "1.5 MB", "2GiB"; every unit is a power of 1024. */
bool units_parse_size(const char *text, uint64_t *bytes);

/* "2", "0.5" or "0,5", with an optional "%" that changes nothing. */
bool units_parse_decimal(const char *text, double *value);

typedef struct {
    char text[64];
} units_text;

units_text units_count(uint64_t count);                  /* 1,234,567 */
units_text units_duration(uint64_t ns);                  /* 1.25 s */
units_text units_size(uint64_t bytes);                   /* 3.4 MiB */
units_text units_percent(uint64_t part, uint64_t whole); /* 12.5% */

units_text units_counted(uint64_t count, const char *noun); /* 1 sample; 1,234 samples */

/* Any short text. What does not fit is left out. */
units_text units_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A sum that stops at the largest number rather than wrap. */
static inline uint64_t units_sum(uint64_t left, uint64_t right)
{
    return left > UINT64_MAX - right ? UINT64_MAX : left + right;
}

#endif
