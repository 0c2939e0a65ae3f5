#include "tests/python/pythons.h"

#include <stdlib.h>
#include <unistd.h>

static const char *const folders[INSTALLED_COUNT] = {"python3.12", "python3.15", "python3.13",
                                                     "python3.14", "python-3.14.0"};

void require_pythons(void)
{
    for (int which = 0; which < INSTALLED_COUNT; which++)
        test_require(test_file_exists(test_deps_path(folders[which])),
                     test_format("%s is not installed", folders[which]));
    test_require(test_file_exists(test_build_path("bin/blockpipe-python")),
                 "the Python host is not built");
}

void use_python(int which)
{
    const char *programs = test_source_path("tests/python/programs");
    const char *folder = test_deps_path(folders[which]);
    if (getenv("BLOCKPIPE_TEST_PYTHON_PREFIX"))
        folder = getenv("BLOCKPIPE_TEST_PYTHON_PREFIX");
    setenv("PATH", test_format("%s/bin:%s", folder, getenv("PATH")), 1);
    setenv("BLOCKPIPE_PYTHON", test_format("%s/bin/python", folder), 1);
    setenv("PROGRAMS", programs, 1);
    setenv("PYTHONPATH", test_format("%s:%s", test_build_path("lib/blockpipe/python"), programs),
           1);
    setenv("PYTHONDONTWRITEBYTECODE", "1", 1);
    setenv("PYTHONUNBUFFERED", "1", 1);
    setenv("PYTHONHASHSEED", "1", 1);
#ifdef __SANITIZE_ADDRESS__
    /* The interpreter is not built with the sanitizer, and does not free everything. */
    setenv("LD_PRELOAD", test_run_ok("printf %%s \"$(cc -print-file-name=libasan.so)\""), 1);
    setenv("ASAN_OPTIONS", "detect_leaks=0", 1);
    setenv("PYTHONMALLOC", "malloc", 1);
#endif
}

test_process *start_when_ready(const char *command)
{
    test_process *program = test_start("%s", command);
    test_wait_for_out(program, "ready\n");
    return program;
}

test_process *attach(const test_process *program, const char *options)
{
    return start_collect(test_format("-p %d %s", program->pid, options));
}

bool is_approximate(const cJSON *function)
{
    return cJSON_IsTrue(json_member(function, "approximate"));
}

uint64_t figure_of(const cJSON *report, const char *function, const char *key)
{
    const cJSON *found = report_find_function(report, function);
    return found ? json_number(found, key) : 0;
}

void assert_near(uint64_t measured, uint64_t expected, double share)
{
    ck_assert_double_eq_tol((double)measured / (double)expected, 1, share);
}

char *lcov_record(const char *trace_path, const char *file_name)
{
    test_run_ok("blockpipe export %s --format lcov -o lines.info", trace_path);
    char *record = strstr(test_read_file("lines.info", NULL), test_format("/%s\n", file_name));
    ck_assert_msg(record, "lcov has nothing on %s", file_name);
    *strstr(record, "end_of_record") = '\0';
    return record;
}

long lcov_line_count(const char *record, int line)
{
    const char *key = test_format("\nDA:%d,", line);
    const char *found = strstr(record, key);
    return found ? strtol(found + strlen(key), NULL, 10) : -1;
}

int line_with(const char *source, const char *part)
{
    const char *found = strstr(source, part);
    ck_assert_msg(found, "no line has %s", part);
    int line = 1;
    for (; source < found; source++)
        line += *source == '\n';
    return line;
}
