/* What becomes of a process and its children: daemons, forks, exec and sandboxes. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/provider/lifetime.h"
#include "tests/provider/tool.h"

static profile *trace_of(pid_t pid)
{
    return read_trace(test_format("%d.nettrace", pid));
}

static void answer_call(long system_call, uint32_t answer)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)system_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, answer), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
              &(struct sock_fprog){BP_COUNT_OF(steps), steps}) != 0)
        _exit(1);
}

/* ---- Daemons ---- */

/* The second round is on a kernel from before 5.9. */
START_TEST(a_session_outlives_the_closing_of_every_descriptor)
{
    pid_t child = fork();
    if (child == 0) {
        if (_i == 1)
            answer_call(SYS_close_range, SECCOMP_RET_ERRNO | ENOSYS);
        start_recording(BP_DRIVER_THREAD, "out.nettrace");
        bp_function *work = rig_function("work", 2);
        rig_call(work, 2, 3);
        closefrom(0);
        bool is_first = open("its-own", O_WRONLY | O_CREAT, 0600) == 0;
        rig_call(work, 2, 40);
        exit(is_first && rig.warning_count == 0 ? 7 : 1);
    }
    ck_assert_int_eq(wait_for(child), 7);
    ck_assert(read_trace("out.nettrace")->complete);
    assert_calls(read_trace("out.nettrace"), "work", 43);
    ck_assert_str_eq(test_read_file("its-own", NULL), "");
}
END_TEST

static void *work_after_main(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    for (int turn = 0; turn < 200; turn++) /* long enough for several looks at who is left */
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    rig_call(rig_function("work", 1), 1, 5);
    fputs("buffered", fopen("its-own", "w"));
    return NULL;
}

/* LeakSanitizer, which comes next, would miss what only the main thread's stack had held. */
static void exit_with_7(void)
{
    fflush(NULL);
    _exit(7);
}

START_TEST(a_process_ends_with_the_programs_last_thread)
{
    static pthread_t main_thread;
    pid_t child = fork();
    if (child == 0) {
        pthread_t worker;
        main_thread = pthread_self();
        atexit(exit_with_7);
        start_recording(BP_DRIVER_THREAD, "out.nettrace");
        pthread_create(&worker, NULL, work_after_main, &main_thread);
        pthread_detach(worker);
        pthread_exit(NULL);
    }
    ck_assert_int_eq(wait_for(child), 7);
    ck_assert(read_trace("out.nettrace")->complete);
    assert_calls(read_trace("out.nettrace"), "work", 5);
    ck_assert_str_eq(test_read_file("its-own", NULL), "buffered");
}
END_TEST

static bool is_locked_for_others(int file)
{
    struct flock query = {.l_type = F_WRLCK};
    return fcntl(file, F_OFD_GETLK, &query) == 0 && query.l_type == F_WRLCK;
}

