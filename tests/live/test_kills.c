/* Kills the interpreter or the collector at every step of a session, from the first request to the
 * end of the trace. A relay between the two counts the steps, and ends the fatal one part-way. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "schema/ipc.h"
#include "tests/live/programs.h"

enum { INTERPRETER, COLLECTOR };
enum { BEFORE_THE_STOP, DURING_THE_STOP, STAGES };
enum { HEADER_STEP_BYTES = 40, LEAST_STEPS = 2 };
enum { MOST_ENDS = 32, TRACE_END = 2, REPLY_BYTES = 28, MOST_HEADER_BYTES = 128, CALLS = 20000 };

/* Each connection is two ends: the interpreter's at an even index, then the collector's. They come
 * in this order: who are you, the trace, resume, stop. */
typedef struct {
    test_process *sides[2];
    int listener;
    int ends[MOST_ENDS];
    size_t end_count;
    bp_buffer trace; /* what the collector was given, with the reply before it */
    bool stop_was_sent;
    pid_t victim;
    int stage; /* whose steps are counted */
    unsigned steps_to_live;
    bool has_killed;
} relay;

static uint64_t seed = 7;

static int open_socket(const char *path, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const struct sockaddr *name = (const struct sockaddr *)&address;
    if (listens)
        ck_assert(bind(descriptor, name, sizeof address) == 0 && listen(descriptor, 8) == 0);
    else
        ck_assert_int_eq(connect(descriptor, name, sizeof address), 0);
    return descriptor;
}

static void accept_connection(relay *self, const char *endpoint)
{
    ck_assert_uint_lt(self->end_count, MOST_ENDS);
    self->ends[self->end_count++] = open_socket(endpoint, false);
    self->ends[self->end_count++] = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC);
}

static void close_end(relay *self, size_t index)
{
    if (self->ends[index] >= 0)
        close(self->ends[index]);
    self->ends[index] = -1;
}

static void pass_on(relay *self, size_t from)
{
    uint8_t bytes[1024];
    bool is_in_header = from == TRACE_END && self->trace.size < MOST_HEADER_BYTES;
    ssize_t received =
        read(self->ends[from], bytes, is_in_header ? HEADER_STEP_BYTES : sizeof bytes);
    if (received <= 0) {
        close_end(self, from);
        close_end(self, from ^ 1);
        return;
    }
    size_t size = (size_t)received;
    bp_ipc_message message;
    self->stop_was_sent |= from % 2 == COLLECTOR &&
                           bp_ipc_read_message(bytes, size, &message) == 0 &&
                           message.command == BP_IPC_STOP;
    int stage = self->stop_was_sent ? DURING_THE_STOP : BEFORE_THE_STOP;
    self->has_killed = stage == self->stage && self->steps_to_live-- == 0;
    if (self->has_killed)
        size = test_random(&seed) % (size + 1);
    send(self->ends[from ^ 1], bytes, size, MSG_NOSIGNAL);
    if (from == TRACE_END && self->trace.size == 0)
        test_send(self->sides[INTERPRETER], test_format("%d\n", CALLS));
    if (from == TRACE_END)
        bp_buffer_put(&self->trace, bytes, size);
    if (self->has_killed)
        kill(self->victim, SIGKILL);
}

static void take_turn(relay *self, const char *endpoint)
{
    struct pollfd waits[MOST_ENDS + 1];
    size_t count = self->end_count;
    for (size_t index = 0; index <= count; index++)
        waits[index] =
            (struct pollfd){index < count ? self->ends[index] : self->listener, POLLIN, 0};
    ck_assert_int_gt(poll(waits, count + 1, 60000), 0);
    for (size_t index = 0; index < count && !self->has_killed; index++)
        if (waits[index].revents && self->ends[index] >= 0)
            pass_on(self, index);
    if (waits[count].revents && !self->has_killed)
        accept_connection(self, endpoint);
}

