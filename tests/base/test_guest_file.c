#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/guest_file.h"
#include "tests/support/test.h"

static bool another_process_can_lock(const char *path)
{
    pid_t child = fork();
    if (child == 0)
        _exit(lockf(open(path, O_RDWR), F_TLOCK, 0) == 0 ? 0 : 1);
    int status = 0;
    return waitpid(child, &status, 0) == child && status == 0;
}

static int read_once(const char *path)
{
    char text[8] = "";
    int descriptor = bp_guest_file_open(path);
    ck_assert_int_eq(pread(descriptor, text, sizeof text - 1, 0), 4);
    ck_assert_str_eq(text, "text");
    bp_guest_file_close(descriptor);
    return descriptor;
}

START_TEST(reading_leaves_a_lock_in_force_and_keeps_one_descriptor)
{
    test_write_file("locked", "text");
    test_write_file("plain", "text");
    ck_assert_int_eq(lockf(open("locked", O_RDWR), F_TLOCK, 0), 0);
    int kept = read_once("locked");
    ck_assert_int_eq(read_once("locked"), kept);
    ck_assert(!another_process_can_lock("locked"));
    ck_assert_int_lt(fcntl(read_once("plain"), F_GETFD), 0);

    ck_assert_int_eq(dup2(open("/dev/null", O_RDONLY), kept), kept);
    ck_assert(another_process_can_lock("locked"));
    ck_assert_int_ne(read_once("locked"), kept);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("guest files");
    tcase_add_test(test_case(suite, "locks"),
                   reading_leaves_a_lock_in_force_and_keeps_one_descriptor);
    return suite;
}