START_TEST(an_older_kernel_leaves_us_no_copy_of_a_pipe_and_the_program_its_lock)
{
    int ends[2];
    char byte = 0;
    int locked = open("locked", O_RDWR | O_CREAT, 0600);
    ck_assert_int_eq(fcntl(locked, F_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
    ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);
    answer_call(SYS_close_range, SECCOMP_RET_ERRNO | ENOSYS);
    rig_open(BP_DRIVER_THREAD);
    close(ends[1]);
    ck_assert_int_eq(read(ends[0], &byte, 1), 0);
    ck_assert(is_locked_for_others(locked));
    rig_stop();
}
END_TEST

START_TEST(a_child_that_ran_no_fork_handler_can_exit)
{
    start_recording(BP_DRIVER_THREAD, "out.nettrace");
    bp_function *work = rig_function("work", 2);
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        exit(7);
    ck_assert_int_eq(wait_for(child), 7);
    rig_call(work, 2, 5);
    ck_assert_ptr_nonnull(endpoint_path(getpid()));
    rig_stop();
    assert_calls(read_trace("out.nettrace"), "work", 5);
}
END_TEST

/* The last round has a thread, but its descriptors among the program's. */
START_TEST(a_daemon_can_be_attached_to_and_leaves_nothing_behind)
{
    if (_i == 2)
        setenv("BLOCKPIPE_SANDBOX", "1", 1);
    pid_t child = fork();
    if (child == 0) {
        rig_open(_i % 2);
        closefrom(3);
        mkdir("closed", 0700);
        rig_serve_until(test_file_exists("go"));
        exit(rig.warning_count == 0 ? 7 : 1);
    }
    wait_until(test_file_exists("closed") &&
               test_run("blockpipe collect -p %d -d 1ms -o t.nettrace", child).status == 0);
    ck_assert(read_trace("t.nettrace")->complete);
    test_write_file("go", "");
    ck_assert_int_eq(wait_for(child), 7);
    ck_assert_uint_eq(count_sockets(), 0);
}
END_TEST

enum { FORKERS = 4 };

/* `./dev test --all` has time for the whole number. */
static int forks_of_each(bool is_sandboxed)
{
    return (getenv("BLOCKPIPE_REQUIRE_PEERS") && !is_sandboxed ? 10000 : 600) / FORKERS;
}

/* Its pipes take the numbers that it has closed, and would show any read, write or close of ours.
 */
static bool daemon_is_undisturbed(uint64_t random)
{
    enum { PIPES = 6 };
    int pipes[PIPES][2];
    bp_vm_poll(rig.vm);
    for (volatile uint64_t turn = random % 20000; turn > 0; turn--)
        continue;
    closefrom(3);
    bool is_well = true;
    for (int index = 0; index < PIPES; index++)
        is_well &= pipe2(pipes[index], O_NONBLOCK) == 0 && pipes[index][0] == 3 + 2 * index &&
                   write(pipes[index][1], "x", 1) == 1;
    usleep((useconds_t)(random >> 32) % 300);
    bp_provider_finish(random % 3 == 0 ? rig.provider : NULL);
    char bytes[2];
    for (int index = 0; index < PIPES; index++)
        is_well &= read(pipes[index][0], bytes, sizeof bytes) == 1 && close(pipes[index][1]) == 0;
    return is_well && rig.warning_count == 0;
}

static int fork_daemons(uint64_t seed, bool is_sandboxed)
{
    if (is_sandboxed)
        setenv("BLOCKPIPE_SANDBOX", "1", 1);
    rig_open(is_sandboxed ? BP_DRIVER_HOST : BP_DRIVER_THREAD);
    int failures = 0;
    for (int round = 0; round < forks_of_each(is_sandboxed); round++) {
        uint64_t random = test_random(&seed);
        pid_t child = fork();
        if (child == 0) {
            bool is_well = daemon_is_undisturbed(random);
            if (is_well && random % 16 == 1)
                execl("/bin/true", "true", NULL);
            _exit(is_well ? 0 : 1);
        }
        int status = -1;
        failures += waitpid(child, &status, 0) != child || status != 0;
    }
    rig_stop();
    return failures;
}

/* The forkers keep the cores busy for each other. In the second round the descriptors are among
 * the program's, and its own thread takes the turns. */
START_TEST(many_children_close_their_descriptors_and_exit_or_exec)
{
    pid_t forkers[FORKERS];
    for (size_t index = 0; index < FORKERS; index++)
        if ((forkers[index] = fork()) == 0)
            _exit(fork_daemons(index + 1, _i) == 0 ? 7 : 1);
    for (size_t index = 0; index < FORKERS; index++) {
        int status = 0;
        ck_assert(waitpid(forkers[index], &status, 0) > 0 && WIFEXITED(status));
        ck_assert_int_eq(WEXITSTATUS(status), 7);
    }
    ck_assert_uint_eq(count_sockets(), 0);
}
END_TEST

/* The C library settles the zone at its first conversion of a time, even of one to UTC. */
START_TEST(a_session_leaves_the_choice_of_a_time_zone_to_the_program)
{
    setenv("TZ", "AAA0", 1);
    start_recording(BP_DRIVER_THREAD, "out.nettrace");
    rig_stop();
    setenv("TZ", "BBB-5", 1);
    struct tm date;
    ck_assert_int_eq(localtime_r(&(time_t){0}, &date)->tm_hour, 5);
}
END_TEST

static int record_in_sandbox(long forbidden)
{
    pid_t child = fork();
    if (child == 0) {
        answer_call(forbidden, SECCOMP_RET_KILL_PROCESS);
        start_recording(BP_DRIVER_THREAD, "out.nettrace");
        rig_call(rig_function("work", 2), 2, 8);
        bool is_attachable = tool_stop(tool_collect(""))->complete;
        rig_stop();
        _exit(is_attachable ? 7 : 1);
    }
    return wait_for(child);
}

static const long optional_calls[] = {SYS_close_range, SYS_memfd_create, SYS_getrandom,
                                      SYS_eventfd2, SYS_prctl};

START_TEST(there_is_a_way_round_each_unusual_system_call)
{
    ck_assert_int_eq(record_in_sandbox(optional_calls[_i]), 128 + SIGSYS);
    setenv("BLOCKPIPE_SANDBOX", "1", 1);
    ck_assert_int_eq(record_in_sandbox(optional_calls[_i]), 7);
    assert_calls(read_trace("out.nettrace"), "work", 8);
}
END_TEST

static void leave_socket(const char *name, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, name, sizeof address.sun_path - 1);
    int descriptor = socket(AF_UNIX, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(descriptor, (struct sockaddr *)&address, sizeof address), 0);
    if (listens)
        listen(descriptor, 1);
    else
        close(descriptor);
}