/* Relays until the victim is killed, or the trace has ended before that step. */
static relay run_session(test_process *worker, int victim, int stage, unsigned step)
{
    const char *endpoint =
        test_run_ok("rm -f relay out; printf %%s dotnet-diagnostic-%d-*", worker->pid);
    relay self = {.listener = open_socket("relay", true), .stage = stage, .steps_to_live = step};
    self.sides[INTERPRETER] = worker;
    self.sides[COLLECTOR] = test_start("blockpipe collect --socket relay -d 20ms -o out");
    self.victim = self.sides[victim]->pid;
    while (!self.has_killed && (self.end_count <= TRACE_END || self.ends[TRACE_END] >= 0))
        take_turn(&self, endpoint);
    close(self.listener);
    for (size_t index = 0; index < self.end_count; index++)
        close_end(&self, index);
    return self;
}

/* Gives the size of the file, which must be a prefix of the trace, and read as one. */
static size_t check_file(const relay *session)
{
    size_t size = 0;
    const char *bytes = test_file_exists("out") ? test_read_file("out", &size) : NULL;
    if (size == 0)
        return 0;
    ck_assert_uint_le(size + REPLY_BYTES, session->trace.size);
    ck_assert_mem_eq(bytes, session->trace.bytes + REPLY_BYTES, size);
    const cJSON *report = test_report("out");
    ck_assert_ptr_null(report_find_function(report, "?"));
    ck_assert(session->stop_was_sent || cJSON_IsFalse(json_member(report, "complete")));
    return size;
}

static void check_surviving_collector(const relay *session)
{
    test_result result = test_finish(session->sides[COLLECTOR]);
    size_t size = check_file(session);
    size_t sent = session->trace.size > REPLY_BYTES ? session->trace.size - REPLY_BYTES : 0;
    if (result.status != 0) {
        ck_assert_uint_lt(sent, MOST_HEADER_BYTES);
        ck_assert(!test_file_exists("out"));
        assert_one_line_error(result, 1, "blockpipe: ");
        return;
    }
    ck_assert_uint_eq(size, sent);
    if (!is_complete("out"))
        assert_contains(result.err, "is cut");
}

START_TEST(the_collector_keeps_all_that_arrived_whenever_the_interpreter_dies)
{
    unsigned kills = 0;
    for (unsigned step = 0; kills == step; step++) {
        test_process *worker = start_worker("", "");
        relay session = run_session(worker, INTERPRETER, _i, step);
        check_surviving_collector(&session);
        kills += session.has_killed;
        bp_buffer_fini(&session.trace);
        test_close_input(worker);
        test_finish(worker);
    }
    ck_assert_uint_ge(kills, LEAST_STEPS);
}
END_TEST

static long count_sockets(const test_process *process)
{
    return strtol(test_run("ls -l /proc/%d/fd | grep -c socket:", process->pid).out, NULL, 10);
}

START_TEST(the_interpreter_runs_on_whenever_the_collector_dies)
{
    test_process *worker = start_worker("", "");
    long sockets = count_sockets(worker);
    unsigned kills = 0;
    for (unsigned step = 0; kills == step; step++) {
        relay session = run_session(worker, COLLECTOR, _i, step);
        test_finish(session.sides[COLLECTOR]);
        check_file(&session);
        make_worker_work(worker, step);
        wait_until(count_sockets(worker) == sockets);
        kills += session.has_killed;
        bp_buffer_fini(&session.trace);
    }
    ck_assert_uint_ge(kills, LEAST_STEPS);
    test_process *collector = start_collect(test_format("-p %d -o out", worker->pid));
    make_worker_work(worker, CALLS + 1);
    finish_collect(collector, SIGINT);
    ck_assert_uint_eq(figure_in("out", "work", "calls"), CALLS + 1);
}
END_TEST

Suite *test_suite(void)
{
    test_require_program("blockpipe-lua");
    Suite *suite = suite_create("kills");
    TCase *tests = test_case(suite, "kills");
    tcase_add_loop_test(tests, the_collector_keeps_all_that_arrived_whenever_the_interpreter_dies,
                        0, STAGES);
    tcase_add_loop_test(tests, the_interpreter_runs_on_whenever_the_collector_dies, 0, STAGES);
    return suite;
}
