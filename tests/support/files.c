/* Files, text and waiting. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "tests/support/test.h"

enum { PATIENCE_MS = 60000, POLL_MICROSECONDS = 5000 };

bool test_file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

char *test_read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file, "cannot read %s", path);
    bp_buffer content = {0};
    char chunk[65536];
    for (size_t got; (got = fread(chunk, 1, sizeof chunk, file)) > 0;)
        bp_buffer_put(&content, chunk, got);
    fclose(file);
    if (size)
        *size = content.size;
    return test_keep(bp_buffer_take_text(&content));
}

void test_write_bytes(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    ck_assert_msg(file, "cannot write %s", path);
    if (size > 0)
        ck_assert_uint_eq(fwrite(bytes, 1, size, file), size);
    ck_assert_int_eq(fclose(file), 0);
}

void test_write_file(const char *path, const char *text)
{
    test_write_bytes(path, text, strlen(text));
}

uint64_t test_random(uint64_t *state)
{
    *state += 0x9E3779B97F4A7C15U;
    return bp_hash_number(bp_hash_number(*state));
}

void test_assert_contains(const char *text, const char *part, bool wanted, const char *file,
                          int line)
{
    ck_assert_msg((strstr(text, part) != NULL) == wanted, "%s:%d: expected %s\"%s\" in:\n%.8000s",
                  file, line, wanted ? "" : "no ", part, text);
}

uint64_t test_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void test_keep_waiting(uint64_t started_ms, const char *condition, const char *file, int line)
{
    if (test_now_ms() - started_ms > PATIENCE_MS)
        ck_abort_msg("%s:%d: gave up waiting for: %s", file, line, condition);
    usleep(POLL_MICROSECONDS);
}