START_TEST(only_dead_sockets_are_swept)
{
    pid_t killed = fork();
    if (killed == 0) {
        rig_open(BP_DRIVER_HOST);
        raise(SIGKILL);
    }
    ck_assert_int_eq(wait_for(killed), 128 + SIGKILL);
    ck_assert_ptr_nonnull(endpoint_path(killed));
    const char *of_reused_pid = test_format("dotnet-diagnostic-%d-1-socket", getppid());
    const char *of_other_container = test_format("dotnet-diagnostic-%d-2-socket", getppid());
    const char *plain_file = test_format("dotnet-diagnostic-%d-3-socket", getppid());
    leave_socket(of_reused_pid, false);
    leave_socket(of_other_container, true);
    test_write_file(plain_file, "");
    rig_open(_i);
    ck_assert_ptr_null(endpoint_path(killed));
    ck_assert(!test_file_exists(of_reused_pid));
    ck_assert(test_file_exists(of_other_container) && test_file_exists(plain_file));
    rig_stop();
}
END_TEST

/* ---- Children ---- */

static int listen_as_tool(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "tool.sock"};
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    listen(listener, 16);
    setenv("DOTNET_DiagnosticPorts", "tool.sock", 1);
    return listener;
}

/* The next connection of that process, behind its advertisement. Others are left open. */
static tool *accept_from(int listener, pid_t pid)
{
    for (;;) {
        int accepted = -1;
        wait_until((accepted = accept(listener, NULL, NULL)) >= 0);
        uint8_t bytes[BP_IPC_ADVERTISEMENT_BYTES];
        bp_ipc_advertisement advertisement;
        if (recv(accepted, bytes, sizeof bytes, MSG_WAITALL) == sizeof bytes &&
            bp_ipc_read_advertisement(bytes, sizeof bytes, &advertisement) == 0 &&
            advertisement.pid == (uint64_t)pid)
            return tool_on(accepted);
    }
}

static tool *collect_and_resume(int listener, pid_t pid, const char *arguments)
{
    tool *client = accept_from(listener, pid);
    tool_ask(client, arguments);
    tool_await_session(client);
    bp_buffer resume = {0};
    bp_ipc_put_empty(&resume, BP_IPC_RESUME);
    tool_send(accept_from(listener, pid), &resume);
    return client;
}

/* As real probes do, this counts only while a session wants it. */
static void call_if_probed(bp_function *function, uint64_t times)
{
    if (rig.probes.counts)
        rig_call(function, 2, times);
}

static void fork_and_call_at_once(bp_driver driver)
{
    rig_open(driver);
    bp_function *work = rig_function("work", 2);
    call_if_probed(work, 1);
    pid_t grandchild = fork();
    if (grandchild == 0) {
        bp_vm_poll(rig.vm);
        call_if_probed(work, 20);
        exit(0);
    }
    test_write_file("grandchild.new", test_format("%d", grandchild));
    rename("grandchild.new", "grandchild");
    exit(wait_for(grandchild) + 7);
}

static pid_t grandchild_pid(void)
{
    wait_until(test_file_exists("grandchild"));
    return (pid_t)strtol(test_read_file("grandchild", NULL), NULL, 10);
}

