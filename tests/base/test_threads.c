#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/own_thread.h"
#include "base/proc_stat.h"
#include "tests/support/test.h"

static void *describe_self(void *facts)
{
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    if (sigismember(&blocked, SIGTERM))
        *(bp_proc_stat *)facts = bp_proc_stat_load("/proc/thread-self/stat");
    return NULL;
}

static bp_proc_stat describe_thread(const char *role)
{
    pthread_t thread;
    bp_proc_stat facts = {0};
    ck_assert_int_eq(bp_own_thread_start(&thread, role, describe_self, &facts), 0);
    pthread_join(thread, NULL);
    return facts;
}

START_TEST(a_thread_of_any_role_is_known_as_ours)
{
    ck_assert_str_eq(describe_thread("a new host's").name, "blockpipe:a new");
    ck_assert(bp_is_own_thread(describe_thread("io").name));
    pthread_setname_np(pthread_self(), "blockpipe-lua");
    ck_assert_str_eq(describe_thread(NULL).name, "blockpipe-lua");
    ck_assert(!bp_is_own_thread("blockpipe-lua"));
}
END_TEST

START_TEST(a_name_cannot_pass_for_other_fields)
{
    const char *start = test_run_ok("cut -d' ' -f22 /proc/%d/stat | tr -d '\\n'", getpid());
    pthread_setname_np(pthread_self(), "a) Z (b\n) S 1");
    bp_proc_stat facts = bp_proc_stat_load("/proc/self/stat");
    ck_assert_uint_eq(facts.id, (uint64_t)getpid());
    ck_assert_str_eq(facts.name, "a) Z (b\n) S 1");
    ck_assert_int_eq(facts.state, 'R');
    ck_assert_uint_eq(facts.parent, (uint64_t)getppid());
    ck_assert_str_eq(test_format("%llu", (unsigned long long)facts.start_ticks), start);
}
END_TEST

START_TEST(another_file_gives_nothing)
{
    test_write_file("cut", "12 (name)");
    ck_assert_uint_eq(bp_proc_stat_load("cut").id, 0);
    ck_assert_int_eq(bp_proc_stat_load("absent").state, 0);
    ck_assert_int_eq(bp_proc_stat_read(-1).state, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("threads");
    tcase_add_test(test_case(suite, "names"), a_thread_of_any_role_is_known_as_ours);
    TCase *files = test_case(suite, "stat");
    tcase_add_test(files, a_name_cannot_pass_for_other_fields);
    tcase_add_test(files, another_file_gives_nothing);
    return suite;
}