START_TEST(a_child_waits_for_a_tool_that_wants_children)
{
    int listener = listen_as_tool();
    setenv("BLOCKPIPE_SUSPEND_LIMIT", "600", 1);
    pid_t child = fork();
    if (child == 0)
        fork_and_call_at_once(_i);
    tool *first = collect_and_resume(listener, child, "children=1");
    tool *second = collect_and_resume(listener, grandchild_pid(), "children=1");
    const profile *result = tool_read_to_end(second);
    ck_assert(result->complete && result->losses.told.missed_start_ns == 0);
    assert_calls(result, "work", 20);
    result = tool_read_to_end(first);
    assert_calls(result, "work", 1);
    ck_assert_uint_eq(result->losses.told.missed_children, 0);
    ck_assert_int_eq(wait_for(child), 7);
}
END_TEST

START_TEST(a_child_does_not_wait_for_any_other_tool)
{
    int listener = listen_as_tool();
    setenv("BLOCKPIPE_SUSPEND_LIMIT", "600", 1);
    pid_t child = fork();
    if (child == 0)
        fork_and_call_at_once(_i);
    ck_assert(tool_read_to_end(collect_and_resume(listener, child, ""))->complete);
    ck_assert_int_eq(wait_for(child), 7);
}
END_TEST

START_TEST(a_child_that_cannot_reach_the_tool_is_counted_in_the_parents_trace)
{
    int listener = listen_as_tool();
    setenv("BLOCKPIPE_SUSPEND_LIMIT", "600", 1);
    pid_t child = fork();
    if (child == 0) {
        rig_open(_i);
        pid_t grandchild = chdir("/") == 0 ? fork() : -1;
        if (grandchild == 0) {
            bp_vm_poll(rig.vm);
            exit(0);
        }
        exit(wait_for(grandchild) + 7);
    }
    const profile *result = tool_read_to_end(collect_and_resume(listener, child, "children=1"));
    ck_assert_uint_eq(result->losses.told.missed_children, 1);
    ck_assert_int_eq(wait_for(child), 7);
}
END_TEST

START_TEST(a_missed_start_is_said_in_the_trace)
{
    int listener = listen_as_tool();
    setenv("BLOCKPIPE_SUSPEND_LIMIT", "1ms", 1);
    rig_open(_i);
    rig.now_ns += 1500 * MS;
    tool *late = accept_from(listener, getpid());
    tool_ask(late, "");
    tool_await_session(late);
    ck_assert_uint_eq(tool_stop(late)->losses.told.missed_start_ns, 1500 * MS);
    ck_assert_uint_eq(tool_stop(tool_collect(""))->losses.told.missed_start_ns, 0);
    rig_stop();
}
END_TEST

START_TEST(children_record_into_the_folder_where_the_first_process_began)
{
    start_recording(_i, "{pid}.nettrace");
    bp_function *work = rig_function("work", 2);
    ck_assert(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    pid_t child = fork();
    if (child == 0) {
        bp_vm_poll(rig.vm);
        call_if_probed(work, 6);
        exit(7);
    }
    ck_assert_int_eq(wait_for(child), 7);
    test_process *spawned = test_start("%s 10", test_build_path("examples/tiny-vm"));
    ck_assert_int_eq(test_finish(spawned).status, 0);
    rig_stop();
    ck_assert_int_eq(chdir(".."), 0);
    assert_calls(trace_of(child), "work", 6);
    ck_assert(trace_of(spawned->pid)->complete);
    ck_assert_uint_eq(trace_of(getpid())->losses.told.missed_children, 0);
}
END_TEST

START_TEST(children_without_a_file_of_their_own_are_counted)
{
    start_recording(_i, "out.nettrace");
    for (int runs_code = 0; runs_code < 3; runs_code++) {
        pid_t child = fork();
        if (child == 0) {
            if (runs_code)
                bp_vm_poll(rig.vm);
            exit(7);
        }
        ck_assert_int_eq(wait_for(child), 7);
    }
    rig_stop();
    ck_assert_uint_eq(read_trace("out.nettrace")->losses.told.missed_children, 2);
}
END_TEST

START_TEST(each_program_of_a_process_gets_a_whole_trace)
{
    const char *next = test_build_path("examples/tiny-vm");
    pid_t child = fork();
    if (child == 0) {
        start_recording(_i, "{pid}.nettrace");
        bp_function *work = rig_function("work", 2);
        call_if_probed(work, 5);
        bp_provider_before_exec(rig.provider);
        execl("missing", "missing", NULL);
        bp_provider_after_failed_exec(rig.provider);
        if (errno != ENOENT || !endpoint_path(getpid()))
            _exit(1);
        bp_vm_poll(rig.vm);
        call_if_probed(work, 60);
        bp_provider_before_exec(rig.provider);
        if (!endpoint_path(getpid()) && freopen("/dev/null", "w", stdout))
            execl(next, next, "10", NULL);
        _exit(1);
    }
    ck_assert_int_eq(wait_for(child), 0);
    const profile *second = read_trace(test_format("%d-2.nettrace", child));
    assert_calls(trace_of(child), "work", 5);
    assert_calls(second, "work", 60);
    ck_assert(trace_of(child)->complete && second->complete);
    ck_assert(read_trace(test_format("%d-3.nettrace", child))->complete);
}
END_TEST

START_TEST(a_program_keeps_the_trace_of_the_one_before_it)
{
    const char *next = test_build_path("examples/tiny-vm");
    pid_t child = fork();
    if (child == 0) {
        start_recording(_i, "out.nettrace");
        call_if_probed(rig_function("work", 2), 5);
        bp_provider_before_exec(rig.provider);
        if (freopen("/dev/null", "w", stdout))
            execl(next, next, "10", NULL);
        _exit(1);
    }
    ck_assert_int_eq(wait_for(child), 0);
    assert_calls(read_trace("out.nettrace.1"), "work", 5);
    assert_contains(test_run_ok("blockpipe report out.nettrace"), "tiny-vm");

    test_run_ok("export BLOCKPIPE_OUTPUT=again.nettrace; %s 10; exec %s 10", next, next);
    ck_assert(!test_file_exists("again.nettrace.1"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("provider children");
    TCase *tests = test_case(suite, "daemons");
    if (HAS_OWN_TABLE) {
        tcase_add_loop_test(tests, a_session_outlives_the_closing_of_every_descriptor, 0, 2);
        tcase_add_test(tests, an_older_kernel_leaves_us_no_copy_of_a_pipe_and_the_program_its_lock);
        tcase_add_test(tests, a_child_that_ran_no_fork_handler_can_exit);
        tcase_add_test(tests, a_process_ends_with_the_programs_last_thread);
        tcase_add_loop_test(tests, a_daemon_can_be_attached_to_and_leaves_nothing_behind, 0, 3);
        tcase_add_loop_test(tests, there_is_a_way_round_each_unusual_system_call, 0,
                            BP_COUNT_OF(optional_calls));
        tcase_add_loop_test(test_case(suite, "forks"),
                            many_children_close_their_descriptors_and_exit_or_exec, 0, 2);
    }
    tcase_add_test(tests, a_session_leaves_the_choice_of_a_time_zone_to_the_program);
    tcase_add_loop_test(tests, only_dead_sockets_are_swept, 0, 2);
    tests = test_case(suite, "children");
    tcase_add_loop_test(tests, a_child_waits_for_a_tool_that_wants_children, FIRST_FORKING_DRIVER,
                        2);
    tcase_add_loop_test(tests, a_child_does_not_wait_for_any_other_tool, FIRST_FORKING_DRIVER, 2);
    tcase_add_loop_test(tests, a_child_that_cannot_reach_the_tool_is_counted_in_the_parents_trace,
                        FIRST_FORKING_DRIVER, 2);
    tcase_add_loop_test(tests, children_record_into_the_folder_where_the_first_process_began,
                        FIRST_FORKING_DRIVER, 2);
    tcase_add_loop_test(tests, children_without_a_file_of_their_own_are_counted,
                        FIRST_FORKING_DRIVER, 2);
    tcase_add_loop_test(tests, each_program_of_a_process_gets_a_whole_trace, 0, 2);
    tcase_add_loop_test(tests, a_program_keeps_the_trace_of_the_one_before_it, 0, 2);
    tcase_add_loop_test(tests, a_missed_start_is_said_in_the_trace, 0, 2);
    return suite;
}
